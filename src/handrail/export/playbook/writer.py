"""This module writes YAML that Ansible reads back exactly, and that ansible-lint and masking leave alone.

A string is text unless it is a `Jinja`. PyYAML's writer has no comments, and folds lines where it likes.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from handrail.masking import Mask
from handrail.masking.names import KEYWORDS
from handrail.text import one_line

Task = dict[str, Any]

WIDTH = 140  # of a string's line, which with its indent stays under ansible-lint's 160
COMMENT, NOQA = "#", "noqa"  # keys of a mapping: a line to write above it, and a lint rule that it is spared

_TEMPLATE = re.compile(r"\{[{%#]|#jinja2")
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|true|false|on|off|null)$)[A-Za-z/][\w ./@=+,()!'-]*(?<! )", re.ASCII)
_KEYWORD = re.compile("|".join(KEYWORDS), re.IGNORECASE)
_ESCAPES = {"\n": "\\n", "\t": "\\t", '"': '\\"', "\\": "\\\\"}


class Jinja(str):
    """This is an expression of ours, which holds no text from a script or a host."""


def write(header: Sequence[str], plays: Sequence[Mapping[str, Any]], mask: Mask) -> str:
    texts = ("\n".join(_Writer(mask).item(play, "")) + "\n" for play in plays)
    return "\n".join(["---", *(f"# {line}" for line in header), *texts])


@dataclass
class _Writer:
    mask: Mask

    def item(self, value: Any, indent: str) -> Iterator[str]:
        if not isinstance(value, Mapping):
            yield self._scalar(f"{indent}- ", value, indent + "  ")
            return
        first, *rest = self._mapping(value, indent + "  ")
        if COMMENT in value:
            yield f"{indent}# {one_line(value[COMMENT])[:WIDTH]}".rstrip()
        # ansible-lint reads even `!unsafe` text as a template.
        spared = value.get(NOQA, "").split()
        if "tasks" not in value and any(": !unsafe " in line for line in rest):
            spared.append("jinja")
        yield f"{indent}- {first.lstrip()}" + (f" # noqa: {' '.join(spared)}" if spared else "")
        yield from rest

    def _mapping(self, mapping: Mapping[str, Any], indent: str) -> Iterator[str]:
        for key, value in mapping.items():
            if isinstance(value, Mapping):
                yield f"{indent}{key}:"
                yield from self._mapping(value, indent + "  ")
            elif isinstance(value, list):
                yield f"{indent}{key}:"
                yield from (line for item in value for line in self.item(item, indent + "  "))
            elif key not in (COMMENT, NOQA) and value is not None:
                yield self._scalar(f"{indent}{key}: ", value, indent + "  ")

    def _scalar(self, lead: str, value: str | int, indent: str) -> str:
        if isinstance(value, int):
            return lead + str(value).lower()
        if _TEMPLATE.search(value) and not isinstance(value, Jinja):
            lead += "!unsafe "
        # The value holds no secret any more, but YAML's quotes can make it look so, and masking would break
        # them. Then the words that masking looks for are spelt with an escape, or else everything is.
        for form in (_readable, _quoted):
            if self.mask(written := lead + form(value, indent)) == written:
                return written
        return lead + _folded(map(_code, value), indent)


def _readable(text: str, indent: str) -> str:
    lines = text.removesuffix("\n").split("\n")
    width = WIDTH - 20 if len(lines) == 1 else WIDTH  # A single line follows its key.
    if all(len(line) <= width and line.isprintable() for line in lines):
        if _PLAIN.fullmatch(text):
            return text
        if "\n" not in text:
            return f'"{text}"' if not re.search(r'["\\]', text) else "'" + text.replace("'", "''") + "'"
        if lines[0][:1].strip() and lines[-1] and not re.search(r" $|\n{4}", text, re.MULTILINE):
            body = (f"{indent}{line}" if line else "" for line in lines)
            return "\n".join(["|" if text.endswith("\n") else "|-", *body])
    return _folded(map(_escaped, text), indent)


def _quoted(text: str, indent: str) -> str:
    escaped = {found.start() + 1 for found in _KEYWORD.finditer(text)}
    return _folded((_code(c) if at in escaped else _escaped(c) for at, c in enumerate(text)), indent)


def _folded(pieces: Iterable[str], indent: str) -> str:
    lines = [""]
    for piece in pieces:
        full = len(lines[-1]) > WIDTH - (60 if lines[-1].endswith(" ") else 25)
        if full or lines[-1].endswith("\\n"):
            lines.append("\\" if piece == " " else "")
        lines[-1] += piece
    return '"' + f"\\\n{indent}".join(lines) + '"'


def _escaped(character: str) -> str:
    return _ESCAPES.get(character) or (character if character.isprintable() else _code(character))


def _code(character: str) -> str:
    return f"\\x{ord(character):02x}" if ord(character) < 256 else f"\\U{ord(character):08x}"
