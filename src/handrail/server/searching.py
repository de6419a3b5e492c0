"""The `search` argument is plain text in any case, with `|` between alternatives, matched after masking."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator

from handrail.server.reply_size import shortened


def _searchable(search: str) -> str:
    if len(search) > 1000 or any(bad in search for bad in "\r\n\0") or (search and not terms(search)):
        raise ValueError("must be one line of at most 1,000 characters, with `|` between alternatives")
    return search


Search = Annotated[str, AfterValidator(_searchable)]


def terms(search: str) -> list[str]:
    return [term for term in search.lower().split("|") if term]


def excerpt(line: str, wanted: Sequence[str], length: int) -> str:
    """Of a long line, this returns the part around the first match."""
    if len(line) <= length:
        return line
    lower = line.lower()
    start = min((at for term in wanted if (at := lower.find(term)) >= 0), default=0) - length // 2
    skipped = f"[{start:,} characters ...] " if start > 0 else ""
    return skipped + shortened(line[max(start, 0) :], length)
