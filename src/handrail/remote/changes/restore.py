"""This carries out a reversal. Each file is put back in one step, and no link that a user planted is followed.

If it is interrupted, a new reversal takes up what is left.
"""

import contextlib
import errno
import hashlib
import os
import shutil
import stat
from typing import IO, Dict, Iterator, List

from handrail.remote.changes.files import Entry, Node, is_directory, is_file, same_content
from handrail.remote.changes.reversal import Reversal, is_other_tree, is_parted
from handrail.remote.changes.set_aside import find_moved, keep_aside, tidy_aside
from handrail.remote.changes.snapshot import saved_content

O_PATH = 0o10000000  # some builds of Python 3.6 lack the name


class Restorer:
    def __init__(self, reversal: Reversal) -> None:
        self.job, self.reversal = reversal.job, reversal
        self.aside: Dict[str, str] = {}  # where each path that was removed or replaced is kept
        self.errors: List[str] = []
        self._restored: Dict[str, str] = {}  # the path of each former inode, for its other names

    def run(self) -> None:
        """One path's failure does not stop the others."""
        steps = sorted(self.reversal.steps, key=lambda step: step["path"].split("/"))
        for step in reversed(steps):
            with self._noting_failure(step):
                self._clear(step)
        for step in steps:
            with self._noting_failure(step):
                if step["before"]:
                    self._make(step, enter_parent(step["path"]))
        for step in reversed(steps):  # last, since a directory's own mode may forbid filling it
            with self._noting_failure(step):
                if is_directory(step["before"]):
                    set_metadata_at(enter_parent(step["path"]), step["before"])
        os.chdir("/")
        self.aside = {path: kept for path, kept in self.aside.items() if os.path.lexists(kept)}

    @contextlib.contextmanager
    def _noting_failure(self, step: Entry) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.errors.append(f"{step['path']}: {error.strerror or error}")

    def _clear(self, step: Entry) -> None:
        """This takes away what has to go, what is of the wrong kind, and what belongs at another path."""
        path, before, now = step["path"], step["before"], step["now"]
        stays = before and now and is_directory(before) == is_directory(now) and not is_other_tree(step, now)
        if not now or (stays and path not in self.reversal.sources):
            return
        name = enter_parent(path)
        if step.get("opaque") and is_directory(now):
            self.aside[path] = keep_aside(self.job, path, name)
        elif is_directory(now):
            os.rmdir(name)
        else:
            has_other_name = os.lstat(name).st_nlink > 1 and path not in self.reversal.sources
            if now["kind"] != "special" and not has_other_name:
                self.aside[path] = keep_aside(self.job, path, name)
            os.unlink(name)
        step["now"] = None

    def _make(self, step: Entry, name: str) -> None:
        before, now = step["before"], step["now"]
        if is_directory(before):
            if not now and step.get("opaque"):
                os.rename(find_moved(self.job, step), name)
            elif not now:
                with created_as(name) as draft:
                    os.mkdir(draft, 0o700)
                    set_metadata_at(draft, dict(before, mode=before["mode"] | 0o700))
        elif is_file(before) and now and same_content(before, now) and not is_parted(step, now):
            set_metadata_at(name, before)
        elif is_file(before) and is_file(now) and must_stay_in_place(step):
            self._rewrite(step, name)
        else:
            moved = self._replace(step, name)
            if moved:
                os.unlink(moved)
                tidy_aside(moved)
        if is_file(before) and "inode" in before:
            self._restored[before["inode"]] = step["path"]

    def _replace(self, step: Entry, name: str) -> str:
        """This returns the name that the file has been moved back from, if it has."""
        before, moved = step["before"], find_moved(self.job, step)
        sibling = self._restored.get(before.get("inode", "")) if before["names"] > 1 else None
        with created_as(name) as draft:
            if before["kind"] == "link":
                os.symlink(before["link"], draft)
            elif before["kind"] == "special":
                os.mknod(draft, before["device"][0] | 0o600, before["device"][1])
            elif not link_to(sibling or moved, draft, before):
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                    self._write_content(step, sibling or moved, file)
            set_metadata_at(draft, before)
            if os.path.lexists(name):
                self.aside[step["path"]] = keep_aside(self.job, step["path"], name)
        return moved if "source" in step and moved != step["source"] else ""

    def _rewrite(self, step: Entry, name: str) -> None:
        """Room is claimed first, and the job notes the path, since this alone takes more than one step."""
        self.aside[step["path"]] = keep_aside(self.job, step["path"], name, as_copy=True)
        with open(os.open(name, os.O_WRONLY | os.O_NOFOLLOW), "wb") as file:
            self.job.write("rewriting", step["path"])
            if step["before"]["size"]:
                os.posix_fallocate(file.fileno(), 0, step["before"]["size"])
            self._write_content(step, find_moved(self.job, step), file)
        set_metadata_at(name, step["before"])
        self.job.discard("rewriting")

    def _write_content(self, step: Entry, original: str, file: IO[bytes]) -> None:
        before = step["before"]
        if "offset" in step:
            content = saved_content(self.job, step)
            if hashlib.sha256(content).hexdigest() != before["digest"]:
                raise OSError("its saved copy is damaged")
            file.write(content)
        elif before["size"]:
            with open(os.open(original, os.O_RDONLY | os.O_NOFOLLOW), "rb") as source:
                shutil.copyfileobj(source, file, 1 << 20)
        file.truncate()
        if step["now"] or "offset" not in step:  # it takes the place of other content, or its source is to go
            os.fsync(file.fileno())
        os.utime(file.fileno(), ns=(before["modified"], before["modified"]))


def must_stay_in_place(step: Entry) -> bool:
    """A rename would part a file from its other names, and cannot replace a mounted file or, without root, just any."""
    before, now = step["before"], step["now"]
    shared = now["names"] > 1 and before.get("inode", now["inode"]) == now["inode"]
    ours = (
        before["uid"] == os.geteuid()
        and before["gid"] in (os.getegid(), *os.getgroups())
        and os.access(".", os.W_OK)
    )
    with open("/proc/self/mounts", errors="surrogateescape") as mounts:
        return shared or f" {step['path']} " in mounts.read() or not (ours or os.geteuid() == 0)


def link_to(original: str, name: str, node: Node) -> bool:
    """This gives the very file its name back, if it is on the same file system and still that file."""
    try:
        os.link(original, name, follow_symlinks=False)
    except OSError:
        return False
    linked = os.lstat(name)
    if (linked.st_size, linked.st_mtime_ns) == (node["size"], node["modified"]):
        return True
    os.unlink(name)
    return False


@contextlib.contextmanager
def created_as(name: str) -> Iterator[str]:
    """This yields a name for a draft, which then takes the place of `name` in one step."""
    draft = ".handrail-" + os.urandom(6).hex()
    try:
        yield draft
        os.rename(draft, name)
    finally:
        if os.path.lexists(draft):
            (os.rmdir if os.path.isdir(draft) and not os.path.islink(draft) else os.unlink)(draft)


def enter_parent(path: str) -> str:
    """This enters the path's directory one step at a time, and returns its last name."""
    os.chdir("/")
    *folders, name = path.split("/")[1:]
    for folder in folders:
        step = os.open(folder, O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
        os.fchdir(step)
        os.close(step)
    return name or "."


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
