"""This module splits a bash script into pipelines of literal words, with the gate's parser."""

import re
from contextlib import suppress
from typing import NamedTuple

from handrail.gate.bash import syntax
from handrail.gate.bash.parser import parse
from handrail.gate.context import Analysis, UnreadableError
from handrail.gate.rules.rulebook import Rulebook
from handrail.gate.words import is_known

Pipeline = list[syntax.Command]


class NoModuleError(Exception):
    """No module is known to do the same as the script. The message says why."""


class Write(NamedTuple):
    path: str
    text: str
    appends: bool


def require(holds: object, reason: str = "has a form that no module matches") -> None:
    if not holds:
        raise NoModuleError(reason)


def pipelines(script: str) -> list[Pipeline]:
    found: list[Pipeline] = []
    try:
        statements = parse(script, Analysis(Rulebook(), {}), 0).body
    except UnreadableError:
        raise NoModuleError("its syntax is not plain enough") from None
    for command in statements:
        if not isinstance(command, syntax.Command):
            raise NoModuleError(f"line {command.line} has a condition, loop, group or function")
        found.append([*found.pop(), command] if command.piped else [command])
    return found


def require_stop_on_failure(script: str, sequence: list[Pipeline]) -> None:
    """A play stops at its first failure. Under `set -e`, `a && b` does so only at the end of a script."""
    chained = False
    for first, last in ((pipeline[0], pipeline[-1]) for pipeline in sequence):
        operator = re.findall(r"^[\s\\]*(&&|\|\||&|)", script[last.offset + len(last.source) :])[0]
        negated = script[: first.offset].rstrip(" \t\n\\").endswith("!")
        stops = operator == "&&" or (not operator and (not chained or last is sequence[-1][-1]))
        require(stops and not negated, f"line {first.line} goes on after a failure")
        chained = bool(operator)


def argv(command: syntax.Command) -> list[str]:
    """These are the command's words, without a `sudo` that `become` stands for."""
    words = [_literal(word) for word in command.words]
    words = words[1:] if words[:1] == ["sudo"] else words
    require(words and not command.assignments, "sets a variable")
    return words


def as_write(pipeline: Pipeline) -> Write | None:
    """This recognises echo, printf or a here-document that goes into `>`, `>>` or tee."""
    with suppress(NoModuleError):
        streams = [
            [(r.descriptor + r.operator, _literal(r.target)) for r in c.redirections] for c in pipeline
        ]
        words, first = argv(pipeline[0]), sorted(streams[0], key=lambda stream: stream[0] != "<<")
        fed = (words == ["cat"] or (words[0] == "tee" and len(pipeline) == 1)) and dict(first).get("<<")
        text = first.pop(0)[1] if fed else _printed(words)
        match argv(pipeline[-1]), [first, *streams[1:]]:
            case ["tee", *option, path], [[] | [(">", "/dev/null")]] | [[], [] | [(">", "/dev/null")]]:
                return Write(path, text, option == ["-a"]) if option in ([], ["-a"]) else None
            case _, [[(">" | ">>" as operator, path)]] if words[0] != "tee":
                return Write(path, text, operator == ">>")
    return None


def _printed(words: list[str]) -> str:
    match words:
        case ["echo", first, *rest] if not re.fullmatch(r"-[neE]+", first):
            return " ".join([first, *rest]) + "\n"
        case ["printf", "%s\\n" | "%s" as form, text]:
            return text if form == "%s" else text + "\n"
        case ["printf", text] if re.fullmatch(r"(?!-)([^%\\]|\\n)+", text):
            return text.replace("\\n", "\n")
    raise NoModuleError("prints text that is not literal")


def _literal(word: syntax.Word) -> str:
    parts = [part for part in word if isinstance(part, syntax.Text) and is_known(part.text)]
    expands = any(re.search(r"[*?\[{~]", part.text) for part in parts if not part.quoted)
    require(len(parts) == len(word) and not expands, "has a word that the shell expands")
    return "".join(part.text for part in parts)
