"""The interpreter follows a Python script's statements, over and over until no name takes a new value.

The order of statements plays no part: a name may hold anything that is ever assigned to it.
"""

import ast
import re
import warnings

from handrail.gate.context import Context, UnreadableError
from handrail.gate.python import library
from handrail.gate.python.evaluator import Evaluator
from handrail.gate.python.memory import Memory
from handrail.gate.python.values import UNKNOWN, Defined, Imported
from handrail.verdict import Kind

_ENCODING = re.compile(
    r"(?:.*[\r\n]+)?[ \t\f]*#.*?coding[:=][ \t]*(?!(?:utf-?8|ascii)(?![\w.-]))([\w.-]+)", re.I
)


def judge(text: str, context: Context) -> None:
    text = text.removeprefix("\ufeff")
    tree, memory = _parse(text), Memory()
    earlier, flows = dict(context.analysis.effects), context.analysis.flows
    mark = flows.mark()
    while memory.next_round():
        context.analysis.effects = dict(earlier)  # only the last round knows all
        del flows.all[mark:]
        Interpreter(text, memory, context).run(tree.body)
    if not all(map(_prints_whole_files, tree.body)):
        flows.capture(mark)
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=word) | ast.alias(name=word) | ast.Constant(value="HOME" as word):
                if need := library.WORD_NEEDS.get(word):
                    here = context.at(word, node.lineno, node.col_offset)
                    (context if context.embedded else here).note_need(need)
    if len(context.analysis.effects) == len(earlier):
        place = context if context.embedded else context.at(text.strip().partition("\n")[0], 1, 0)
        place.add(Kind.READ, "computes and prints", "python")


def _prints_whole_files(statement: ast.stmt) -> bool:
    """Python can do anything with a text, so only the plainest ways to show a file are followed."""
    name = r"\('[^'\\]*'(, 'r')?\)"
    plain = (
        rf"import pathlib|from pathlib import Path|print\(('[^'\\]*'|open{name}\.read\(\)"
        rf"|(pathlib\.)?Path{name}\.read_text\(\))\)|with open{name} as (?P<file>\w+):\s+print\((?P=file)\.read\(\)\)"
    )
    return bool(re.fullmatch(plain, ast.unparse(statement)))


def _parse(text: str) -> ast.Module:
    if found := _ENCODING.match(text):
        raise UnreadableError(f"declares the encoding {found[1]}, which changes how it is read; use UTF-8", 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError as error:
        raise UnreadableError(f"has a Python syntax error: {error.msg}", error.lineno or 1) from None
    except ValueError as error:
        raise UnreadableError(f"is not valid Python: {error}") from None


class Interpreter(Evaluator):
    def run(self, body: list[ast.stmt]) -> None:
        for statement in body:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:  # noqa: C901  (one case a kind of statement)
        self.context.analysis.spend()
        match node:
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef():
                self._define(node)
            case ast.Assign([ast.Name() as target], value):
                self.assign(target, self.resolve(value))
            case ast.Assign(targets, value):
                values = self.track(value)
                for target in targets:
                    self.assign(target, values)
            case ast.AnnAssign(target, annotation, value):
                self.annotate(annotation)
                self.assign(target, self.track(value) if value else ())
            case ast.AugAssign(target, operator, value):
                self.use(target)
                self.assign(
                    target, self.track(ast.copy_location(ast.BinOp(target, operator, value), node), node)
                )
            case ast.For(target, items, body, otherwise):
                self.assign(target, self.iterate(items))
                self.run(body + otherwise)
            case ast.With(items, body):
                for item in items:
                    self._enter(item.context_expr, item.optional_vars)
                self.run(body)
            case ast.Try(body, handlers, otherwise, final):
                self.run(body + otherwise + final)
                for handler in handlers:
                    self.use(handler.type)
                    self.memory.bind(self.scope, handler.name or "", UNKNOWN)
                    self.run(handler.body)
            case ast.If(test, body, otherwise) | ast.While(test, body, otherwise):
                self.track(test)
                self.run(body + otherwise)
            case ast.Return(value) if value:
                self.memory.bind(self.scope, "return", self.track(value))
            case ast.Expr(value):
                self.track(value)
            case ast.Raise() | ast.Assert() | ast.Delete():
                for child in ast.iter_child_nodes(node):
                    self.use(child)  # type: ignore[arg-type]
            case ast.Return() | ast.Pass() | ast.Break() | ast.Continue() | ast.Global() | ast.Nonlocal():
                pass
            case _:
                kind = (
                    re.sub("(?<=.)([A-Z])", r" \1", type(node).__name__).lower().replace("class def", "class")
                )
                self.unknown(node, f"uses a Python `{kind}` statement, which the rules do not follow")

    def _enter(self, manager: ast.expr, target: ast.expr | None) -> None:
        values = self.resolve(manager) if isinstance(target, ast.Name) else self.track(manager)
        self.memory.escape(values)
        if target:
            self.assign(target, (*(value for value in values if isinstance(value, Imported)), *UNKNOWN))

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                module = "." * node.level + (node.module or "")
                name, value = alias.asname or alias.name, f"{module}.{alias.name}"
            else:
                module, name = alias.name, alias.asname or alias.name.partition(".")[0]
                value = module if alias.asname else name
            if module not in library.MODULES or alias.name == "*" or not library.is_listed(value):
                imported = value if module in library.MODULES else module
                self.unknown(node, f"imports {imported}, for which there is no rule")
            self.memory.parses_settings |= module == "configparser"
            self.memory.bind(self.scope, name, (Imported(value),))

    def _define(self, node: ast.FunctionDef) -> None:
        self.memory.bind(self.scope, node.name, (Defined(node),))
        for decorator in node.decorator_list:
            self.use(decorator)
            self.memory.escape((Defined(node),))
            self.memory.bind(self.scope, node.name, UNKNOWN)
        self.annotate(node.returns)
        with self.inside(node):
            self.run(node.body)
