"""This module finds the places in a command where a value is kept whole, or is handed to a client as its password."""

from itertools import pairwise

from handrail.gate.bash.syntax import Command, Parameter, Substitution, Text, Word, plain
from handrail.gate.flows import CLIENTS

# The option before the password, and the text that the password follows in its own word.
_SPELLINGS = {
    "REDISCLI_AUTH": (("-a", ""), ("--pass", "")),
    "MYSQL_PWD": (("", "-p"), ("", "--password=")),
}


def mark_holders(command: Command, functions: set[str]) -> None:
    """A password on a client's command line counts as held by that client's variable."""
    for assignment in (*command.assignments, *command.declared):
        if len(assignment.values) == 1 and not (
            assignment.array or assignment.appends or assignment.subscript
        ):
            _mark(assignment.values[0], "", assignment.name)
    words = command.words[1:] if command.words and plain(command.words[0]) == "sudo" else command.words
    if not words or functions.intersection((plain(command.words[0]), plain(words[0]))):
        return
    variable = CLIENTS.get(plain(words[0]), "")
    for before, word in pairwise(words):
        for option, start in _SPELLINGS.get(variable, ()):
            if option in ("", plain(before)):
                _mark(word, start, variable)


def _mark(word: Word, start: str, holder: str) -> None:
    match [part for part in word if part != Text("", quoted=True)]:
        case [Text(text), value] if text == start:
            pass
        case [value] if not start:
            pass
        case _:
            return
    if isinstance(value, Substitution) and value.opener == "$(":
        value.holder = holder
    elif isinstance(value, Parameter) and not (value.operator or value.prefix or value.subscript):
        value.is_password = holder in CLIENTS.values()
