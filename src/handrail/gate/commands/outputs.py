"""This module works out what a read-only command prints, for the commands that are given that output.

A rule claims one of these with a tag on a form, such as +number.
"""

import posixpath
import re
from collections.abc import Callable

from handrail.gate.commands import awk
from handrail.gate.commands.forms import Match
from handrail.gate.context import NUMBERS, Stream
from handrail.gate.words import (
    ANY,
    DEEP,
    FRAGMENT,
    LABEL,
    NAME,
    NUMBER,
    SCRATCH,
    SEVERAL,
    STAMP,
    TEMPORARY,
    either,
    is_known,
)

_NUMBER_FILE = re.compile(
    r"/proc/sys/(vm/(?!numa_zonelist_order)\w+|fs/(file-\w+|nr_open|inotify/\w+)|kernel/(pid_max|threads-max)|net/core/somaxconn)"
    r"|/proc/sys/net/netfilter/nf_conntrack_(count|max)|/proc/[^/]+/oom_score|/sys/block/[^/]+/(size|stat)"
    r"|/sys/class/(net/[^/]+/(statistics/\w+|mtu)|thermal/[^/]+/temp)"
    rf"|/sys/fs/cgroup/[\w./@{NAME}-]*\.(current|peak|(usage|limit)_in_bytes)|/proc/sys/kernel/random/entropy_avail"
    r"|/proc/sys/(net/ipv4/(ip_local_port_range|tcp_max_syn_backlog)|fs/aio-(max-)?nr)"
    r"|(/var)?/run/(?!lock/|shm/)([\w-]+/)?[\w.-]+\.pid"
)
_MEMORY_FIELD = re.compile(r"(/\^?(Mem|Swap):?/|NR\s*==\s*[23])\s*\{\s*print\s+\$[2-7]\s*\}")


def output(found: Match, stdin: Stream) -> Stream:
    has_unknown_option = any(word.strip(NUMBER + SEVERAL) for word in found.arguments.maybe_options)
    if has_unknown_option and "name" not in found.form.tags:
        return Stream()  # an unknown option could change it
    if found.arguments.has("-V", "-h") and found.form.tags & {"number", "filter", "memory"}:
        return Stream()  # it may print its version or its help
    tag = next((tag for tag in found.form.tags if tag in _OUTPUTS), None)
    return _OUTPUTS[tag](found, stdin) if tag else Stream()


def surveyed(found: Match) -> Stream | None:
    """This returns the output that a survey may assume, where that is more than a verdict may."""
    tags, arguments = found.form.tags, found.arguments
    if arguments.problems or arguments.maybe_options:
        return None
    if tags & {"temporary", "made"}:
        return Stream(TEMPORARY, never_empty=True)
    if "stamp" in tags:
        return Stream(STAMP, never_empty=not arguments.has("-d", "--date", "-r", "--reference"))
    if "parent" in tags and not re.search(
        f"[{ANY}{DEEP}{SEVERAL}]|{FRAGMENT}", path := arguments.operands[0]
    ):
        return Stream(posixpath.dirname(path.rstrip("/") or path) or ".", never_empty=True)
    return None


def holds_numbers(path: str) -> bool:
    return ANY not in path and ".." not in path and bool(_NUMBER_FILE.fullmatch(path))


def program_path(programs: list[str]) -> Stream:
    """The path that `which` or `command -v` prints is taken to be in /usr/bin, so the same rule applies."""
    if len(programs) == 1 and re.fullmatch(r"\w[\w.+-]*", programs[0]):
        return Stream(f"/usr/bin/{programs[0]}")
    return Stream()


def _number(found: Match, stdin: Stream) -> Stream:
    several = any(SEVERAL in word for slot, word in found.operands if not slot.repeats)
    return Stream() if several else NUMBERS


def _awk(found: Match, stdin: Stream) -> Stream:
    """The output is whole numbers, `inf` or `nan` if the program can print nothing else."""
    program, *rest = found.arguments.operands
    if not (rest or found.arguments.options):
        if re.fullmatch(r"\{\s*print\s+\$1\s*\}", program):
            return _first_field(found, stdin)
        if stdin.table == "memory" and _MEMORY_FIELD.fullmatch(program):
            return NUMBERS
    if not awk.prints_integers(program):
        return Stream()
    return Stream(lines=tuple(sign + number for sign in ("", "-") for number in (NUMBER, "inf", "nan")))


def _name(found: Match, stdin: Stream) -> Stream:
    path = found.arguments.operands[0]
    if ANY in path or SEVERAL in path or len(found.arguments.operands) > 1:
        return Stream()
    return Stream(path.rstrip("/").rpartition("/")[2].replace(DEEP, NAME) or None)


def _names(found: Match, stdin: Stream) -> Stream:
    """The output is the files that a glob matches, or the names in a directory."""
    operands = found.arguments.operands
    if any(ANY in word for word in operands):
        return Stream()
    if operands and all(map(is_known, operands)):
        plain = all(re.fullmatch(r"/[\w./-]*", word) for word in operands)
        return Stream(lines=either((*operands, FRAGMENT))) if plain else Stream()
    return Stream(lines=either((*(word.replace(SEVERAL, "") for word in operands), FRAGMENT)))


def _content(found: Match, stdin: Stream) -> Stream:
    paths = [word.replace(SEVERAL, "") for word in found.arguments.operands]
    if found.arguments.options:
        return Stream()
    if paths and all(map(holds_numbers, paths)):
        return NUMBERS
    return Stream() if paths else stdin


def _sizes(found: Match, stdin: Stream) -> Stream:
    """The output is the lines of `du -s`, provided that no file's name can start another line."""
    plain = all(re.fullmatch(r"[\w./-]+", word) for word in found.arguments.operands)
    return Stream(table="sized") if plain else Stream()


def _first_field(found: Match, stdin: Stream) -> Stream:
    return NUMBERS if stdin.table == "sized" or stdin.lines == NUMBERS.lines else Stream()


def _body(found: Match, stdin: Stream) -> Stream:
    """The output is the input's lines after the first."""
    return NUMBERS if stdin.table == "headed" else Stream(lines=stdin.lines)


def _component(found: Match, stdin: Stream) -> Stream:
    """The output is one component of each path, as from `cut -d/ -f3`."""
    index = int(found.arguments.value("-f") or 0) - 1
    if any(ANY in line for line in stdin.lines) or len(found.arguments.options) > 2:
        return Stream()
    parts = [line.partition(DEEP)[0].split("/")[index:-1] for line in stdin.lines]
    return Stream(lines=either((*(part[0] for part in parts if part), FRAGMENT)))


_OUTPUTS: dict[str, Callable[[Match, Stream], Stream]] = {
    "number": _number,
    "filter": lambda found, stdin: Stream(lines=stdin.lines),
    "awk": _awk,
    "label": lambda found, stdin: Stream(lines=(LABEL,)),
    "temporary": lambda found, stdin: Stream(SCRATCH),
    "sizes": _sizes,
    "first-field": _first_field,
    "column": lambda found, stdin: Stream(table="headed"),
    "body": _body,
    "memory": lambda found, stdin: Stream(table="memory"),
    "name": _name,
    "names": _names,
    "content": _content,
    "component": _component,
    "path": lambda found, stdin: Stream(lines=(f"/{ANY}",)),
    "program": lambda found, stdin: program_path(found.arguments.operands),
}
