"""Follows a bash script statement by statement, and judges each command that it could run."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from handrail.gate.bash import builtins
from handrail.gate.bash.expansion import Argv, Expander
from handrail.gate.bash.parser import parse
from handrail.gate.bash.redirection import keeps_output, redirect
from handrail.gate.bash.syntax import (
    Assignment,
    Block,
    Command,
    Expansions,
    Function,
    Loop,
    Parameter,
    Part,
    Statement,
    Substitution,
    Test,
    Text,
    Word,
    plain,
)
from handrail.gate.bash.variables import Variables, merged
from handrail.gate.commands.judge import judge_command
from handrail.gate.environment import steers_programs
from handrail.gate.survey import Context, Stream
from handrail.gate.words import ANY, NUMBER, SEVERAL, Choices, either, is_known, joined
from handrail.verdict import Kind

_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")


def judge(text: str, context: Context) -> None:
    shell = Shell(context)
    shell.evaluate(text, context)
    shell.finish(context)


class Shell:
    def __init__(self, context: Context) -> None:
        self.variables = Variables(strict=not context.embedded)
        self.expander = Expander(self.variables, self._substitute, context.arguments)
        self.directory, self.directories = context.directory, context.directories
        self.traps: dict[str, tuple[Context, set[str]]] = {}  # where each is set, and the functions by then
        self._traps_set, self._traps_inherited = 0, False
        self.functions: dict[str, list[Function]] = {}
        self._called: set[int] = set()
        self._calling: list[Function] = []

    def evaluate(self, text: str, context: Context, *, certain: bool = True) -> None:
        script = parse(text, context.survey, context.depth)
        for statement in script.body:
            statement.certain &= certain
        self._block(script, context)

    def finish(self, context: Context) -> None:
        """Judge the code that may run at any time, with any value that a variable has had."""
        self.variables.now, self.directory = dict(self.variables.ever), ANY
        self.variables.surely_set.clear()
        self.expander.positional = (ANY + SEVERAL,)
        judged: set[str] = set()
        while (text := next((text for text in self.traps if text not in judged), None)) is not None:
            judged.add(text)
            place, defined = self.traps[text]
            for name in self.functions.keys() - defined:
                for function in self.functions[name]:
                    function.certain = False
            before = self._state()
            self.evaluate(text, replace(place.deeper(), embedded=True, stdin=Stream()), certain=False)
            if self._state() != before:
                place.add(Kind.UNKNOWN, "sets a trap that changes the shell's own state", "trap")
        for function in [f for same_name in self.functions.values() for f in same_name]:
            if id(function) not in self._called:
                self._call(function, (ANY + SEVERAL,), context)

    def change_directory(self, targets: Choices, *, certain: bool) -> None:
        places = either(
            posixpath.join(start, t) if ANY not in start + t else ANY
            for t in targets
            for start in self.directories
        )
        self.directories = (
            either((*self.directories, *places)) if len(places) < 12 and ANY not in places else (ANY,)
        )
        known = certain and len(targets) == 1 and is_known(targets[0])
        self.directory = posixpath.join(self.directory, targets[0]) if known else ANY

    def set_trap(self, text: str, signals: Sequence[str], context: Context) -> None:
        self._traps_set += 1
        self._traps_inherited |= not {"EXIT", "INT", "TERM", "HUP"}.issuperset(signals)
        defined = {name for name, functions in self.functions.items() if any(f.certain for f in functions)}
        self.traps.setdefault(text, (context, defined))

    def runs_once(self, command: Command) -> bool:
        """Whether the function being called runs this command exactly once before whatever follows it."""
        body = self._calling[-1].body if self._calling else None
        in_group = isinstance(body, Block) and body.source.startswith("{")
        return in_group and command.alone and any(command is statement for statement in body.body)  # type: ignore[union-attr]

    def _state(self) -> tuple[object, ...]:
        v = self.variables
        sizes = map(len, (v.arrays, v.tables, v.fixed, v.exported, self.traps))
        functions = sum(map(len, self.functions.values()))
        return (
            dict(v.now),
            v.strict,
            v.odd_splitting,
            self._traps_inherited,
            self.directories,
            self.expander.positional,
            functions,
            *sizes,
        )

    def _substitute(self, body: Block, context: Context) -> Stream:
        directory, traps_set = self.directory, self._traps_set
        output = self._block(body, context.deeper())
        self.directory = directory
        trap_may_print = self._traps_inherited or self._traps_set > traps_set
        return Stream() if trap_may_print else output

    def _block(self, block: Block, context: Context) -> Stream:
        """Judge the statements, and say what they print."""
        outputs: list[Stream] = []
        shared = context.stdin.shared()
        for statement in block.body:
            piped = isinstance(statement, Command | Block) and statement.piped and outputs
            stdin = outputs.pop() if piped else shared
            if getattr(statement, "piped", "") == "|&":
                stdin = Stream(downloaded=stdin.downloaded)
            outputs.append(self._statement(statement, replace(context, stdin=stdin)))
        if (
            len(outputs) == 1
            and not isinstance(block, Loop)
            and all(isinstance(s, Command) for s in block.body)
        ):
            return outputs[0]
        return _any_of([output for output in outputs if output.text != ""])

    def _statement(self, statement: Statement, context: Context) -> Stream:
        context.survey.spend()
        if statement.source:
            source = statement.source if not isinstance(statement, Block) else _outline(statement.source)
            context = context.at(source, statement.line, statement.offset)
        context = replace(context, directory=self.directory, directories=self.directories)
        for redirection in statement.redirections:
            context = redirect(redirection, statement, self.expander, context)
        output = Stream()
        match statement:
            case Command():
                output = self._command(statement, context)
            case Loop():
                self._loop(statement, context.deeper())
            case Block():
                output = self._block(statement, context.deeper())
            case Test(words):
                self._test(words, context)
            case Expansions(words):
                for word in words:
                    self.expander.value(word, context)
            case Function(name):
                if name == "command_not_found_handle" or name in builtins.BUILTINS:
                    context.add(
                        Kind.UNKNOWN, f"defines a function {name}, which is bash's own name", "function"
                    )
                if not any(known is statement for known in self.functions.setdefault(name, [])):
                    self.functions[name].append(statement)
        return (
            output
            if all(map(keeps_output, statement.redirections)) and ">(" not in statement.source
            else Stream(downloaded=output.downloaded)
        )

    def _loop(self, loop: Loop, context: Context) -> None:
        variables, name = self.variables, loop.variable
        items = self.expander.items(loop.items, context) or ("",)
        earlier, was_set = variables.now.get(name, ()), name in variables.surely_set
        for round_number in count():  # until nothing changes, which widening brings about
            if name:
                variables.assign(name, items, context, certain=not self.traps)
            before = self._state()
            values, places = dict(variables.now), self.directories
            self._block(loop, context)
            if self._state() == before:
                break
            if round_number:
                variables.widen(values)
                self.directories = self.directories if self.directories == places else (ANY,)
            items = variables.now[name] if name else items
        if name:
            variables.now[name] = merged(earlier, variables.now[name])
            if not was_set:
                variables.surely_set.discard(name)

    def _test(self, words: Sequence[Word], context: Context) -> None:
        values = [self.expander.value(word, context) for word in words]
        for index, operator in enumerate(map(plain, words)):
            after = [value for choices in values[index + 1 : index + 2] for value in choices]
            if operator in _COMPARISONS:
                for operand in (*values[index - 1], *after):
                    self.variables.calculate(operand, context)
            for operand in after if operator.startswith("-") else ():
                builtins.check_test((operator, operand), context)
        context.add(Kind.READ, "tests a condition", "[[")

    def _command(self, command: Command, context: Context) -> Stream:
        commands = self.expander.commands(command.words, context)
        for assignment in command.assignments:
            if any(commands):
                self._lend(assignment, commands, context)
            if not all(commands):
                self.assign(assignment, context, certain=command.certain and len(command.assignments) == 1)
        if not _has_input_to_itself(command):
            context = replace(context, stdin=context.stdin.shared())
        outputs = [self.run(argv, command, context) for argv in commands if argv]
        return outputs[0] if len(set(outputs)) == 1 else _any_of(outputs)

    def _lend(self, assignment: Assignment, commands: Sequence[Argv], context: Context) -> None:
        """An assignment before a command, which is for that command's environment."""
        name = assignment.name
        values = [value for word in assignment.values for value in self.expander.value(word, context)]
        if name == "IFS" and all(argv[:1] == ("read",) for argv in commands) and "read" not in self.functions:
            return
        if assignment.subscript or assignment.appends or any(steers_programs(name, v) for v in values):
            context.add(Kind.UNKNOWN, f"sets {name} for a program, which may change what it does", "variable")
        else:
            self.variables.assign(name, tuple(values) or ("",), context)

    def assign(self, assignment: Assignment, context: Context, *, certain: bool = False) -> None:
        name, variables = assignment.name, self.variables
        if assignment.subscript is not None:
            self.expander.subscript(name, assignment.subscript, context)
        if assignment.array:
            values = self.expander.items(assignment.values, context) or ("",)
            if any(plain(word[:1]).startswith("[") for word in assignment.values):
                values = (ANY,)
                if name not in variables.tables:
                    context.add(Kind.UNKNOWN, f"gives subscripts in the list for {name}", "variable")
        else:
            values = self.expander.value(assignment.values[0], context)
            values = joined([either(("", *variables.get(name))), values]) if assignment.appends else values
        if assignment.array or assignment.subscript is not None:
            variables.arrays.add(name)
        cannot_fail = all(_cannot_fail(part) for word in assignment.values for part in word)
        variables.assign(name, values, context, certain=certain and cannot_fail and not self.traps)

    def run(self, argv: Argv, command: Command, context: Context, *, functions: bool = True) -> Stream:
        definitions = self.functions.get(argv[0], []) if functions else []
        for function in list(definitions):
            self._call(function, argv[1:], context)
        if any(function.certain for function in definitions):
            return Stream()
        if builtin := builtins.BUILTINS.get(argv[0]):
            output = builtin(builtins.Call(self, argv, command, context)) or Stream()
        else:
            output = judge_command(argv, context)
        return Stream() if definitions else output

    def _call(self, function: Function, arguments: Argv, context: Context) -> None:
        if any(function.name == caller.name for caller in self._calling):
            bomb = re.search(rf"{re.escape(function.name)}\s*[|&](?![|&])", function.source)
            summary = "starts processes without end" if bomb else f"calls {function.name} recursively"
            context.add(Kind.DANGEROUS if bomb else Kind.UNKNOWN, summary, "function")
            return
        self._called.add(id(function))
        self._calling.append(function)
        outer, self.expander.positional = self.expander.positional, arguments
        self._statement(function.body, context.deeper())
        self.expander.positional = outer
        self._calling.pop()


def _any_of(outputs: Sequence[Stream]) -> Stream:
    """Lines from any of these, in any order."""
    lines = either(line for output in outputs for line in output.lines)
    known = lines and ANY not in lines and (NUMBER not in lines or len(lines) == 1)
    return Stream(lines=lines if known else (ANY,), downloaded=any(output.downloaded for output in outputs))


def _has_input_to_itself(command: Command) -> bool:
    """A substitution in the command could read the start of its input, and so change what is left."""
    last = command.redirections[-1] if command.redirections else None
    return bool(last and last.operator.startswith("<<") and not last.descriptor) or not re.search(
        r"`|[$<]\(", command.source
    )


def _cannot_fail(part: Part) -> bool:
    plain_variable = isinstance(part, Parameter) and not (
        part.operator or part.prefix or part.subscript is not None
    )
    return plain_variable or isinstance(part, Text | Substitution)


def _outline(source: str) -> str:
    """A compound statement by its first and last lines."""
    first, _, rest = source.partition("\n")
    return f"{first} … {rest.rpartition(chr(10))[2].strip()}" if rest else first
