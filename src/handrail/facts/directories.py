"""These facts cover what a directory holds, one level deep."""

import shlex
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import Literal

from handrail.facts.fact import ANY_CODE, TIMED_OUT, Fact, Unavailable, failure, timed, within
from handrail.hosts import Output

Kind = Literal["f", "d"]
Order = Literal["size", "name", "modified"]

_SORTING = {"name": ("", "f"), "size": ("%s", "n"), "modified": ("%T@", "n")}  # find's key, sort's flag
_LARGE = "13k"  # of the directory itself: a few hundred entries
_NAMES_PATIENCE = 2


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    size: int
    changed: float  # seconds since the epoch
    zone: str  # as +0100: the host's offset at that time, where that is the order
    mode: str
    owner: str  # user:group

    @property
    def modified(self) -> str:
        offset = timedelta(hours=int(self.zone[1:3]), minutes=int(self.zone[3:5]))
        zone = timezone(-offset if self.zone[0] == "-" else offset)
        try:
            return datetime.fromtimestamp(self.changed // 1, zone).isoformat().replace("+00:00", "Z")
        except (ValueError, OverflowError, OSError):  # a year beyond 9999
            return f"@{self.changed:.0f}"


@dataclass(frozen=True, slots=True)
class Listing:
    nodes: list[Node]  # the first in the order, but sort them again
    count: int  # of all
    complaint: str  # about entries that could not be examined


@dataclass(frozen=True, slots=True)
class Sizes:
    sizes: dict[str, int]  # a mount point has none
    complaint: str  # about parts that could not be read
    finished: bool


def listing(
    path: str, kind: Kind, pattern: str, order: Order, descending: bool, most: int | None, seconds: float
) -> Fact[Listing]:
    """A small directory takes one process. Of a large one, the host examines and sends only `most`."""
    here = shlex.quote(f"{path}/.")
    wanted = f"-type {kind}" + (f" -name {shlex.quote(pattern)}" if pattern else "")
    # find looks up each owner's name, and the time zone, anew for every entry.
    start = f"%s/%T@/{'%Tz' if order == 'modified' else '+0000'}/%m"
    record = rf"\( -uid 0 -gid 0 -printf '{start}/root:root/%f\0' -o -printf '{start}/%u:%g/%f\0' \)"
    examine = shlex.quote(rf"""printf '%s\0' "$0"; exec find "$@" -maxdepth 0 {record}""")
    key, sorting = _SORTING[order]  # sorted in memory, since the disk may be full
    large = (
        rf"cd {here} && find . -mindepth 1 -maxdepth 1 {wanted} -printf '{key}/%f\0'"
        f" | sort -S 200M -z{sorting}{'r' if descending else ''} | sed -zn '1,{most}s|^[^/]*|.|p;$='"
        f" | sort -zr | xargs -r0x -s 1000000 sh -c {examine}"  # the count, which sorts first, becomes $0
    )
    if_large = rf"""\( -size -{_LARGE} -o \( -exec sh -c 'eval "$large"' \; , -quit \) \)""" if most else ""
    script = f"export LC_ALL=C large={shlex.quote(large)}; {timed(seconds)} find {here} -maxdepth 1"
    script += f" -name . {if_large} -o {wanted} {record}"
    return Fact(path, script, _parse_listing, ("find",), ANY_CODE, 64 << 20)


def names(path: str, kind: Kind) -> Fact[list[str]]:
    """This examines no entry, so a hung mount among them does not stop it. Files include links and devices."""
    script = f"ls -Apq {shlex.quote(f'{path}/.')} | head -n 10000"
    return Fact(path, within(_NAMES_PATIENCE, script), partial(_parse_names, kind))


def sizes(path: str, seconds: float) -> Fact[Sizes]:
    """This reads the bytes below each directory, on this file system alone."""
    script = f"LC_ALL=C; {timed(seconds)} du -0 -b -x --max-depth=1 {shlex.quote(f'{path}/.')}"
    return Fact(path, script, _parse_sizes, codes=(*ANY_CODE, *TIMED_OUT), limit=64 << 20)


def _parse_listing(output: Output) -> Listing:
    nodes, count = [], 0
    for record in output.text.split("\0"):
        if "/" in record:
            size, changed, zone, mode, owner, name = record.split("/")
            nodes.append(Node(name, int(size), float(changed), zone, mode.zfill(4), owner))
        elif record:
            count = int(record)
    if not nodes and output.stderr:
        raise failure(output)
    return Listing(nodes, max(count, len(nodes)), _complaint(output))


def _parse_names(kind: Kind, output: Output) -> list[str]:
    if not output.stdout:
        raise Unavailable("timeout", "it does not answer. get_disk_usage tells whether a mount is hung.")
    listed = output.text.removesuffix("\n").split("\n")
    return [name.removesuffix("/") for name in listed if name.endswith("/") == (kind == "d")]


def _parse_sizes(output: Output) -> Sizes:
    rows = ((record.partition("\t")[0], record.rpartition("/")[2]) for record in output.text.split("\0")[:-1])
    found, finished = {name: int(size) for size, name in rows if name != "."}, output.code not in TIMED_OUT
    return Sizes(found, _complaint(output) if finished else "", finished)


def _complaint(output: Output) -> str:
    first, *others = output.error.split("\n")
    return f"{first} (and {len(others):,} more)" if others else first
