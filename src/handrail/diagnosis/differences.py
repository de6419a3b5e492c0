"""This module shows how edited files differ from the earlier copies beside them."""

import re
from collections.abc import Sequence
from difflib import unified_diff

from handrail.diagnosis.collector import Collector
from handrail.diagnosis.reading import texts
from handrail.facts.edits import Edit

MOST_FILES = 12
MOST_LINES = 8
SHORT, LONGEST = 220, 20000  # characters, without comments and with them


async def differences(ask: Collector, edits: Sequence[Edit]) -> dict[str, str]:
    """This returns changed lines by path."""
    pairs = [(edit.earlier_copy, edit.path) for edit in edits if edit.earlier_copy and edit.rewritten]
    pairs = pairs[:MOST_FILES]
    read = await texts(ask, (path for pair in pairs for path in pair))
    return {
        path: f"against {copy.rpartition('/')[2]}: {_changes(read[copy], read[path])}"
        if copy in read and path in read
        else f"earlier copy: {copy} (no diff: private, or too long)"
        for copy, path in pairs
    }


async def short_texts(ask: Collector, paths: Sequence[str]) -> dict[str, str]:
    """Where there is no earlier copy, a short file speaks for itself."""
    read = await texts(ask, paths[:MOST_FILES], optional=True)
    return {path: f"it now reads: {line}" for path, text in read.items() if (line := in_one_line(text))}


def in_one_line(text: str) -> str:
    """This returns the settings of a short file. A lone word is left out: it may be a secret with no label."""
    if len(text) > LONGEST or "\0" in text or "-----BEGIN" in text:
        return ""
    lines = (" ".join(line.split()) for line in text.split("\n"))
    joined = " | ".join(line for line in lines if line[:1] not in "#;" and re.search(r" |=[^=]", line))
    return joined if len(joined) <= SHORT else ""


def _changes(old: str, new: str) -> str:
    diff = list(unified_diff(old.splitlines(), new.splitlines(), n=0))
    lines = [line for line in diff[2:] if line[0] != "@"]
    if not lines:
        return "the same, masked values aside" if old == new else "only line ends differ"
    lines.sort(key=lambda line: line[1:].strip()[:1] in ("", "#"))  # settings before comments
    more = f" and {len(lines) - MOST_LINES} more lines" if len(lines) > MOST_LINES else ""
    return " | ".join(f"{line[0]} {line[1:].strip()}" for line in lines[:MOST_LINES]) + more
