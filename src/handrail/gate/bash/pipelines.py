"""A command may die of SIGPIPE if its reader stops early. A wrong guess here costs accuracy, never safety."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from handrail.gate.bash.syntax import Command, Function, Statement, plain
from handrail.gate.context import Context

_EARLY_READER = re.compile(r"head|z?[ef]?grep|sed|[gm]?awk|read|cmp")
_FUNCTION_NAME = re.compile(r"[a-z/][\w./-]*", re.ASCII)


def may_lose_reader(body: Sequence[Statement], functions: Collection[str]) -> list[bool]:
    """For each statement, this says whether a later one in its pipeline may stop reading."""
    functions = {*functions, *(statement.name for statement in body if isinstance(statement, Function))}
    answers, at_risk = [], False
    for statement in reversed(body):
        answers.append(at_risk)
        at_risk = bool(getattr(statement, "piped", "")) and (at_risk or _may_stop(statement, functions))
    return answers[::-1]


def note_writer(argv: Sequence[str], command: Command, context: Context) -> Context:
    """The command's effects will name it as a pipe's writer, so that the sandbox wraps it in a function."""
    # Such a function would change what `$!` names, and what these two report.
    if command.background:
        context.analysis.never_wrapped.add(argv[0])
    if argv[0] == "type" or (argv[0] == "command" and {"-v", "-V"}.intersection(argv)):
        context.analysis.never_wrapped.update(argv[1:])
    wrapped = context.may_lose_reader and _FUNCTION_NAME.fullmatch(argv[0])
    return replace(context, pipe_writer=argv[0]) if wrapped else context


def _may_stop(reader: Statement, functions: Collection[str]) -> bool:
    if not isinstance(reader, Command):
        return True
    names = [posixpath.basename(plain(word)) for word in reader.words]
    return any(name in functions or _EARLY_READER.fullmatch(name) for name in names)
