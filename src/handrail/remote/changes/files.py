"""A node describes one path: all that undo must restore, and enough to tell whether it has changed."""

import contextlib
import grp
import hashlib
import os
import pwd
import stat
from functools import lru_cache
from typing import IO, Any, Dict, Iterator, Optional

Node = Dict[str, Any]
Entry = Dict[str, Any]  # a path, and its node "before" and "after" a change; None stands for nothing there

MOST_FILES = 10000  # that a rehearsal reports
FILE_BYTES, CHANGE_BYTES = 16 << 20, 256 << 20  # what is read of one file, and of all
TEXT_BYTES, ALL_TEXT_BYTES = 1 << 20, 4 << 20  # what is sent back for a diff
KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "link"}
O_PATH = 0o10000000  # some builds of Python 3.6 lack the name
METADATA = ("kind", "mode", "uid", "gid", "link", "attributes")


class Reader:
    """A reader adds a file's digest and text to its node, for as long as its budget lasts."""

    def __init__(self) -> None:
        self.bytes_left, self.text_left = CHANGE_BYTES, ALL_TEXT_BYTES

    def read(self, path: str) -> Optional[Node]:
        node = node_at(path)
        if node and is_file(node) and node["size"] <= min(FILE_BYTES, self.bytes_left):
            with contextlib.suppress(OSError):
                return self.add_content(node, content_of(path, node["size"]))
        return node

    def add_content(self, node: Node, content: bytes) -> Node:
        self.bytes_left -= len(content)
        node = dict(node, digest=hashlib.sha256(content).hexdigest())
        if len(content) <= min(TEXT_BYTES, self.text_left) and b"\0" not in content:
            self.text_left -= len(content)
            node["text"] = content.decode(errors="backslashreplace")
        return node


def content_of(path: str, size: int) -> bytes:
    with open_file(path) as file:
        return file.read(size) or b""


def open_file(path: str) -> IO[bytes]:
    with open_directory(os.path.dirname(path)) as folder:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        return open(os.open(os.path.basename(path), flags, dir_fd=folder), "rb")


@contextlib.contextmanager
def open_directory(path: str) -> Iterator[int]:
    """This goes down one name at a time, and follows no link: a user may have just planted one."""
    folder = os.open("/", O_PATH)
    try:
        for name in filter(None, path.split("/")):
            above, folder = folder, os.open(name, O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(above)
        yield folder
    finally:
        os.close(folder)


def node_at(path: str) -> Optional[Node]:
    """Nothing is beneath a link, since that would be another path's file."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return node_of(path, status) if os.path.realpath(os.path.dirname(path)) == os.path.dirname(path) else None


def node_of(path: str, status: os.stat_result) -> Node:
    kind = KINDS.get(stat.S_IFMT(status.st_mode), "special")
    attributes = {}
    try:
        for name in os.listxattr(path, follow_symlinks=False):
            if not name.startswith("trusted.overlay."):
                attributes[name] = os.getxattr(path, name, follow_symlinks=False).hex()
    except OSError:
        pass
    node = {
        "kind": kind,
        "mode": stat.S_IMODE(status.st_mode),
        "uid": status.st_uid,
        "gid": status.st_gid,
        "owner": name_of(pwd.getpwuid, status.st_uid),
        "group": name_of(grp.getgrgid, status.st_gid),
        "size": status.st_size if kind == "file" else 0,
        "link": os.readlink(path) if kind == "link" else "",
        "attributes": attributes,
        "names": status.st_nlink if kind == "file" else 1,
        "inode": f"{status.st_dev}:{status.st_ino}",
        "modified": status.st_mtime_ns,
        "changed": status.st_ctime_ns,
    }
    if kind == "special":
        node["device"] = [stat.S_IFMT(status.st_mode), status.st_rdev]
    return node


@lru_cache(maxsize=None)
def name_of(lookup: Any, number: int) -> str:
    try:
        return str(lookup(number)[0])
    except KeyError:
        return str(number)


def is_file(node: Optional[Node]) -> bool:
    return node is not None and node["kind"] == "file"


def is_directory(node: Optional[Node]) -> bool:
    return node is not None and node["kind"] == "directory"


def same_content(one: Node, other: Node) -> bool:
    """A file that is too large to read is known by its size and time."""
    if not (is_file(one) and is_file(other)):
        return bool(one["kind"] == other["kind"])
    keys = ("digest",) if "digest" in one and "digest" in other else ("size", "modified")
    return all(one[key] == other[key] for key in keys)


def same(one: Optional[Node], other: Optional[Node]) -> bool:
    if not (one and other):
        return not (one or other)
    return all(one[key] == other[key] for key in METADATA) and same_content(one, other)


def without_text(node: Optional[Node]) -> Optional[Node]:
    return node and {key: value for key, value in node.items() if key != "text"}


def fingerprint(node: Optional[Node], with_content: bool = True) -> str:
    if not node:
        return "absent"
    described = [sorted(node[key].items()) if key == "attributes" else node[key] for key in METADATA]
    if with_content and is_file(node):
        described += [node["size"], node["modified"], node["changed"]]
    return hashlib.sha256(ascii(described).encode()).hexdigest()[:16]


def is_log(path: str) -> bool:
    return path.startswith("/var/log/") or path.endswith((".log", "_log", ".out"))


def open_for_writing() -> "set[str]":
    """This looks through every process, which is slow on a large host."""
    paths = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            for entry in os.scandir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    if entry.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        paths.add(os.readlink(entry.path))
    return paths


def lineage(path: str) -> "list[str]":
    """This lists a path and each directory above it, nearest first."""
    paths = [path]
    while os.path.dirname(paths[-1]) != paths[-1]:
        paths.append(os.path.dirname(paths[-1]))
    return paths
