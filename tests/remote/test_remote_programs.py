"""The programs that are sent to hosts must suit RHEL 8's Python."""

import ast
from pathlib import Path

import pytest

from handrail import remote

PACKAGE = Path(remote.__file__).parent
MODULES = [".".join(path.relative_to(PACKAGE).with_suffix("").parts) for path in PACKAGE.glob("*/[a-z]*.py")]


@pytest.mark.parametrize("module", sorted(MODULES))
def test_it_is_python_3_6_and_no_name_in_it_hides_another(module):
    tree = ast.parse(remote.program(module, {}), feature_version=(3, 6))
    names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    names += [
        name.id
        for node in tree.body
        if isinstance(node, ast.Assign)
        for name in ast.walk(node.targets[0])
        if isinstance(name, ast.Name)
    ]
    assert len(names) == len(set(names))
    evaluated = [getattr(node, key, None) for node in ast.walk(tree) for key in ("annotation", "returns")]
    for annotation in filter(None, evaluated):
        assert not any(isinstance(part, ast.BinOp) for part in ast.walk(annotation))
        assert not ast.unparse(annotation).startswith(("list[", "dict[", "set[", "tuple["))
