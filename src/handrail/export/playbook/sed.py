"""This module rewrites the sed expressions that mean the same to Python, given printable ASCII text.

Groups and alternatives are left out: there POSIX takes the longest match, and Python the first.
"""

import re

from handrail.export.playbook.commands import NoModuleError, require

UNSURE = "has an expression that may mean something else to a module"
MOST_REPEATS = 3  # Python backtracks, so its time grows by a power of the line's length for each.

# An atom matches one character, and never a line's end: the module sees the whole file, and sed one line.
_ATOM = r"\[\[:space:\]\]|\[\^?(?:\w-\w|[\w #=.])+\]|\\[s.*/$]|[^\\\[*^$]"
_PIECE = re.compile(rf"({_ATOM})(\*?)")


def translate(expression: str) -> tuple[str, dict[str, str]]:
    """The result is a module and its arguments."""
    require(expression.isascii() and expression.isprintable(), UNSURE)
    if found := re.fullmatch(r"/((?:[^/\\]|\\.)+)/d", expression):
        return "lineinfile", {"regexp": _pattern(found[1]), "state": "absent"}
    found = re.fullmatch(r"s([/|#,])((?:(?!\1)[^\\]|\\.)+)\1((?:(?!\1)[^\\&])*)\1(g?)", expression)
    if not found:
        raise NoModuleError("is more than a plain substitution or deletion")
    pattern, replacement = _pattern(found[2]), found[3]
    if not (found[4] or pattern.startswith("^")):
        pattern, replacement = f"^(.*?){pattern}", rf"\g<1>{replacement}"
    return "replace", {"regexp": pattern, "replace": replacement}


def _pattern(pattern: str) -> str:
    found = re.fullmatch(rf"(\^|\\b|)((?:(?:{_ATOM})\*?)+)(\$|\\b|)", pattern)
    if not found:
        raise NoModuleError(UNSURE)
    pieces = _PIECE.findall(found[2])
    repeats = [star for _, star in pieces].count("*")
    require(repeats < len(pieces) and repeats <= MOST_REPEATS, UNSURE)  # The two differ on empty matches.
    return found[1] + "".join(_atom(atom) + star for atom, star in pieces) + found[3]


def _atom(atom: str) -> str:
    if atom in (r"\s", "[[:space:]]"):
        return r"[ \t]"
    return f"\\{atom}" if atom in "(){}]+?|" else atom.replace("[^", r"[^\n")
