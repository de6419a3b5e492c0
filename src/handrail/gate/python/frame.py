"""A frame holds the script's text, what its names may hold, and the scope that is being evaluated."""

import ast
import re

from handrail.gate.context import Context
from handrail.gate.python import library, texts
from handrail.gate.python.memory import Memory, Scope
from handrail.gate.python.values import UNKNOWN, Imported, Values, union
from handrail.verdict import Kind


class Frame:
    def __init__(self, text: str, memory: Memory, context: Context) -> None:
        self.lines = re.split(r"\r\n|\r|\n", text)
        self.memory, self.context = memory, context
        self.scope: Scope = ()

    def context_at(self, node: ast.expr | ast.stmt) -> Context:
        lines = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno][:20]]
        if node.end_lineno == node.lineno + len(lines) - 1:
            lines[-1] = lines[-1][: node.end_col_offset]
        source = b"\n".join(lines)[node.col_offset :].decode(errors="replace")
        return self.context.at(source, node.lineno, node.col_offset)

    def unknown(self, node: ast.expr | ast.stmt, summary: str) -> Values:
        self.context_at(node).add(Kind.UNKNOWN, summary, "python")
        return UNKNOWN

    def attribute(self, node: ast.expr, bases: Values, name: str) -> Values:
        found: Values = ()
        for base in bases or UNKNOWN:
            if isinstance(base, Imported) and (
                library.is_listed(f"{base.name}.{name}") or not library.is_pure(base.name)
            ):
                found += (Imported(f"{base.name}.{name}"),)
            elif name not in library.ATTRIBUTES or (name == "read" and self.memory.parses_settings):
                self.unknown(node, f"uses the attribute .{name}, which is not known to be harmless")
            elif bases:
                self.memory.escape((base,))
                found += texts.attribute(base, name)
        return union(found)
