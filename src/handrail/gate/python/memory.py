"""The memory records what each name in a Python script may hold, as far as is known yet."""

import ast
from collections.abc import Iterable

from handrail.gate.python.values import (
    UNKNOWN,
    Collection,
    Defined,
    FixedList,
    Imported,
    Value,
    Values,
    elements,
    union,
)
from handrail.gate.words import MAX_CHOICES

Function = ast.FunctionDef | ast.Lambda
Scope = tuple[Function, ...]  # the enclosing functions, innermost last

_MAX_PARTS = 300
_MAX_GROWTH = 6  # how often a name may grow before it is taken to hold anything


class Memory:
    def __init__(self) -> None:
        self._values: dict[tuple[Function | None, str], Values] = {}
        self._growth: dict[tuple[Function | None, str], set[int]] = {}
        self._locals: dict[Function, set[str]] = {}
        self._appended: dict[ast.AST, Values] = {}
        self._escaped: set[ast.AST] = set()  # lists and functions that code we do not follow can reach
        self.defined: set[ast.FunctionDef] = set()
        self.called: set[ast.FunctionDef] = set()
        self._round, self._changed = 0, True
        self._settled = False
        self.parses_settings = False  # configparser is in use, whose read() takes the names of files

    def next_round(self) -> bool:
        if not self._changed:  # what is never called is judged as if it could be given anything
            self.escape(Defined(node) for node in self.defined - self.called)
        if not self._changed and not self._settled:
            self._changed = self._settled = True
        again, self._changed = self._changed, False
        self._round += 1
        return again

    def owner(self, scope: Scope, name: str) -> Function | None:
        """This returns the function that the name is local to, or None for a global."""
        for function in reversed(scope):
            if function not in self._locals:
                self._locals[function] = _local_names(function)
            if f"global {name}" in self._locals[function]:
                return None
            if name in self._locals[function]:
                return function
        return None

    def get(self, scope: Scope, name: str) -> Values:
        return self.current(self._values.get((self.owner(scope, name), name), ())) or self.nothing

    @property
    def nothing(self) -> Values:
        """A name with no value is empty at first, and may hold anything once the others have settled."""
        return UNKNOWN if self._settled else ()

    def is_bound(self, scope: Scope, name: str) -> bool:
        return (self.owner(scope, name), name) in self._values

    def current(self, values: Values) -> Values:
        """This updates the lists among the values for appends and escapes since they were made."""
        return union(map(self._current, values))

    def _current(self, value: Value) -> Value:
        if not isinstance(value, FixedList | Collection) or value.origin is None:
            return value
        if value.origin in self._escaped:
            self.escape((value,))  # and so is whatever it has come to hold
            return UNKNOWN[0]
        appended = self._appended.get(value.origin)
        return Collection(union((*elements((value,)), *appended)), value.origin) if appended else value

    def bind(self, scope: Scope, name: str, values: Values) -> None:
        key = (self.owner(scope, name), name)
        self._values[key] = self._grow(key, self._values.get(key, ()), values)

    def append(self, origin: ast.AST, values: Values) -> None:
        self._appended[origin] = self._grow((None, str(id(origin))), self._appended.get(origin, ()), values)

    def _grow(self, key: tuple[Function | None, str], old: Values, new: Values) -> Values:
        new = tuple(value for value in new if value not in old)
        rounds = self._growth.setdefault(key, set())
        if new and (
            len(rounds) >= _MAX_GROWTH or len(old) + len(new) > MAX_CHOICES or any(map(_is_large, new))
        ):
            self.escape(value for value in new if not isinstance(value, Defined))
            kept = [value for value in new if isinstance(value, Imported | Defined)]
            new = tuple(value for value in (*kept, *UNKNOWN) if value not in old)
        if new:
            rounds.add(self._round)
            self._changed = True
        return old + new

    def escape(self, values: Iterable[Value]) -> None:
        """Code that is not followed can now reach these values, so it may alter or call them."""
        for value in values:
            if isinstance(value, FixedList | Collection):
                self.escape((*elements((value,)), *getattr(value, "entries", ())))
            node = value.node if isinstance(value, Defined) else getattr(value, "origin", None)
            if node and node not in self._escaped:
                self._escaped.add(node)
                self._changed = True
            if node in self._appended:
                self.escape(self._appended.pop(node))

    def has_escaped(self, node: ast.AST) -> bool:
        return node in self._escaped


def _is_large(value: Value) -> bool:
    """A value is large if it has more parts than are worth following."""
    waiting, count = [value], 0
    while waiting and count < _MAX_PARTS:
        part = waiting.pop()
        count += 1
        if isinstance(part, FixedList):
            count += part.items.count(())
            waiting += (item for choices in part.items for item in choices)
        elif isinstance(part, Collection):
            waiting += part.items + part.entries
    return count >= _MAX_PARTS


def _local_names(function: Function) -> set[str]:
    names = {
        "return",
        *(node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)),
    }
    outer: set[str] = set()
    waiting: list[ast.AST] = list(function.body) if isinstance(function.body, list) else [function.body]
    while waiting:
        node = waiting.pop()
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.ExceptHandler(name=str(name)):
                names.add(name)
            case ast.alias(name, asname):
                names.add(asname or name.partition(".")[0])
            case ast.Global(declared):
                names.update(f"global {name}" for name in declared)
            case ast.Nonlocal(declared):
                outer.update(declared)
            case ast.FunctionDef(name):
                names.add(name)
                continue
            case ast.Lambda():
                continue
            case ast.comprehension(_, items, conditions):  # its variable does not hide an outer name
                waiting += [items, *conditions]
                continue
            case ast.AnnAssign(value=None):
                continue
        waiting += ast.iter_child_nodes(node)
    return names - outer
