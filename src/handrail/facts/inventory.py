"""These facts cover what lies in a few directories: names, owners, modes and times. They never read content."""

import shlex
from collections.abc import Iterable

from handrail.facts.edits import any_of
from handrail.facts.fact import Fact, timed
from handrail.facts.permissions import Node
from handrail.facts.tagged import records
from handrail.hosts import Output

_LIBRARIES = (".git", "node_modules", "__pycache__", "site-packages", "vendor", "venv", ".venv")
_ROW = r"node\t%y%Y\t%m\t%U\t%G\t%u\t%g\t%s\t%T@\t%C@\t%p\0"
MOST = 500  # entries of each root, and as many again below its second level
DANGLING = "dangling"  # the kind of a link that leads nowhere


def inventory(roots: Iterable[str]) -> Fact[list[Node]]:
    """This reads a sample, four levels deep. The upper two come first, so one crowded directory hides little."""
    script = f"""for root in {shlex.join(roots)}; do
        [ -e "$root" ] || [ -L "$root" ] || continue
        for depth in 2 4; do
            {timed(1)} find -H "$root" -xdev -maxdepth $depth {any_of("-name", _LIBRARIES)} -prune \\
                -o -printf '{_ROW}' 2>/dev/null | head -zn {MOST}
            [ -d "$root" ] || break
        done
    done; :"""
    return Fact("the files in its directories", script, _parse, requires=("find",), reveals=())


def _parse(output: Output) -> list[Node]:
    nodes = {}
    for row in records(output)["node"]:
        kinds, mode, uid, gid, owner, group, size, modified, changed, path = row.split("\t", 9)
        kind = DANGLING if kinds in ("lN", "lL") else kinds[0]
        figures = int(size), float(modified), float(changed)
        nodes[path] = Node(path, kind, int(mode, 8), int(uid), int(gid), owner, group, *figures)
    return list(nodes.values())
