"""The source keeps to the rules of style that ruff cannot check."""

import ast
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src"
PREDICATE = re.compile(r"bool|any|all|startswith|endswith|(is|has)\w+")


def multiplications_by_a_boolean(text):
    """This yields each `[x] * condition`. A bare name counts if the file annotates it as bool."""
    flags = set(re.findall(r"(\w+): bool\b", text))

    def is_boolean(node):
        match node:
            case ast.Compare() | ast.UnaryOp(ast.Not()) | ast.Constant(bool()):
                return True
            case ast.BoolOp(_, operands):
                return any(map(is_boolean, operands))
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
                return PREDICATE.fullmatch(name)
            case ast.Name(name) | ast.Attribute(_, name):
                return name in flags
        return False

    def is_literal(node):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
        return is_text or isinstance(node, ast.List | ast.Tuple | ast.JoinedStr | ast.ListComp)

    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            sides = node.left, node.right
            if any(map(is_literal, sides)) and any(map(is_boolean, sides)):
                yield node


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("[x] * bool(y); 's' * (n > 1); (not y) * (x,); f'{x}' * y.endswith('a'); b'a' * (y and n > 1)", 5),
        ("def f(flag: bool): return (x,) * flag", 1),
        ("[False] * (len(words) + 1); '.' * node.level; ' ' * (width or 4); n * 2", 0),
    ],
)
def test_the_scan_tells_a_condition_from_a_count(code, count):
    assert len(list(multiplications_by_a_boolean(code))) == count


def test_no_sequence_is_multiplied_by_a_boolean():
    found = [
        f"{path.relative_to(SOURCE)}:{node.lineno}: {ast.unparse(node)}"
        for path in sorted(SOURCE.rglob("*.py"))
        for node in multiplications_by_a_boolean(path.read_text())
    ]
    assert not found, "write a conditional instead:\n" + "\n".join(found)
