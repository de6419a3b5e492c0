"""This carries out a reversal. Each file is put back in one step, and no link that a user planted is followed.

If it is interrupted, a new reversal takes up what is left.
"""

import contextlib
import errno
import hashlib
import os
import shutil
import stat
from typing import IO, Callable, Dict, Iterator, List

from handrail.remote.changes.files import (
    O_PATH,
    Entry,
    Node,
    is_directory,
    is_file,
    open_directory,
    open_file,
    same_content,
)
from handrail.remote.changes.reversal import UNFINISHED, Reversal, is_other_tree
from handrail.remote.changes.set_aside import (
    ASIDE,
    copy_aside,
    find_moved,
    hold_aside,
    keep_aside,
    mount_points,
    tidy_aside,
)
from handrail.remote.changes.snapshot import saved_content


class Restorer:
    def __init__(self, reversal: Reversal) -> None:
        self.job, self.reversal = reversal.job, reversal
        self.aside: Dict[str, str] = {}  # where each path that was removed or replaced is kept
        self._failures: Dict[str, str] = {}
        self._restored = dict(reversal.restored)
        self._rewritten: "set[str]" = set()  # inodes

    @property
    def errors(self) -> List[str]:
        return [f"{path}: {why}" for path, why in self._failures.items()]

    def run(self) -> None:
        """One path's failure does not stop the others."""
        steps = sorted(self.reversal.steps, key=lambda step: step["path"].split("/"))
        self._each(steps[::-1], self._clear)
        self._each(sorted((step for step in steps if step["before"]), key=precedence), self._make)
        # Last, since a directory's own mode may forbid filling it.
        self._each([step for step in steps[::-1] if is_directory(step["before"])], self._set_metadata)
        os.chdir("/")
        if not self._failures:
            self.job.discard(UNFINISHED)
        self.aside = {path: kept for path, kept in self.aside.items() if os.path.lexists(kept)}

    def _each(self, steps: List[Entry], action: Callable[[Entry, str], None]) -> None:
        for step in steps:
            if step["path"] not in self._failures and (step["now"] or action != self._clear):
                try:
                    action(step, enter_parent(step["path"]))
                except OSError as error:
                    self._failures[step["path"]] = str(error.strerror or error)

    def _clear(self, step: Entry, name: str) -> None:
        """This takes away what has to go or is of the wrong kind, and takes hold of what belongs at another path."""
        path, before, now = step["path"], step["before"], step["now"]
        stays = before and is_directory(before) == is_directory(now) and not is_other_tree(step, now)
        is_tree = step.get("opaque") and is_directory(now)
        if (is_tree and not stays) or (path in self.reversal.sources and not step.get("metadata_alone")):
            self.aside[path] = hold_aside(self.job, path, name)
        if stays:
            return
        if not is_directory(now):
            self._keep(path, name)
            os.unlink(name)
        elif not is_tree:
            os.rmdir(name)
        step["now"] = None

    def _keep(self, path: str, name: str) -> None:
        """Content that has another name needs no keeping, and a device or a pipe has none."""
        status = os.lstat(name)
        has_content = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        if has_content and status.st_nlink == 1 and path not in self.aside:
            self.aside[path] = keep_aside(self.job, path, name)

    def _make(self, step: Entry, name: str) -> None:
        before, now = step["before"], step["now"]
        if is_directory(before):
            if not now:
                self._make_directory(step, name)
            return
        if not (is_file(before) and is_file(now)) or step.get("parted"):
            self._replace(step, name)
        elif same_content(before, now) or now["inode"] in self._rewritten:
            self._set_metadata(step, name)
        elif must_stay_in_place(step):
            self._rewrite(step, name)
        else:
            self._replace(step, name)
        if is_file(before) and "inode" in before and not step.get("metadata_alone"):
            self._restored.setdefault(before["inode"], step["path"])

    def _make_directory(self, step: Entry, name: str) -> None:
        if step.get("opaque"):
            move_back(find_moved(self.job, step), name)
            return
        with self._created_as(name) as draft:
            os.mkdir(draft, 0o700)
            self._note_unfinished(draft)
            set_metadata_at(draft, dict(step["before"], mode=step["before"]["mode"] | 0o700))

    def _replace(self, step: Entry, name: str) -> None:
        """A file gets its other name's inode, or else its own, or else a copy."""
        before, moved = step["before"], find_moved(self.job, step)
        sibling = self._restored.get(before.get("inode", ""), "") if before["names"] > 1 else ""
        is_held = bool(ASIDE.search(moved))  # if not, the file stays where it is too
        if is_held and not sibling and self._moved_back(step, moved, name):
            return
        with self._created_as(name) as draft:
            if before["kind"] == "link":
                os.symlink(before["link"], draft)
            elif before["kind"] == "special":
                os.mknod(draft, before["device"][0] | 0o600, before["device"][1])
            elif not (sibling and link_to(sibling, draft, before)):
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                    self._write_content(step, sibling or moved, file)
            elif is_held:
                discard(moved)
            set_metadata_at(draft, before)
            if step["now"]:
                self._keep(step["path"], name)
        if is_held:
            discard(moved)

    def _moved_back(self, step: Entry, moved: str, name: str) -> bool:
        """This is false if the file is on another file system."""
        if os.lstat(moved).st_dev != os.lstat(".").st_dev:
            return False
        self._set_metadata(step, enter_parent(moved))
        enter_parent(step["path"])
        if step["now"]:
            self._keep(step["path"], name)
        try:
            move_back(moved, name)
        except OSError as error:
            if error.errno != errno.EXDEV:  # as between two mounts of one file system
                raise
            return False
        return True

    def _rewrite(self, step: Entry, name: str) -> None:
        """Room is claimed first, since this alone takes more than one step."""
        self.aside[step["path"]] = copy_aside(self.job, step["path"], name)
        self._note_unfinished(name)
        with open(os.open(name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "wb") as file:
            claim_room(file.fileno(), step["before"]["size"])
            self._write_content(step, find_moved(self.job, step), file)
        set_metadata_at(name, step["before"])
        self._rewritten.add(step["now"]["inode"])

    def _write_content(self, step: Entry, original: str, file: IO[bytes]) -> None:
        before = step["before"]
        if "offset" in step:
            content = saved_content(self.job, step)
            if hashlib.sha256(content).hexdigest() != before["digest"]:
                raise OSError("its saved copy is damaged")
            file.write(content)
        elif before["size"]:
            if not original and not (step["now"] and same_content(before, step["now"])):
                raise OSError("the file that holds its content is gone")
            with open_file(original or step["path"]) as source:
                shutil.copyfileobj(source, file, 1 << 20)
        file.truncate()
        if step["now"] or original:  # it takes the place of other content, or its source is to go
            os.fsync(file.fileno())
        os.utime(file.fileno(), ns=(before["modified"], before["modified"]))

    def _set_metadata(self, step: Entry, name: str) -> None:
        self._note_unfinished(name)
        set_metadata_at(name, step["before"])

    def _note_unfinished(self, name: str) -> None:
        """A later undo must not take a half restored file for somebody's work. A full store does not stop this one."""
        with contextlib.suppress(OSError), open(self.job.path(UNFINISHED), "a") as notes:
            notes.write(f"{os.lstat(name).st_ino}\n")

    @contextlib.contextmanager
    def _created_as(self, name: str) -> Iterator[str]:
        """This yields a name for a draft, which then takes the place of `name` in one step."""
        remove_draft(self.reversal.draft)
        try:
            yield self.reversal.draft
            os.rename(self.reversal.draft, name)
        finally:
            remove_draft(self.reversal.draft)


def precedence(step: Entry) -> int:
    """Directories come first. The name that still has a file comes before those that are linked to it."""
    before, now = step["before"], step["now"]
    if is_directory(before):
        return 0
    if now and before.get("inode") == now["inode"]:
        return 1
    return 2 if "source" in step else 3


def must_stay_in_place(step: Entry) -> bool:
    """A rename would part a file from its other names, and cannot replace a mounted file or, without root, just any."""
    before, now = step["before"], step["now"]
    shared = now["names"] > 1 and before["names"] > 1 and before.get("inode", now["inode"]) == now["inode"]
    ours = (
        before["uid"] == os.geteuid()
        and before["gid"] in (os.getegid(), *os.getgroups())
        and os.access(".", os.W_OK)
    )
    return shared or step["path"] in mount_points() or not (ours or os.geteuid() == 0)


def claim_room(file: int, size: int) -> None:
    """A claim that fails may have made the file longer."""
    present = os.fstat(file).st_size
    try:
        if size:
            os.posix_fallocate(file, 0, size)
    except OSError:
        os.ftruncate(file, present)
        raise


def link_to(original: str, name: str, node: Node) -> bool:
    """This gives a file another name, if it is on the same file system and has the node's owner and size."""
    try:
        with open_directory(os.path.dirname(original)) as folder:
            os.link(os.path.basename(original), name, src_dir_fd=folder, follow_symlinks=False)
    except OSError:
        return False
    linked = os.lstat(name)
    if (linked.st_size, linked.st_uid) == (node["size"], node["uid"]):
        return True
    os.unlink(name)
    return False


def move_back(moved: str, name: str) -> None:
    with open_directory(os.path.dirname(moved)) as folder:
        os.rename(os.path.basename(moved), name, src_dir_fd=folder)
    discard(moved)  # a rename does nothing if both names are one file's


def discard(moved: str) -> None:
    with contextlib.suppress(FileNotFoundError), open_directory(os.path.dirname(moved)) as folder:
        os.unlink(os.path.basename(moved), dir_fd=folder)
    tidy_aside(moved)


def remove_draft(draft: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        (os.rmdir if stat.S_ISDIR(os.lstat(draft).st_mode) else os.unlink)(draft)


def enter_parent(path: str) -> str:
    """This enters the path's directory, and returns its last name."""
    with open_directory(os.path.dirname(path)) as folder:
        os.fchdir(folder)
    return os.path.basename(path) or "."


def set_metadata_at(name: str, node: Node) -> None:
    """The owner comes first, since chown clears set-id bits and capabilities."""
    status = os.lstat(name)
    if (status.st_uid, status.st_gid) != (node["uid"], node["gid"]):
        os.lchown(name, node["uid"], node["gid"])
    try:
        present = set(os.listxattr(name, follow_symlinks=False))
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        present = set()
    for key in present - set(node["attributes"]) - {"security.selinux"}:
        os.removexattr(name, key, follow_symlinks=False)
    for key, value in node["attributes"].items():
        os.setxattr(name, key, bytes.fromhex(value), follow_symlinks=False)
    if node["kind"] != "link":
        pinned = os.open(name, O_PATH | os.O_NOFOLLOW)  # chmod has no form that never follows a link
        try:
            if not stat.S_ISLNK(os.fstat(pinned).st_mode):
                os.chmod(f"/proc/self/fd/{pinned}", node["mode"])
        finally:
            os.close(pinned)
