"""A reversal works out what putting a change's files back would do now, and what stands in its way."""

import os
import stat
from functools import lru_cache
from typing import Dict, List, Optional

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
from handrail.remote.changes.snapshot import read_manifest
from handrail.remote.changes.stores import Job
from handrail.remote.changes.watch import CONFIGURATION, names_in
from handrail.remote.running.tools import text_or_nothing

UNFINISHED = "unfinished"  # a job's list of the inodes that an undo has begun to alter in place


class Reversal:
    def __init__(self, job: Job, entries: List[Entry]) -> None:
        self.job = job
        self.draft = f".handrail-{os.path.basename(job.folder)}"  # a file's name until it is whole
        self.steps: List[Entry] = []  # each has "now" too, and "before" is what its path is to become
        self.conflicts: List[str] = []  # changed since, so that undo would overwrite later work
        self.lost: List[str] = []  # their content was not saved
        self.in_use: List[str] = []  # another program writes them
        self.kept: List[str] = []  # new, and they may hold what is lost, or others' files
        self.sources = {entry["source"] for entry in entries if "source" in entry}
        self.restored: Dict[str, str] = {}  # for a former inode with several names, one that is as it was
        self._surviving: "set[str]" = set()  # such inodes, if their content is still to be had
        self._now = lru_cache(maxsize=None)(Reader().read)
        self._written = open_for_writing() if entries else set()
        self._unfinished = set(text_or_nothing(job.path(UNFINISHED)).split())
        if any(has_several_names(entry) for entry in entries):
            self._survey_hard_links((read_manifest(job) or {}).get("entries", entries))
        for entry in entries:
            self._consider(entry)
        self._keep_what_may_hold_the_lost()
        self._keep_occupied_directories()
        restored = {step["path"] for step in self.steps if is_directory(step["before"])}
        needed = {os.path.dirname(step["path"]) for step in self.steps if step["before"]} - restored
        self.conflicts += sorted(folder for folder in needed if not is_directory(node_at(folder)))

    def _survey_hard_links(self, entries: List[Entry]) -> None:
        """This takes all of the change's entries, since a name that needs no undo may be the one to link to."""
        linked = [entry for entry in entries if has_several_names(entry)]
        for entry in linked:
            if "twin" in entry and same(entry["before"], self._now(entry["twin"])):
                self.restored[entry["before"]["inode"]] = entry["twin"]
        for entry in linked:
            before, now = entry["before"], self._now(entry["path"])
            if same(before, now) and not self._is_stand_in(entry, now):
                if now and (before["inode"] == now["inode"] or before["inode"] not in self.restored):
                    self.restored[before["inode"]] = entry["path"]
            elif "offset" not in entry and (
                (now and same_content(before, now)) or find_moved(self.job, entry)
            ):
                self._surviving.add(before["inode"])
        self._surviving.update(self.restored)

    def _consider(self, entry: Entry) -> None:
        path, before = entry["path"], entry["before"]
        now = self._now(path)
        after = entry.get("after", now)  # format 1 lacks it if the change's end was never seen
        parted = self._is_parted(entry, now)
        if same(before, now) and not (parted or is_other_tree(entry, now)):
            return
        replaces = not (before and now and same_content(before, now)) or is_other_tree(entry, now)
        written = path in self._written or (is_log(path) and now is not None and not same(now, after))
        unfinished = now is not None and now["inode"].partition(":")[2] in self._unfinished
        if replaces and (entry.get("in_use") or written) and path not in self.sources:
            self.in_use.append(path)
            self._restore_metadata_alone(entry, now, unfinished)
        elif replaces and is_edited_since(before, now, after) and not unfinished:
            self._restore_metadata_alone(entry, now, unfinished)
        elif replaces and not self._has_content(entry):
            self.lost.append(path)
            self._restore_metadata_alone(entry, now, unfinished)
        elif now and not unfinished and not is_between(before, now, after):
            self.conflicts.append(path)
        else:
            self.steps.append(dict(entry, now=now, parted=parted))

    def _is_stand_in(self, entry: Entry, now: Optional[Node]) -> bool:
        """The change put another file at this path, and it matters which file is there, even if they are alike."""
        before, after = entry["before"], entry.get("after")
        if not (now and is_file(before) and is_file(after) and "inode" in before and after):
            return False
        matters = "source" in entry or before["names"] > 1 or now["names"] > 1
        is_other = entry["path"] in self.sources or (matters and before["inode"] != after["inode"])
        return bool(is_other and now["inode"] == after["inode"])

    def _is_parted(self, entry: Entry, now: Optional[Node]) -> bool:
        """This is true if the path must be given another inode, and not only what its own held."""
        if self._is_stand_in(entry, now):
            return True
        sibling = self.restored.get(entry["before"]["inode"]) if has_several_names(entry) else None
        return bool(now and sibling and (self._now(sibling) or now)["inode"] != now["inode"])

    def _has_content(self, entry: Entry) -> bool:
        before = entry["before"]
        if not (before and (before["size"] or entry.get("opaque"))) or "offset" in entry:
            return True
        return before.get("inode") in self._surviving or bool(find_moved(self.job, entry))

    def _restore_metadata_alone(self, entry: Entry, now: Optional[Node], unfinished: bool) -> None:
        """What has changed again since is left, and content that is another's gets no privileges."""
        before, after = entry["before"], entry.get("after") or now
        if not (now and after and is_file(now) and is_file(before)):
            return
        if now["names"] > 1 and before.get("inode", now["inode"]) != now["inode"]:
            return  # its other names are another file's
        wanted = dict(now, **{key: before[key] for key in METADATA if unfinished or now[key] == after[key]})
        if same(wanted, now):
            return
        if is_privileged(wanted) and not same_content(now, after):
            self.conflicts.append(entry["path"])
        else:
            self.steps.append({"path": entry["path"], "before": wanted, "now": now, "metadata_alone": True})

    def _keep_what_may_hold_the_lost(self) -> None:
        """A file that is gone for good may live on in a new archive. New settings are never that.

        One that stands in the way of what comes back is set aside, as usual.
        """
        files = {step["path"] for step in self.steps if step["before"] and not is_directory(step["before"])}
        for step in self.steps if self.lost else ():
            path, now = step["path"], step["now"]
            is_new = not step["before"] and now["size"] and path not in self.sources
            if is_new and not (path.startswith(CONFIGURATION) or files.intersection(lineage(path))):
                self.kept.append(path)
        self._drop(self.kept)

    def _keep_occupied_directories(self) -> None:
        """A directory cannot go while it holds anything that stays."""
        going = {
            step["path"]: step for step in self.steps if step["now"] and not is_directory(step["before"])
        }
        emptied = {above for source in self.sources for above in lineage(source)}
        holds_the_lost = {above for path in self.kept for above in lineage(path)}
        for path in sorted(going, reverse=True):
            step = going[path]
            if not is_directory(step["now"]) or step.get("opaque"):
                continue
            staying = {f"{path}/{name}" for name in names_in(path)}.difference(going)
            if staying:
                del going[path]
                # Half of a moved tree is of no use at either place.
                splits = path in emptied and not staying <= holds_the_lost
                (self.conflicts if step["before"] or splits else self.kept).append(path)
        self._drop(self.kept)

    def _drop(self, paths: List[str]) -> None:
        dropped = set(paths)
        self.steps = [step for step in self.steps if step["path"] not in dropped]


def has_several_names(entry: Entry) -> bool:
    """Format 1 does not say which names were one file's."""
    return is_file(entry["before"]) and entry["before"]["names"] > 1 and "inode" in entry["before"]


def is_edited_since(before: Optional[Node], now: Optional[Node], after: Optional[Node]) -> bool:
    """The change left this file's content alone, so what differs in it now is later work."""
    return bool(before and after and is_file(before) and is_file(now) and same_content(before, after))


def is_privileged(node: Node) -> bool:
    return bool(node["mode"] & (stat.S_ISUID | stat.S_ISGID)) or "security.capability" in node["attributes"]


def is_other_tree(entry: Entry, now: Optional[Node]) -> bool:
    """A tree that was too large to watch is known only by its directory's inode."""
    before = entry["before"]
    return bool(entry.get("opaque") and before and now and before["inode"] != now["inode"])


def is_between(before: Optional[Node], now: Node, after: Optional[Node]) -> bool:
    """Each aspect is as the change left it or, after an interrupted undo, as the change found it."""
    known = [node for node in (before, after) if node]
    as_known = all(any(node[key] == now[key] for node in known) for key in METADATA)
    return as_known and any(same_content(node, now) for node in known)
