"""The watched files are saved just before a change, and compared just after it.

A job's `content` holds the saved files end to end. Its `manifest.json` lists each path that changed, with the
`offset` of its saved content, or the `source` that it was moved to.
"""

import contextlib
import ctypes
import os
from collections import defaultdict
from itertools import islice
from typing import Any, Callable, Dict, List, Optional, Tuple

from handrail.remote.changes.files import (
    Entry,
    Node,
    Reader,
    content_of,
    is_directory,
    is_file,
    lineage,
    node_of,
    same,
    same_content,
)
from handrail.remote.changes.plan import Inventory
from handrail.remote.changes.stores import Job
from handrail.remote.changes.watch import MOST_WATCHED, fixed_part, walk_pattern

MANIFEST_FORMAT = 2
CLOCK_TICK = 2 * 10**9  # within this many nanoseconds, a file can change and keep its times
PUNCH_HOLE = 3


def take_snapshot(job: Job, inventory: Inventory, paths: List[str]) -> Dict[str, Any]:
    offsets = {}
    with open(job.path("content"), "wb") as content:
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                saved = content_of(path, inventory.nodes[path]["size"])
                if len(saved) == inventory.nodes[path]["size"]:
                    offsets[path] = content.tell()
                    content.write(saved)
        content.flush()
        os.fsync(content.fileno())
        taken = os.fstat(content.fileno()).st_mtime_ns
    keys = ("watch", "nodes", "found", "busy", "unwatched")
    return {**{key: getattr(inventory, key) for key in keys}, "offsets": offsets, "taken": taken}


def compare(job: Job, snapshot: Dict[str, Any]) -> Dict[str, Any]:
    """This returns the entries that differ from the snapshot, and the trees that were too large to compare."""
    before: "set[str]" = set()
    after, unwatched, nodes = {}, set(snapshot["unwatched"]), snapshot["nodes"]

    def is_new(directory: str) -> bool:
        return not is_directory(nodes.get(directory))

    for (pattern, deep), paths in zip(snapshot["watch"], snapshot["found"]):
        found = None if paths is None else walk_pattern(pattern, deep, MOST_WATCHED + len(paths), is_new)
        if found is None:
            top = fixed_part(pattern)
            unwatched.add(top)
            paths, found = [top], {top: os.lstat(top)} if os.path.lexists(top) else {}
        before.update(path for path in paths if path in nodes)
        after.update(found)

    def untouched(path: str) -> bool:
        node, status = nodes.get(path), after.get(path)
        if not (node and status) or node["inode"] != f"{status.st_dev}:{status.st_ino}":
            return False
        return bool(node["changed"] == status.st_ctime_ns < snapshot["taken"] - CLOCK_TICK)

    entries, twins = [], {}
    old, new = Reader(), Reader()
    # Edits come first, so that a flood of new or deleted files cannot use up the readers' text.
    for path in sorted({*before, *after}, key=lambda path: (path not in after, path not in nodes, path)):
        if not untouched(path):
            entry = entry_for(job, snapshot, path, after.get(path), old, new)
            if path in unwatched and is_replaced(entry):
                entries.append(dict(entry, opaque=True))
            elif not same(entry["before"], entry["after"]) or is_other_file(entry):
                entries.append(entry)
            elif is_file(entry["before"]) and entry["before"]["names"] > 1:
                twins[entry["before"]["inode"]] = path
    trace_moves(entries, twins)
    moved_whole = {entry["path"] for entry in entries if entry.get("opaque")}
    return {"entries": entries, "unwatched": sorted(unwatched - moved_whole)}


def entry_for(
    job: Job, snapshot: Dict[str, Any], path: str, status: Optional[os.stat_result], old: Reader, new: Reader
) -> Entry:
    entry = {"path": path, "before": snapshot["nodes"].get(path), "after": None}
    if path in snapshot["offsets"]:
        entry["offset"] = snapshot["offsets"][path]
        entry["before"] = old.add_content(entry["before"], saved_content(job, entry))
    if status:
        with contextlib.suppress(OSError):  # it has just gone
            entry["after"] = new.read(path) or node_of(path, status)
    return entry


def is_replaced(entry: Entry) -> bool:
    return not (entry["before"] and entry["after"]) or entry["before"]["inode"] != entry["after"]["inode"]


def may_be_replaced(entry: Entry) -> bool:
    """A new file often gets the inode that the one before it has just freed."""
    before, after = entry["before"], entry["after"]
    return is_replaced(entry) or (before["names"] == after["names"] == 1 and not same_content(before, after))


def is_other_file(entry: Entry) -> bool:
    """Even a file that is alike is not the same, if it has other hard links or if its content could not be compared."""
    before, after = entry["before"], entry["after"]
    if not (is_file(before) and is_replaced(entry)):
        return False
    return bool(before["names"] > 1 or after["names"] > 1 or "digest" not in before)


def trace_moves(entries: List[Entry], twins: Dict[str, str]) -> None:
    """This notes where each file that left its path is now: under another of its names, or moved.

    `mv` keeps a file's size and time. It keeps its inode too, or on another file system usually its name.
    """

    def clues(path: str, node: Node) -> List[Tuple[Any, ...]]:
        return [
            (node["size"], node["modified"], clue) for clue in (node["inode"], os.path.basename(path), "")
        ]

    arrived: Dict[Tuple[Any, ...], Dict[str, Entry]] = defaultdict(dict)
    left = []
    for entry in filter(may_be_replaced, entries):
        for clue in clues(entry["path"], entry["after"]) if entry["after"] else ():
            arrived[clue][entry["path"]] = entry
        if is_file(entry["before"]) and entry["before"]["inode"] in twins:
            entry["twin"] = twins[entry["before"]["inode"]]
        elif is_file(entry["before"]) or (entry["before"] and entry.get("opaque")):
            left.append(entry)
    for rank in range(3):
        for entry in left:
            if "source" in entry or (rank and "offset" in entry):  # a saved copy is surer than a guess
                continue
            alike = arrived[clues(entry["path"], entry["before"])[rank]]
            other = next(iter(alike.values()), None)
            if not other or (
                rank and len({each["after"]["inode"] for each in islice(alike.values(), 100)}) > 1
            ):
                continue
            if same_content(entry["before"], other["after"]) and entry.get("opaque") == other.get("opaque"):
                entry["source"] = other["path"]
                for clue in clues(other["path"], other["after"]):
                    del arrived[clue][other["path"]]


def mark_others_work(entries: List[Entry], busy: List[str], is_own: Callable[[str], bool]) -> None:
    """What comes and goes among a running program's data is that program's, unless the script names it."""
    gone = {entry["path"] for entry in entries if is_replaced(entry)}
    standing = set(busy) - gone
    for entry in entries:
        if standing.intersection(lineage(entry["path"])[1:]) and not is_own(entry["path"]):
            entry["in_use"] = True


def saved_content(job: Job, entry: Entry) -> bytes:
    """Format 1 kept each content in a file of its own, and none for an empty file."""
    size = entry["before"]["size"]
    if not size:
        return b""
    with open(job.path(entry.get("copy", "content")), "rb") as file:
        file.seek(entry["offset"])
        return file.read(size)


def read_manifest(job: Job) -> Optional[Dict[str, Any]]:
    manifest: Optional[Dict[str, Any]] = job.read("manifest.json")
    if manifest and manifest["format"] > MANIFEST_FORMAT:
        raise SystemExit("These files were saved by a newer handrail.")
    if manifest and manifest["format"] == 1:
        for number, entry in enumerate(manifest["entries"]):
            if entry["saved"] and is_file(entry["before"]):
                entry.update(copy=str(number), offset=0)
        manifest.update(alterations=[], unwatched=[])
    return manifest


def free_unchanged_content(job: Job, entries: List[Entry]) -> None:
    """Holes take no space to make, and leave every offset as it is."""
    kept = sorted((entry["offset"], entry["before"]["size"]) for entry in entries if "offset" in entry)
    fallocate = ctypes.CDLL(None).fallocate64
    with open(job.path("content"), "r+b") as content:
        end = 0
        for offset, size in kept:
            fallocate(content.fileno(), PUNCH_HOLE, ctypes.c_int64(end), ctypes.c_int64(offset - end))
            end = offset + size
        content.truncate(end)


def outline(alterations: List[Dict[str, Any]]) -> List[Dict[str, str]]:
    """The server is told what was altered. Whole rulesets and the like stay on the host."""
    return [{key: each.get(key, "") for key in ("kind", "subject", "action")} for each in alterations]
