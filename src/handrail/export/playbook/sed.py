"""`sed -i` as the replace and lineinfile modules, for expressions that mean the same to Python."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

from handrail.export.playbook.steps import InexactError, require

MOST_STEPS = 20_000_000  # of backtracking, at worst, that trying an expression here may take
UNSURE = "has an expression that may mean something else to a module"

# None of these matches a line's end, since the module sees the whole file and sed one line.
_ESCAPED = {"s": r"[^\S\n]", "S": r"\S", "w": r"\w", "t": r"\t"}
_CLASSES = {"space": r" \t\r\f\v", "blank": r" \t", "digit": "0-9"}
_BOUNDARIES = {"b": r"\b", "<": r"\b(?=\w)", ">": r"\b(?<=\w)"}
_ANY_BOUNDARY = re.compile(r"(?<!\\)\\b(?:\(\?<?=\\w\))?")
_TOKEN = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|.", re.DOTALL)


@dataclass(frozen=True)
class Edit:
    regexp: str
    replacement: str | None  # None deletes the line
    repeated: tuple[str, ...]  # the atoms that may match any number of times

    def __call__(self, text: str) -> str:
        lines = re.findall(r".*\n|.+", text)
        require(sum(map(self._worst_steps, lines)) <= MOST_STEPS, "has an expression too slow to try")
        if self.replacement is None:
            return "".join(line for line in lines if not re.search(self.regexp, line))
        return re.sub(self.regexp, self.replacement, text, flags=re.MULTILINE)

    def _worst_steps(self, line: str) -> int:
        runs = (max(map(len, re.findall(f"{atom}+", line)), default=0) + 1 for atom in self.repeated)
        starts = 1 if self.regexp.startswith("^") and not self.regexp.startswith("^(.*?)") else len(line)
        return int(starts * prod(runs) << self.regexp.count("?"))


def edit(expression: str, extended: bool) -> Edit:
    require(expression.isascii() and expression.isprintable() and "%{" not in expression, UNSURE)
    if found := re.fullmatch(r"/((?:[^/\\]|\\.)+)/d", expression):
        regexp, repeated = _pattern(found[1], extended)
        return Edit(regexp, None, repeated)
    found = re.fullmatch(r"s([/|#,:@!%~])((?:(?!\1)[^\\]|\\.)+)\1((?:(?!\1)[^\\]|\\.)*)\1(g?)", expression)
    if not found or (found[1] == "|" and "\\|" in found[2]):
        raise InexactError("is more than a plain substitution or deletion")
    regexp, repeated = _pattern(found[2], extended)
    require(not re.search(_ANY_BOUNDARY.sub("", regexp), ""), UNSURE)  # the two differ on empty matches
    first_only = not (found[4] or regexp.startswith("^"))
    replacement = "".join(_replacement(found[3], re.compile(regexp).groups, first_only))
    if first_only:
        return Edit(f"^(.*?)({regexp})", rf"\g<1>{replacement}", repeated)
    return Edit(regexp, replacement, repeated)


def _pattern(pattern: str, extended: bool) -> tuple[str, tuple[str, ...]]:
    """Alternatives and repeated groups are left out: there POSIX takes the longest match, Python the first."""
    tokens = _TOKEN.findall(pattern)
    pieces: list[str] = []
    repeated, last = [], ""  # last: what a repeat would apply to
    for index, token in enumerate(tokens):
        operator = token[-1] if token[-1] in "(){}+?|" and len(token) == 2 - extended else ""
        if token == "*" or operator in ("+", "?"):
            require(last and (last != ")" or operator == "?"), UNSURE)
            repeated += [last] * (operator != "?" and (last != "." or index < len(tokens) - 1))
            piece, last = token[-1], ""
        elif operator:
            require(operator in "()", UNSURE)
            piece, last = operator, operator.strip("(")
        elif token in ("^", "$"):
            require(index == (0 if token == "^" else len(tokens) - 1), UNSURE)
            piece, last = token, ""
        elif token[0] == "\\" and token[1:] in _BOUNDARIES:
            piece, last = _BOUNDARIES[token[1]], ""
        else:
            piece = last = _atom(token)
        pieces.append(piece)
    try:
        return re.compile("".join(pieces)).pattern, tuple(repeated)
    except re.error:
        raise InexactError(UNSURE) from None


def _atom(token: str) -> str:
    if len(token) == 1:
        return "\\" * (token in "(){}[]+?|") + token
    if token[0] == "\\":
        require(token[1] in _ESCAPED or not (token[1].isalnum() or token[1] in "`'"), UNSURE)
        return _ESCAPED.get(token[1]) or re.escape(token[1])
    require("\\" not in token, UNSURE)
    members = re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], "["), token[1:-1])
    require(members.lstrip("^") and not re.search(r"[\[\]]|--|&&|~~|\|\||^\^-", members), UNSURE)
    return f"[^\\n{members[1:]}]" if members[0] == "^" else f"[{members}]"


def _replacement(text: str, groups: int, wrapped: bool) -> Iterator[str]:
    """`wrapped`: the match is the second group, and its own groups follow."""
    for token in re.findall(r"\\.|.", text):
        if token == "&" or re.fullmatch(r"\\\d", token):
            number = 0 if token == "&" else int(token[1])
            require(number <= groups, UNSURE)
            yield f"\\g<{number + 2 * wrapped}>"
        elif token in ("\\n", "\\t", "\\\\"):
            yield token
        else:
            require(len(token) == 1 or not token[1].isalpha(), UNSURE)
            yield token[-1]
