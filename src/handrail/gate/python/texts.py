"""This module evaluates the string, path and list operations that decide what a script opens or runs."""

import ast
import posixpath
import re

from handrail.gate.python.memory import Memory
from handrail.gate.python.values import (
    A_NUMBER,
    UNKNOWN,
    Collection,
    FixedList,
    Text,
    Value,
    Values,
    elements,
    join_paths,
    matches_of,
    texts,
    union,
    words,
)
from handrail.gate.words import ANY, DEEP, MAX_CHOICES, NAME, NUMBER, is_known, joined


def combine(
    lefts: Values, operator: ast.operator, rights: Values, origin: ast.AST | None, memory: Memory
) -> Values:
    if len(lefts) * len(rights) > 256:
        memory.escape(lefts + rights)
        return UNKNOWN
    found: Values = ()
    for left in lefts:
        for right in rights:
            result = _combine(left, operator, right, origin)
            if result == UNKNOWN and not isinstance(operator, ast.Mod):
                memory.escape((left, right))
            found += result
    return memory.current(found)


def _combine(left: Value, operator: ast.operator, right: Value, origin: ast.AST | None) -> Values:
    if _is_number(left) and _is_number(right):
        return A_NUMBER if isinstance(operator, ast.Add | ast.Mult | ast.FloorDiv | ast.Mod) else UNKNOWN
    match left, operator, right:
        case FixedList(first), ast.Add(), FixedList(second) if len(first + second) <= MAX_CHOICES:
            return (FixedList(first + second, origin),)
        case FixedList() | Collection(), ast.Add(), FixedList() | Collection():
            return (Collection(elements((left, right)), origin),)
        case (Text(), ast.Add(), _) | (_, ast.Add(), Text()):
            return texts(joined([words((left,)), words((right,))]))
        case (Text(is_path=True), ast.Div(), _) | (_, ast.Div(), Text()) if not _is_number(right):
            return texts(join_paths([(left,), (right,)]), is_path=True)
        case Text(template), ast.Mod(), FixedList(items, None):
            return fill(template, "%[sd]", list(items))
        case Text(template), ast.Mod(), _:
            return fill(template, "%[sd]", [(right,)])
    return UNKNOWN


def _is_number(value: Value) -> bool:
    return value in A_NUMBER or (isinstance(value, Text) and not value.is_path and value.word.isdigit())


def fill(template: str, field: str, arguments: list[Values]) -> Values:
    """This fills a template's plain fields with the arguments, in order."""
    pieces = re.split(field, template)
    if (
        not is_known(template)
        or len(pieces) != len(arguments) + 1
        or re.search("%" if field[0] == "%" else "[{}]", "".join(pieces))
    ):
        return UNKNOWN
    values = [*map(words, arguments), ("",)]
    return texts(
        joined(
            part for piece, value in zip(pieces, values, strict=True) for part in ((piece,), value or (ANY,))
        )
    )


def attribute(base: Value, name: str) -> Values:
    if not isinstance(base, Text) or not base.is_path or ANY in base.word:
        return UNKNOWN
    directory, last = posixpath.split(base.word.rstrip("/"))
    if name == "path":  # of a directory entry
        return (Text(base.word),)
    if name == "parent" and directory and last != "." and DEEP not in base.word:
        return (Text(directory, is_path=True),)
    return (Text(last.replace(DEEP, NAME)),) if name == "name" and last != "." else UNKNOWN


def method(base: Text, name: str, arguments: list[Values], origin: ast.AST) -> Values:
    word = base.word
    if base.is_path and name in ("iterdir", "glob", "rglob"):
        patterns = words(arguments[0]) if arguments else ("*",) if name == "iterdir" else (ANY,)
        start = f"{word}/{DEEP}" if name == "rglob" else word
        return (Collection(texts((below(start, matches_of(p)) for p in patterns), is_path=True), origin),)
    if base.is_path and name == "joinpath":
        return texts(join_paths([(base,), *arguments]), is_path=True)
    if name == "format":
        return fill(word, r"\{\}", arguments)
    if name == "split" and not arguments and is_known(word):
        return (FixedList(tuple((Text(part),) for part in word.split()), origin),)
    if name == "strip" and not arguments and is_known(word):
        return (Text(word.strip()),)
    return UNKNOWN


def view(table: Collection, name: str) -> Values:
    """This returns a dictionary's keys(), values() or items()."""
    items = {
        "keys": table.items,
        "values": table.entries,
        "items": (FixedList((table.items, table.entries)),),
    }
    return (Collection(items[name]),)


def below(directory: str, name: str) -> str:
    # Scripts pick the processes out of /proc; its other entries are checked when they are named.
    return (
        f"/proc/{NUMBER}"
        if (directory.rstrip("/"), name) == ("/proc", NAME)
        else posixpath.join(directory, name)
    )


def function(name: str, arguments: list[Values], origin: ast.AST) -> Values | None:
    """This returns the result of a library function, or None if the function is not modelled."""
    first = arguments[0] if arguments else (Text("."),)
    match name:
        case "pathlib.Path" | "os.path.join":
            return texts(join_paths(arguments or [first]), is_path=name == "pathlib.Path")
        case "builtins.str" | "os.fspath" if len(arguments) == 1:
            return texts(words(first))
        case "builtins.int" | "builtins.len" | "os.getpid" | "os.getppid" | "os.getuid":
            return A_NUMBER
        case "builtins.list" if first and all(isinstance(value, FixedList) for value in first):
            return tuple(FixedList(value.items, origin) for value in first if isinstance(value, FixedList))
        case "builtins.range":
            return (Collection(A_NUMBER),)
        case (
            "builtins.sorted" | "builtins.list" | "builtins.tuple" | "builtins.set" | "builtins.reversed"
        ) if arguments:
            return (Collection(elements(first), origin),)
        case "builtins.enumerate" if arguments:
            return (Collection((FixedList((A_NUMBER, elements(first))),), origin),)
        case "glob.glob" | "glob.iglob":
            return (Collection(texts(map(matches_of, words(first))), origin),)
        case "os.listdir":
            return (
                Collection(texts(posixpath.basename(below(word, NAME)) for word in words(first)), origin),
            )
        case "os.scandir":
            return (Collection(texts((below(word, NAME) for word in words(first)), is_path=True), origin),)
        case "os.walk":
            names: Values = (Collection((Text(NAME),), origin),)
            return (
                Collection(
                    (FixedList((texts(posixpath.join(word, DEEP) for word in words(first)), names, names)),)
                ),
            )
        case "os.path.basename":
            return union(
                Text(ANY if ANY in word else posixpath.basename(word).replace(DEEP, NAME))
                for word in words(first)
            )
        case "shlex.split" if all(re.fullmatch(r"[\w ./=:,@%+-]*", word) for word in words(first)):
            return tuple(
                FixedList(tuple((Text(part),) for part in word.split()), origin) for word in words(first)
            )
    return None
