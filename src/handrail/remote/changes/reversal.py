"""A reversal works out what putting a change's files back would do now, and what stands in its way."""

import os
from typing import List, Optional

from handrail.remote.changes.files import (
    METADATA,
    Entry,
    Node,
    Reader,
    is_directory,
    is_file,
    is_log,
    lineage,
    node_at,
    open_for_writing,
    same,
    same_content,
)
from handrail.remote.changes.set_aside import find_moved
from handrail.remote.changes.stores import Job
from handrail.remote.changes.watch import CONFIGURATION, names_in


class Reversal:
    def __init__(self, job: Job, entries: List[Entry]) -> None:
        self.job = job
        self.steps: List[Entry] = []  # each has "now" too, and "before" is what its path is to become
        self.conflicts: List[str] = []  # changed since, so that undo would overwrite later work
        self.lost: List[str] = []  # their content was not saved
        self.in_use: List[str] = []  # another program writes them
        self.kept: List[str] = []  # new, and they may hold what is lost, or others' files
        self.sources = {entry["source"] for entry in entries if "source" in entry}
        self._reader, self._written = Reader(), open_for_writing() if entries else set()
        self._rewriting = job.read("rewriting")  # an interrupted undo may have left this file half written
        for entry in entries:
            self._consider(entry)
        self._keep_what_may_hold_the_lost()
        self._keep_occupied_directories()
        restored = {step["path"] for step in self.steps if is_directory(step["before"])}
        needed = {os.path.dirname(step["path"]) for step in self.steps if step["before"]} - restored
        self.conflicts += sorted(folder for folder in needed if not is_directory(node_at(folder)))

    def _consider(self, entry: Entry) -> None:
        path, before = entry["path"], entry["before"]
        now = self._reader.read(path)
        after = entry.get("after", now)  # format 1 lacks it if the change's end was never seen
        if same(before, now) and not (is_parted(entry, now) or is_other_tree(entry, now)):
            return
        replaces = not (before and now and same_content(before, now)) or is_other_tree(entry, now)
        written = path in self._written or (is_log(path) and now is not None and not same(now, after))
        if replaces and (entry.get("in_use") or written) and path not in self.sources:
            self.in_use.append(path)
            self._restore_metadata_alone(entry, now)
        elif (
            replaces and is_file(now) and before and after and is_file(before) and same_content(before, after)
        ):
            self._restore_metadata_alone(
                entry, now
            )  # the content is later work, and the change left it alone
        elif replaces and not self._has_content(entry):
            self.lost.append(path)
            self._restore_metadata_alone(entry, now)
        elif now and path != self._rewriting and not is_between(before, now, after):
            self.conflicts.append(path)
        else:
            self.steps.append(dict(entry, now=now))

    def _has_content(self, entry: Entry) -> bool:
        before = entry["before"]
        if not (before and (before["size"] or entry.get("opaque"))) or "offset" in entry:
            return True
        return bool(find_moved(self.job, entry))

    def _restore_metadata_alone(self, entry: Entry, now: Optional[Node]) -> None:
        before = entry["before"]
        if now and before and is_file(now) and is_file(before):
            wanted = dict(now, **{key: before[key] for key in METADATA})
            if not same(wanted, now):
                self.steps.append({"path": entry["path"], "before": wanted, "now": now})

    def _keep_what_may_hold_the_lost(self) -> None:
        """A file that is gone for good may live on in a new archive. New settings are never that."""
        for step in self.steps if self.lost else ():
            is_new = not step["before"] and step["now"]["size"] and step["path"] not in self.sources
            if is_new and not step["path"].startswith(CONFIGURATION):
                self.kept.append(step["path"])
        self._drop(self.kept)

    def _keep_occupied_directories(self) -> None:
        """A directory cannot go while it holds anything that stays."""
        going = {
            step["path"]: step for step in self.steps if step["now"] and not is_directory(step["before"])
        }
        emptied = {above for source in self.sources for above in lineage(source)}
        for path in sorted(going, reverse=True):
            step = going[path]
            if not is_directory(step["now"]) or step.get("opaque"):
                continue
            if any(f"{path}/{name}" not in going for name in names_in(path)):
                del going[path]
                # Half of a moved tree is of no use at either place.
                (self.conflicts if step["before"] or path in emptied else self.kept).append(path)
        self._drop(self.kept)

    def _drop(self, paths: List[str]) -> None:
        dropped = set(paths)
        self.steps = [step for step in self.steps if step["path"] not in dropped]


def is_parted(entry: Entry, now: Optional[Node]) -> bool:
    """The change parted this file from its other names, and no undo has joined them yet."""
    before, after = entry["before"], entry.get("after")
    if not (now and before and after and "inode" in before):
        return False
    return bool(before["names"] > now["names"] and before["inode"] != now["inode"] == after["inode"])


def is_other_tree(entry: Entry, now: Optional[Node]) -> bool:
    """A tree that was too large to watch is known only by its directory's inode."""
    before = entry["before"]
    return bool(entry.get("opaque") and before and now and before["inode"] != now["inode"])


def is_between(before: Optional[Node], now: Node, after: Optional[Node]) -> bool:
    """Each aspect is as the change left it or, after an interrupted undo, as the change found it."""
    known = [node for node in (before, after) if node]
    as_known = all(any(node[key] == now[key] for node in known) for key in METADATA)
    return as_known and any(same_content(node, now) for node in known)
