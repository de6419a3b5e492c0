"""Before anyone is asked, the host says which of the files that a change may touch it could save, and where."""

import contextlib
import glob
import os
import time
from collections import Counter
from typing import Any, Dict, List, Sequence

from handrail.remote.changes.files import (
    CHANGE_BYTES,
    FILE_BYTES,
    Node,
    fingerprint,
    is_directory,
    is_file,
    is_log,
    lineage,
    node_at,
    node_of,
    open_for_writing,
)
from handrail.remote.changes.stores import choose_store
from handrail.remote.changes.watch import (
    CONFIGURATION,
    MOST_WATCHED,
    Watch,
    covers,
    fixed_part,
    links_within,
    resolve_watch,
    walk_pattern,
)

RECENT = 600  # seconds
MOST_NAMED = 1000  # paths in each list of a plan


class Inventory:
    """An inventory is what a change's watch covers now. The general places come first, to be saved first."""

    def __init__(self, general: Watch, named: Watch) -> None:
        self.watch = [*general, *named]
        self.nodes: Dict[str, Node] = {}
        self.found: List[Any] = []  # for each glob its paths, or None if they are too many
        self.named: "set[str]" = set()
        self.unwatched: List[str] = []  # the trees that are too large
        for number, (pattern, deep) in enumerate(self.watch):
            room = MOST_WATCHED if len(self.nodes) < 3 * MOST_WATCHED else 1
            found = walk_pattern(pattern, deep, room)
            self.found.append(None if found is None else list(found))
            if found is None:
                self.unwatched.append(fixed_part(pattern))
                found = {fixed_part(pattern): os.lstat(fixed_part(pattern))}
            for path, status in found.items():
                try:
                    self.nodes[path] = self.nodes.get(path) or node_of(path, status)
                except OSError:  # it has just gone
                    continue
                if number >= len(general):
                    self.named.add(path)
        trees = [
            path
            for (_, deep), paths in zip(named, self.found[len(general) :])
            if deep
            for path in paths or ()
        ]
        self.busy = busy_trees({path for path in trees if is_directory(self.nodes.get(path))})

    @property
    def size(self) -> int:
        return min(
            CHANGE_BYTES, sum(node["size"] for node in self.nodes.values() if node["size"] <= FILE_BYTES)
        )

    def to_save(self, room: int) -> List[str]:
        """This picks the files whose content fits: settings before data, and small before large."""
        files = [path for path, node in self.nodes.items() if is_file(node) and node["size"] <= FILE_BYTES]
        if os.geteuid():
            files = [path for path in files if os.access(path, os.R_OK)]
        if self.size >= room:
            files.sort(key=lambda path: (not path.startswith(CONFIGURATION), self.nodes[path]["size"]))
        chosen = []
        for path in files:
            if self.nodes[path]["size"] <= room:
                room -= self.nodes[path]["size"]
                chosen.append(path)
        return chosen

    def named_bytes(self) -> Dict[int, int]:
        """This adds up, for each device, the named files that are small enough to save."""
        sizes: Dict[int, int] = Counter()
        for node in map(self.nodes.__getitem__, self.named):
            if node["size"] <= FILE_BYTES:
                sizes[int(node["inode"].partition(":")[0])] += node["size"]
        return sizes

    def unsaved(self, saved: List[str]) -> List[str]:
        """This lists the files that the script names and whose content is not among those saved."""
        return sorted(path for path in self.named - set(saved) if self.nodes[path]["size"])


def busy_trees(directories: "set[str]") -> List[str]:
    """A directory is busy if it holds a running program's data, such as a database. Logs do not count."""
    written = [path for path in open_for_writing() if not is_log(path)] if directories else []
    return sorted(
        {os.path.dirname(path) for path in written if directories.intersection(lineage(path))} - {""}
    )


def named_watch(trees: List[str], nodes: List[str], foreseen: List[str], filled: Sequence[str] = ()) -> Watch:
    """A script that fills a tree, as `cp -r` and `tar x` do, may write through the links in it."""
    trees = [*trees, *map(glob.escape, links_within(filled))]
    in_trees = covers(resolve_watch(trees, ()))
    return resolve_watch(trees, [*nodes, *(glob.escape(path) for path in foreseen if not in_trees(path))])


def plan(
    foreseen: List[str], trees: List[str], nodes: List[str], words: List[str], filled: Sequence[str] = ()
) -> Dict[str, Any]:
    """`foreseen` are the paths that a rehearsal touched, and `words` those of the script that may name a file."""
    inventory = Inventory(resolve_watch(CONFIGURATION, ()), named_watch(trees, nodes, foreseen, filled))
    store, room = choose_store(inventory.size, inventory.named_bytes())
    named = {path: inventory.nodes[path] for path in sorted(inventory.named)}
    names = Counter(node["inode"] for node in inventory.nodes.values())
    return {
        "store": store,
        "unsaved": inventory.unsaved(inventory.to_save(room))[:MOST_NAMED],
        "unwatched": inventory.unwatched,
        "busy": inventory.busy[:MOST_NAMED],
        "linked": [path for path, node in named.items() if node["names"] > names[node["inode"]]][:MOST_NAMED],
        **fingerprints(foreseen, words, inventory),
    }


def fingerprints(foreseen: List[str], words: List[str], inventory: Inventory) -> Dict[str, Any]:
    """A preview holds only while the files that it shows, and those that the script reads, stay as they are."""
    folders = ["/", *list(dict.fromkeys(map(os.path.dirname, foreseen)))[:20]]
    found, shown = {}, set(foreseen)
    for path in [
        *foreseen,
        *(os.path.realpath(os.path.join(folder, word)) for word in words for folder in folders),
    ]:
        with contextlib.suppress(OSError):  # what this login cannot reach, it cannot change
            node = node_at(path)
            if path in shown or (is_file(node) and not path.startswith(("/proc/", "/sys/", "/dev/"))):
                found[path] = node
    files = {path: node for path, node in found.items() if node and is_file(node)}
    recent = {path for path, node in files.items() if node["modified"] / 1e9 > time.time() - RECENT}
    named = {path for path in inventory.named if is_file(inventory.nodes[path])}
    written, busy = open_for_writing() if recent or named else set(), set(inventory.busy)
    live = set(filter(is_log, files)) | (recent & written)
    changing = live | {path for path in files if busy.intersection(lineage(path))}
    expected = {path: fingerprint(node, path not in changing) for path, node in found.items()}
    return {"expected": expected, "live": sorted(live | (named & written))}


def no_longer_as(expected: Dict[str, str]) -> List[str]:
    now = {path: node_at(path) for path in expected}
    return [
        path
        for path, node in now.items()
        if expected[path] not in (fingerprint(node), fingerprint(node, False))
    ]
