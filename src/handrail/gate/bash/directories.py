"""A verdict allows that any `cd` may fail. For a survey, this module finds where one must have succeeded."""

from collections.abc import Sequence
from enum import Enum, auto

from handrail.gate.bash.syntax import Command, Statement, plain


class Scope(Enum):
    """A scope holds the statements that run only if a `cd` succeeded."""

    CHAIN = auto()  # those joined to it by `&&`
    LINE = auto()  # the rest of its line
    SCRIPT = auto()  # all that follow

    def holds(self, cd: Statement, statement: Statement) -> bool:
        if self is Scope.CHAIN:
            return statement.operator in ("&&", "|", "|&")
        return self is Scope.SCRIPT or statement.line == cd.line


def scope_of(cd: Statement, following: Sequence[Statement], *, errexit: bool) -> Scope | None:
    """`errexit` says that the script ends if this statement fails alone."""
    if _name(cd) != "cd" or cd.negated or cd.background or cd.operator not in ("", "&&") or not following:
        return None
    first, after = following[0], following[1:]
    if first.operator == "&&":
        return Scope.CHAIN
    stands_alone = not (first.background or (after and after[0].operator))
    exits = first.operator == "||" and _name(first) == "exit" and stands_alone
    if not (errexit and cd.alone and (exits or not first.operator)):
        return None
    return Scope.SCRIPT if cd.certain else Scope.LINE


def _name(statement: Statement) -> str:
    return plain(statement.words[0]) if isinstance(statement, Command) and statement.words else ""
