"""These facts cover what takes up a file system's space and inodes, and the limits that are set on them."""

import re
import shlex
from dataclasses import dataclass

from handrail.facts.fact import Fact
from handrail.hosts import Output

# Sums on the host, so that only directories with a fiftieth of the whole travel. Hard links share their blocks.
_SUM = r"""
$1 == "end" { ended = $2; next }
{
    path = $0; sub(/^[^\/]*/, "", path); dir = path
    if ($3 != "d") sub(/\/[^\/]*$/, "", dir)
    used = $3 == "d" ? $1 : $1 / $2
    blocks[dir] += used; inodes[dir]++; all += used; files++
    if ($3 == "f" && used > big[5] + 0) {
        for (i = 5; i > 1 && used > big[i - 1] + 0; i--) { big[i] = big[i - 1]; name[i] = name[i - 1] }
        big[i] = used; name[i] = path
    }
}
END {
    for (dir in inodes)
        for (up = dir; up != ""; sub(/\/[^\/]*$/, "", up)) { b[up] += blocks[dir]; n[up] += inodes[dir] }
    printf "%.0f %.0f %s\n", all, files, ended
    for (dir in n) if (b[dir] * 50 > all || n[dir] * 50 > files) printf "d %.0f %.0f %s\n", b[dir], n[dir], dir
    for (i = 1; i <= 5; i++) if (name[i] != "") printf "f %.0f 1 %s\n", big[i], name[i]
}
"""


@dataclass(frozen=True)
class Share:
    path: str
    bytes: int
    inodes: int


@dataclass(frozen=True)
class Usage:
    total: Share
    directories: list[Share]  # each with all that is below it
    files: list[Share]  # the largest
    shortfall: str  # why the count is partial, if it is


@dataclass(frozen=True)
class Quota:
    kind: str  # user, group or project
    name: str
    resource: str  # KB or inodes
    used: int
    limit: int


def usage(directory: str, seconds: float) -> Fact[Usage]:
    """This stays on one file system, and gives what it has counted when time is up."""
    walk = f"find {shlex.quote(directory)} -xdev -ignore_readdir_race -printf '%b %n %y %p\\0'"
    script = f"{{ timeout {seconds} {walk} 2>/dev/null; printf '\\0end %s\\0' $?; }}"
    script += f" | tr '\\n\\0' '?\\n' | grep -a . | awk '{_SUM}'"

    def parse(output: Output) -> Usage:
        head, *lines = output.text.split("\n")[:-1]
        blocks, inodes, code = map(int, head.split())
        shares: dict[str, list[Share]] = {"d": [], "f": []}
        for kind, used, number, path in (line.split(" ", 3) for line in lines):
            if path.startswith(directory):
                shares[kind].append(Share(path, int(used) * 512, int(number)))
        shortfall = {0: "", 124: f"the count stopped after {seconds} s"}.get(code, "part of it is unreadable")
        return Usage(Share(directory, blocks * 512, inodes), shares["d"], shares["f"], shortfall)

    return Fact(f"what fills {directory}", script, parse, requires=("find", "awk"), reveals=())


def xfs_inode_share(mount_point: str) -> Fact[int]:
    """This reads imaxpct, the percentage of the file system that inodes may take."""
    return Fact(
        f"imaxpct of {mount_point}",
        f"xfs_info {shlex.quote(mount_point)}",
        lambda output: int(re.findall(r"imaxpct=(\d+)", output.text)[0]),
        requires=("xfs_info",),
        reveals=(),
    )


def quotas(mount_point: str, fstype: str) -> Fact[list[Quota]]:
    """This reads every limit that is set, and needs root."""
    program = "xfs_quota" if fstype == "xfs" else "repquota"
    report = 'xfs_quota -x -c "report -N -bi -$flag"' if fstype == "xfs" else "repquota -p -$flag"
    kinds = f"user:u group:g project:{'p' if fstype == 'xfs' else 'P'}"
    script = f"""for kind in {kinds}; do
        flag=${{kind#*:}}; echo "=${{kind%:*}}"; {report} {shlex.quote(mount_point)}
    done; :"""
    return Fact(f"quotas on {mount_point}", script, _parse_quotas, requires=(program,), reveals=())


def _parse_quotas(output: Output) -> list[Quota]:
    found, kind = [], ""
    for line in re.sub(r"\[[^]]*\]| [-+]{2} ", " ", output.text).splitlines():
        name, *figures = line.split() or [""]
        if name.startswith("="):
            kind = name[1:]
        elif len(figures) == 8 and all(map(str.isdecimal, figures)):
            for resource, (used, soft, hard) in (("KB", figures[:3]), ("inodes", figures[4:7])):
                if limit := int(soft) or int(hard):
                    found.append(Quota(kind, name, resource, int(used), limit))
    return found
