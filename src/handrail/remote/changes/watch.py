"""A watch is a list of globs, each for a whole tree or for a node alone. This finds what they cover.

Links are followed once, before the change. So a path that is found only afterwards is really new.
"""

import contextlib
import fnmatch
import glob
import os
import re
import stat
from itertools import islice
from typing import Callable, Dict, Iterable, Iterator, List, Optional, Tuple

from handrail.remote.changes.files import lineage

Watch = List[Tuple[str, bool]]  # a glob, and whether all below it is watched too
Found = Dict[str, os.stat_result]

CONFIGURATION = ("/etc", "/usr/local/etc", "/var/spool/cron")
MOST_WATCHED = 50000
MOST_LINKS = 20
OWN_NAMES = re.compile(r"handrail-undo(-\d+)?$|(\.handrail-(aside-|refused-)?|handrail-resume-)c-[0-9a-f]{8}")
RUNNING_PROGRAMS_FILES = ("/run/", "/var/log/")
KERNEL_FILES = re.compile(r"/(proc|sys)/|/dev/(?!shm(/|$))")
LITERAL = re.compile(r"(?:[^*?\[]|\[[*?\[]\])*")  # a glob with no wildcard that is not escaped


def resolve_watch(trees: Iterable[str], nodes: Iterable[str]) -> Watch:
    """This adds where each link leads, and the directories above everything."""
    watch: Dict[str, bool] = {}

    def add(pattern: str, deep: bool, links: int = 0) -> None:
        def follow(path: str, rest: List[str]) -> None:
            add("/".join([glob.escape(os.path.realpath(path)).rstrip("/"), *rest]), deep, links + 1)

        pattern = pattern or "/"
        if links <= MOST_LINKS and (pattern not in watch or deep > watch[pattern]):
            watch[pattern] = deep
            matching_paths(pattern, follow)
            for above in lineage(pattern)[1:]:
                watch.setdefault(above, False)

    for patterns, deep in ((trees, True), (nodes, False)):
        for pattern in patterns:
            add(pattern.rstrip("/"), deep)
    return [item for item in watch.items() if ".." not in item[0].split("/")]


def links_within(trees: Iterable[str]) -> List[str]:
    """Settings often link to a service's logs and runtime files, where all that changes is the service's work."""
    links = (
        path
        for pattern, deep in resolve_watch(trees, ())
        if deep
        for path, status in (walk_pattern(pattern, deep, MOST_WATCHED) or {}).items()
        if stat.S_ISLNK(status.st_mode)
    )
    return [link for link in links if not f"{os.path.realpath(link)}/".startswith(RUNNING_PROGRAMS_FILES)]


def matching_paths(pattern: str, on_link: Optional[Callable[[str, List[str]], None]] = None) -> Found:
    """No link is followed. `on_link` is told of each, and of `..`, with the rest of the pattern."""
    parts, found = [part for part in pattern.split("/") if part not in ("", ".")], {"/": os.lstat("/")}
    for index, part in enumerate(parts):
        parents, found = [path for path, status in found.items() if stat.S_ISDIR(status.st_mode)], {}
        for parent in parents:
            names = [unescaped(part)] if LITERAL.fullmatch(part) else fnmatch.filter(names_in(parent), part)
            for path, status in statuses(parent, names):
                if on_link and (part == ".." or stat.S_ISLNK(status.st_mode)):
                    on_link(path, parts[index + 1 :])
                if part != "..":
                    found[path] = status
    return found


def names_in(directory: str) -> List[str]:
    with contextlib.suppress(OSError):
        return os.listdir(directory)
    return []


def statuses(directory: str, names: Iterable[str]) -> Iterator[Tuple[str, os.stat_result]]:
    """Sockets, the kernel's files and handrail's own are no part of any change."""
    for name in names:
        path = f"{directory.rstrip('/')}/{name}"
        if OWN_NAMES.match(name) or KERNEL_FILES.match(path):
            continue
        try:
            status = os.lstat(path)
        except OSError:
            continue
        if not stat.S_ISSOCK(status.st_mode):
            yield path, status


def walk_pattern(
    pattern: str, deep: bool, room: int, is_new: Callable[[str], bool] = lambda _: False
) -> Optional[Found]:
    """This returns what a glob covers, or None if that is more than `room` paths.

    A directory that the change has made is walked whether or not the glob is deep.
    """

    def walk() -> Iterator[Tuple[str, os.stat_result]]:
        matched = matching_paths(pattern)
        yield from matched.items()
        pending = [
            path
            for path, status in matched.items()
            if stat.S_ISDIR(status.st_mode) and (deep or is_new(path))
        ]
        while pending:
            directory = pending.pop()
            for path, status in statuses(directory, names_in(directory)):
                yield path, status
                if stat.S_ISDIR(status.st_mode):
                    pending.append(path)

    found = dict(islice(walk(), room + 1))
    return found if len(found) <= room else None


def fixed_part(pattern: str) -> str:
    """This is the longest path that holds all that a glob can match."""
    literal = LITERAL.match(pattern)
    start = literal[0] if literal else ""
    return unescaped(start if start == pattern else os.path.dirname(start))


def unescaped(literal: str) -> str:
    return re.sub(r"\[(.)\]", r"\1", literal)


def covers(watch: Watch) -> Callable[[str], bool]:
    """This makes a test of whether a path is one that the watch covers."""
    depth = {unescaped(pattern): deep for pattern, deep in watch if LITERAL.fullmatch(pattern)}
    globs = [item for item in watch if not LITERAL.fullmatch(item[0])]

    def test(path: str) -> bool:
        above = lineage(path)[::-1]
        if path in depth or any(depth.get(each) for each in above):
            return True
        for pattern, deep in globs:
            level = pattern.count("/")
            within = level < len(above) if deep else level == len(above) - 1
            if within and fnmatch.fnmatchcase(above[level], pattern):
                return True
        return False

    return test
