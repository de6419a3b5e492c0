"""The evaluator works out Python expressions as far as can be done without running them.

The proof rests on one invariant: a module, or a function with an effect, is never used as a value.
It may only be given a name, be called, or have a listed attribute taken. So whatever else a script
gets hold of is harmless to call, and its attributes are harmless if their names are on one list.
"""

import ast
import builtins
import re
from collections.abc import Iterator
from contextlib import contextmanager

from handrail.gate.python import calls, library, texts
from handrail.gate.python.frame import Frame
from handrail.gate.python.memory import Function
from handrail.gate.python.values import (
    UNKNOWN,
    Collection,
    FixedList,
    Imported,
    Text,
    Values,
    elements,
    union,
    words,
)
from handrail.gate.words import ANY, joined, literal

_BUILTINS = {*dir(builtins), "help", "license", "credits", "copyright", "exit", "quit"} - {"_"}
_CONSTANTS = {"sys.executable": Text("/usr/bin/python3")}


class Evaluator(Frame):
    def use(self, node: ast.expr | None) -> None:
        """This evaluates an expression whose value escapes: it goes where the analysis cannot follow."""
        if node:
            self.memory.escape(self.track(node))

    def track(self, node: ast.expr, origin: ast.AST | None = None) -> Values:
        """This evaluates an expression whose value the caller must follow, or mark as escaped."""
        values = self.resolve(node, origin)
        for value in values:
            if isinstance(value, Imported) and not library.is_pure(value.name):
                name = value.name.removeprefix("builtins.")
                listed = library.is_listed(value.name)
                why = f"passes {name} as a value" if listed else f"uses {name}, for which there is no rule"
                self.unknown(node, why)
        return union(_CONSTANTS.get(v.name, UNKNOWN[0]) if isinstance(v, Imported) else v for v in values)

    def iterate(self, node: ast.expr) -> Values:
        return self.memory.current(elements(self.track(node)))

    def annotate(self, node: ast.expr | None) -> None:
        """An annotation may name any class, since nothing can read it back."""
        match node:
            case ast.Name() | ast.Attribute():
                self.resolve(node)
            case _:
                self.use(node)

    def assign(self, target: ast.expr, values: Values) -> None:
        match target:
            case ast.Name(name) if not name.startswith("__"):
                self.memory.bind(self.scope, name, values)
            case ast.Tuple(targets) | ast.List(targets) if not any(
                isinstance(t, ast.Starred) for t in targets
            ):
                for value in values or (FixedList(((),) * len(targets)),):
                    items = value.items if isinstance(value, FixedList) else ()
                    for index, part in enumerate(targets):
                        self.assign(part, items[index] if len(items) == len(targets) else elements((value,)))
            case ast.Tuple(targets) | ast.List(targets):
                self.memory.escape(values)
                for part in targets:
                    self.assign(part.value if isinstance(part, ast.Starred) else part, UNKNOWN)
            case ast.Subscript(container, index):
                self.memory.escape(values)
                self.use(container)
                self.use(index)
            case ast.Attribute(base, name) if name in library.SETTABLE:
                self.memory.escape(values)
                self.use(base)
            case _:
                self.unknown(
                    target, "assigns to an attribute or a special name, which can change what code does"
                )

    @contextmanager
    def inside(self, function: Function) -> Iterator[None]:
        arguments, memory, scope = function.args, self.memory, (*self.scope, function)
        positional = arguments.posonlyargs + arguments.args
        defaults = [*zip(positional[::-1], arguments.defaults[::-1], strict=False)]
        for parameter, default in (*defaults, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)):
            memory.bind(scope, parameter.arg, self.track(default) if default else ())
        escaped = isinstance(function, ast.Lambda) or memory.has_escaped(function)
        for node in ast.iter_child_nodes(arguments):
            if isinstance(node, ast.arg):
                self.annotate(node.annotation)
                if escaped or node is arguments.kwarg:
                    memory.bind(scope, node.arg, UNKNOWN)
        if isinstance(function, ast.FunctionDef):
            memory.defined.add(function)
        self.scope = scope
        yield
        self.scope = scope[:-1]
        if escaped:
            memory.escape(memory.get(scope, "return"))

    def resolve(self, node: ast.expr, origin: ast.AST | None = None) -> Values:  # noqa: C901  (one case a kind)
        """This evaluates an expression that may be a module or a function with an effect."""
        self.context.analysis.spend()
        match node:
            case ast.Constant(str(text)):
                return (Text(re.sub("[\ud800-\udfff]", ANY, literal(text))),)
            case ast.Constant(value):
                return (Text(str(value)),) if type(value) is int and 0 <= value < 1 << 64 else UNKNOWN
            case ast.Name(name):
                return self._name(name)
            case ast.Attribute(ast.Call(ast.Name("type"), [argument], []), "__name__") if (
                not self.memory.is_bound(self.scope, "type")
            ):
                self.use(argument)
            case ast.Attribute(base, name):
                return self.attribute(node, self.resolve(base), name)
            case ast.Call():
                return self._call(node)
            case ast.JoinedStr(parts):
                return tuple(map(Text, joined(words(self.track(part)) or (ANY,) for part in parts)))
            case ast.FormattedValue(value, conversion, specification):
                self.use(specification)
                values = self.track(value)
                return values if conversion < 0 and not specification else UNKNOWN
            case ast.BinOp(left, operator, right):
                return texts.combine(
                    self.track(left), operator, self.track(right), origin or node, self.memory
                )
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return self._collection(node, items)
            case ast.Dict(keys, values) if keys and None not in keys:
                entries = union(value for entry in values for value in self.track(entry)) or UNKNOWN
                names = union(value for key in keys if key for value in self.track(key))
                return self.memory.current((Collection(names, node, entries),))
            case ast.IfExp(test, body, otherwise):
                self.track(test)
                return union(self.resolve(body) + self.resolve(otherwise))
            case ast.BoolOp(_, operands):
                return union(value for operand in operands for value in self.track(operand))
            case ast.NamedExpr(target, value):
                self.assign(target, values := self.track(value))
                return values
            case ast.Subscript(container, index) if isinstance(node.ctx, ast.Load):
                return self._subscript(node, container, index)
            case ast.ListComp(item, loops) | ast.SetComp(item, loops) | ast.GeneratorExp(item, loops):
                self._loops(loops)
                return self.memory.current((Collection(self.track(item), node),))
            case ast.DictComp(key, value, loops):
                self._loops(loops)
                self.use(key)
                self.use(value)
            case ast.Lambda(_, body):
                with self.inside(node):
                    self.use(body)
            case ast.Compare(left, _, others):
                for operand in (left, *others):
                    self.track(operand)
            case ast.Yield(value) | ast.YieldFrom(value):
                self.use(value)
                self.memory.bind(self.scope, "return", UNKNOWN)
            case ast.Dict() | ast.UnaryOp() | ast.Slice() | ast.Starred() | ast.Subscript():
                for child in ast.iter_child_nodes(node):
                    self.use(child if isinstance(child, ast.expr) else None)
            case _:
                self.unknown(
                    node, f"uses a Python {type(node).__name__} expression, which the rules do not follow"
                )
        return UNKNOWN

    def _name(self, name: str) -> Values:
        values = self.memory.get(self.scope, name)
        if self.memory.owner(self.scope, name) is None and (name in _BUILTINS or name.startswith("__")):
            own = values if self.memory.is_bound(self.scope, name) else ()  # which may not be assigned yet
            return (*own, Imported(f"builtins.{name}"))
        return values

    def _call(self, node: ast.Call) -> Values:
        starred = any(isinstance(argument, ast.Starred) for argument in node.args)
        spread = starred or any(keyword.arg is None for keyword in node.keywords)
        positional = [self.track(argument) for argument in node.args]
        named = {
            keyword.arg or f"**{i}": self.track(keyword.value) for i, keyword in enumerate(node.keywords)
        }
        return calls.judge(calls.Call(node, self, self.resolve, positional, named, spread))

    def _collection(self, node: ast.expr, items: list[ast.expr]) -> Values:
        origin = None if isinstance(node, ast.Tuple) else node
        found: Values = (FixedList((), origin),)
        for item in items:
            part = (
                self.track(item.value) if isinstance(item, ast.Starred) else (FixedList((self.track(item),)),)
            )
            part = tuple(
                v if isinstance(v, FixedList) else Collection(elements((v,))) for v in part or UNKNOWN
            )
            found = texts.combine(found, ast.Add(), part, origin, self.memory)
        return (
            (Collection(elements(found), node),) if isinstance(node, ast.Set) else self.memory.current(found)
        )

    def _subscript(self, node: ast.expr, container: ast.expr, index: ast.expr) -> Values:
        self.use(index)
        is_environ = isinstance(container, ast.Attribute) and container.attr == "environ"
        if is_environ and self.resolve(container) == (Imported("os.environ"),):
            return UNKNOWN
        found: Values = ()
        for value in self.track(container):
            if isinstance(index, ast.Slice):
                is_list = isinstance(value, FixedList | Collection)
                found += (Collection(elements((value,)), node),) if is_list else UNKNOWN
            elif (
                isinstance(value, FixedList) and isinstance(index, ast.Constant) and type(index.value) is int
            ):
                found += (*value.items[index.value : index.value + 1], ())[0]
            else:
                found += getattr(value, "entries", ()) or elements((value,))
        return self.memory.current(found)

    def _loops(self, loops: list[ast.comprehension]) -> None:
        for loop in loops:
            self.assign(loop.target, self.iterate(loop.iter))
            for condition in loop.ifs:
                self.track(condition)
