"""This module fits a list into a reply."""

import json
from collections.abc import Iterable, Sequence
from typing import TypeVar

from handrail.text import MAX_REPLY_BYTES, REPLY_BYTES

T = TypeVar("T")

LINE = 1000  # characters shown of a line of a log
_FRAME = 700  # bytes left for headings and notes
_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def budget(asked_for_more: bool = False) -> int:
    return MAX_REPLY_BYTES - 4 * _FRAME if asked_for_more else REPLY_BYTES - _FRAME


def weight(item: object) -> int:
    """An item weighs its bytes in a JSON list, which are no fewer than as a line of text."""
    return len(_as_json(item).encode()) + 1


def fitting(items: Iterable[T], room: int = budget()) -> list[T]:
    """This returns the first items, as many as fit."""
    kept = []
    for item in items:
        if (room := room - weight(item)) < 0:
            break
        kept.append(item)
    return kept


def shortened(text: str, length: int) -> str:
    """The text must be masked first, since half a secret may not be recognised."""
    return text if len(text) <= length else f"{text[:length]} [... {len(text) - length:,} more characters]"


def size(count: float) -> str:
    """This writes bytes as findmnt and lsblk do: 0, 80K, 2.4G."""
    for unit in "BKMGTPE":
        if count < 1023.95:
            return f"{count:.1f}".removesuffix(".0") + (unit if count else "")
        count /= 1024
    return f"{count:.0f}Z"


def duration(seconds: float) -> str:
    """This writes a time as `uptime -p` does, but in seconds under a minute."""
    parts, rest = [], int(seconds)
    for name, length in (("week", 604800), ("day", 86400), ("hour", 3600), ("minute", 60)):
        count, rest = divmod(rest, length)
        if count:
            parts.append(f"{count} {name}{'s' if count > 1 else ''}")
    return ", ".join(parts) or f"{rest} seconds"


def table(
    heading: str, columns: str, rows: Iterable[str], total: int, advice: str, notes: Sequence[str] = ()
) -> str:
    """This returns rows that fit, and what to do about the rest."""
    shown = fitting(rows)
    rest = [f"[{total - len(shown):,} more left out. {advice}]"] if total > len(shown) else []
    return "\n".join([heading, *notes, *([columns] if shown and columns else []), *shown, *rest])
