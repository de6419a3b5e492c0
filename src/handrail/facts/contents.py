"""This module reads parts of a file, and masks each with the lines around it, so that none evades the mask."""

import posixpath
import re
import secrets
import shlex
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from handrail.facts.fact import Fact, Runner, Unavailable, see
from handrail.facts.protected_files import ProtectedFiles
from handrail.hosts import Output
from handrail.masking import CONTEXT_LINES
from handrail.text import decode

T = TypeVar("T")

CONTEXT_BYTES = 32 << 10  # read after a part, for the mask alone
MAX_BYTES = 16 << 20  # in one answer of a host
MAX_UNPACKED = 1 << 30  # bytes of a compressed file's content
_UNPACKERS = {".gz": "gzip", ".xz": "xz", ".bz2": "bzip2", ".zst": "zstd", ".lz4": "lz4"}
_BEFORE_BYTES = 256 << 10
_UNSAFE_END = 8 << 10  # characters before a cut, where a secret may have lost what gives it away
_NUMBERED = re.compile(r"^(\d+)[:-](.*)\n", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Part:
    text: str  # masked
    more: bool  # whether the file goes on beyond it


@dataclass(frozen=True)
class File:
    path: str
    protected: ProtectedFiles
    mask: Callable[[str], str]

    def start(self, size: int, most: int) -> Fact[Part]:
        """This reads at least `size` bytes of a file that has no more than `most`."""

        def parse(output: Output) -> Part:
            if len(output.stdout) > most:
                raise Unavailable(
                    "cut",
                    f"it is larger than the limit of {most:,} bytes (max_file_read_bytes). "
                    "Read it in parts, with start_line and end_line, or with search.",
                )
            return self._part(b"", output.stdout, size + CONTEXT_BYTES)

        return self._reading(f"exec head -c {most + 1}", parse, most + 1)

    def from_line(self, line: int, size: int) -> Fact[Part]:
        """This reads at least `size` bytes.

        `head` leaves a file's offset just after the last line that it prints, and `sed -u` does so for a pipe.
        """
        marker, size = secrets.token_hex(12), size + CONTEXT_BYTES
        before = f"head -n {line - 1} | tail -c {_BEFORE_BYTES} | tail -n {CONTEXT_LINES}; "
        count = min(line - 1, CONTEXT_LINES)
        if self._unpacker:
            before = f"sed -u {count}q | tail -c {_BEFORE_BYTES}; "

        def parse(output: Output) -> Part:
            context, _, data = output.stdout.partition(marker.encode())
            return self._part(context, data, size)

        reader = f"{before if line > 1 else ''}printf {marker}; exec head -c {size + 1}"
        if self._unpacker:
            reader = f"tail -n +{line - count} | {{ {reader}; }}"
        return self._reading(reader, parse, _BEFORE_BYTES + size + 100)

    def lines(self, count: int, last: bool) -> Fact[Part]:
        """This reads the first or last lines. `more` tells that they are so long that some are left out."""
        end = "tail" if last else "head"

        def parse(output: Output) -> Part:
            data, cut = output.stdout, len(output.stdout) >= MAX_BYTES // 4
            if cut and last:
                data = data.partition(b"\n")[2]
            text = self._part(b"", data, len(data) - (cut and not last)).text
            lines = text.removesuffix("\n").split("\n")
            return Part("\n".join(lines[-count:] if last else lines[:count]), cut and len(lines) <= count)

        reader = f"{end} -n {count + CONTEXT_LINES} | {end} -c {MAX_BYTES // 4}"
        return self._reading(reader, parse, MAX_BYTES)

    async def search(
        self, run: Runner, terms: Sequence[str], first: int, last: int | None, seconds: float
    ) -> AsyncGenerator[tuple[int, str], None]:
        """This returns the number and text of each masked line that holds one of these lower-case terms.

        The host's grep only proposes stretches of the file. However many turn out to match in a secret
        alone, the search goes on past them, so the answer is what the masked file would give.
        """
        size, deadline = 256 << 10, time.monotonic() + seconds
        while last is None or first <= last:
            lines, cut = await see(run, self._around(terms, first, last, size))
            # After a cut, the last lines lack their context: the next page starts with them.
            sure = max(lines, default=0) - (CONTEXT_LINES if cut else 0)
            for number, line in lines.items():
                if first <= number <= min(sure, last or sure) and holds(line, terms):
                    yield number, line
            if not cut:
                return
            if sure < first and size == MAX_BYTES:
                raise Unavailable("cut", "its lines are too long to search. Use start_line.", self.path)
            if time.monotonic() > deadline:
                reason = "the search took too long. Give start_line and end_line."
                raise Unavailable("timeout", reason, self.path)
            first, size = max(first, sure + 1), min(size * 4, MAX_BYTES)

    def _around(
        self, terms: Sequence[str], first: int, last: int | None, size: int
    ) -> Fact[tuple[dict[int, str], bool]]:
        skipped = max(0, first - 1 - CONTEXT_LINES)

        def parse(output: Output) -> tuple[dict[int, str], bool]:
            rows = _NUMBERED.findall(output.text)
            masked = self.mask("\n".join(text for _, text in rows)).split("\n")
            numbers = (skipped + int(number) for number, _ in rows)
            return dict(zip(numbers, masked, strict=False)), len(output.stdout) >= size

        locale = "C" if all(term.isascii() for term in terms) else "C.UTF-8"
        stages = [
            *([f"tail -n +{skipped + 1}"] if skipped else []),
            *([f"head -n {last - skipped + CONTEXT_LINES}"] if last else []),
            r"tr -s '\0'",  # the hole that copytruncate leaves in a log
            f"LC_ALL={locale} grep -a -n -i -F -C {CONTEXT_LINES} -e {shlex.quote(chr(10).join(terms))}",
            f"head -c {size}",
        ]
        # grep holds a whole line in memory, and a file can have one of many gigabytes.
        return self._reading(f"ulimit -v 500000 2>&-; {' | '.join(stages)}", parse, size)

    @property
    def _unpacker(self) -> str | None:
        return _UNPACKERS.get(posixpath.splitext(self.path)[1])

    def _reading(self, reader: str, parse: Callable[[Output], T], limit: int) -> Fact[T]:
        """The reader gets a compressed file unpacked. Whatever is said on stderr fails the read."""
        if program := self._unpacker:
            inner = posixpath.splitext(self.path)[0]
            if inner.endswith((".tar", ".cpio", ".img")) or self.protected.refuses(inner):
                raise Unavailable("permission", "it is an archive, or may hold credentials.", self.path)
            too_large = f"it unpacks to more than {MAX_UNPACKED >> 20:,} MB. Use zgrep in run_command"
            reader = f"""command -v {program} >/dev/null || {{ echo "{program} is not installed" >&2; exit 1; }}
(ulimit -v 500000 2>&-; exec {program} -dc) |
{{ head -c {MAX_UNPACKED} 2>&- && [ "$(head -c 1 | wc -c)" != 0 ] && echo "{too_large}" >&2; }} | {{ {reader}; }}"""
        return self.protected.reading(self.path, reader, parse, limit)

    def _part(self, before: bytes, data: bytes, size: int) -> Part:
        masked = self.mask(decode(before + data[:size]))
        text = masked.split("\n", before.count(b"\n"))[-1] if data else ""
        if len(data) <= size:
            return Part(text, more=False)
        return Part(text[: max(text.rfind("\n") + 1, len(text) - _UNSAFE_END)], more=True)


def holds(line: str, terms: Sequence[str]) -> bool:
    lower = line.lower()
    return any(term in lower for term in terms)
