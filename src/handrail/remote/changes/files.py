"""Looking at files: all that undo must restore, and enough to tell whether one has changed."""

import contextlib
import grp
import hashlib
import os
import pwd
import stat
from functools import lru_cache
from typing import Any, Dict, Optional

Look = Dict[str, Any]

MOST_FILES = 10000
FILE_BYTES, CHANGE_BYTES = 16 << 20, 64 << 20  # what is read of one file, and of all
TEXT_BYTES, ALL_TEXT_BYTES = 1 << 20, 4 << 20  # what is sent back for a diff
KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "link"}
ABSENT = "absent"
METADATA = ("kind", "mode", "uid", "gid", "link", "attributes")


class Reader:
    """Reads content for as long as its budget lasts."""

    def __init__(self) -> None:
        self.bytes_left, self.text_left = CHANGE_BYTES, ALL_TEXT_BYTES

    def look(self, path: str, copy_to: str = "") -> Optional[Look]:
        found = metadata(path)
        if not found or found["kind"] != "file" or found["size"] > min(FILE_BYTES, self.bytes_left):
            return found
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                content = file.read(found["size"])
        except (PermissionError, FileNotFoundError):
            return found
        self.bytes_left -= len(content)
        found["digest"] = hashlib.sha256(content).hexdigest()
        if len(content) <= min(TEXT_BYTES, self.text_left) and b"\0" not in content:
            self.text_left -= len(content)
            found["text"] = content.decode(errors="backslashreplace")
        if copy_to and content:
            with open(copy_to, "wb") as copy:
                copy.write(content)
        return found


def metadata(path: str) -> Optional[Look]:
    """None if nothing is there. Beneath a link nothing is: that would be another file."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if os.path.realpath(os.path.dirname(path)) != os.path.dirname(path):
        return None
    kind = KINDS.get(stat.S_IFMT(status.st_mode), "special")
    attributes = {}
    with contextlib.suppress(OSError):
        for name in os.listxattr(path, follow_symlinks=False):
            if not name.startswith("trusted.overlay."):
                attributes[name] = os.getxattr(path, name, follow_symlinks=False).hex()
    return {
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
        "modified": status.st_mtime_ns,
        "stamp": f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if kind == "file" else "",
    }


@lru_cache(maxsize=None)
def name_of(lookup: Any, number: int) -> str:
    try:
        return str(lookup(number)[0])
    except KeyError:
        return str(number)


def same_content(one: Look, other: Look) -> bool:
    if "digest" in one and "digest" in other:
        return bool(one["digest"] == other["digest"])
    return "file" not in (one["kind"], other["kind"]) or all(
        one[key] == other[key] for key in ("size", "modified")
    )


def same(one: Optional[Look], other: Optional[Look]) -> bool:
    if not (one and other):
        return not (one or other)
    return all(one[key] == other[key] for key in METADATA) and same_content(one, other)


def fingerprint(found: Optional[Look], with_content: bool = True) -> str:
    """Its metadata, then its size and times."""
    if not found:
        return ABSENT
    described = repr([sorted(found[key].items()) if key == "attributes" else found[key] for key in METADATA])
    return f"{hashlib.sha256(ascii(described).encode()).hexdigest()[:12]} {found['stamp'] if with_content else ''}"


def is_log(path: str) -> bool:
    return path.startswith("/var/log/") or path.endswith((".log", "_log", ".out"))


def is_live(path: str) -> bool:
    """A log, or a file that a process holds open to write: its content never stands still."""
    return is_log(path) or path in open_for_writing()


@lru_cache(maxsize=None)
def open_for_writing() -> "set[str]":
    paths = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            for entry in os.scandir(f"/proc/{pid}/fd"):
                if entry.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                    paths.add(os.readlink(entry.path))
    return paths
