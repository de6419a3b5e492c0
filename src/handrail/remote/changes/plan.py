"""Before anyone is asked: which files a change concerns, and which of them could be saved, where."""

import contextlib
import os
import time

from handrail.remote.changes.files import (
    CHANGE_BYTES,
    FILE_BYTES,
    Look,
    fingerprint,
    is_live,
    is_log,
    metadata,
)

# Not under /var/lib/handrail, which on a shared server belongs to its unprivileged account.
DISK_STORE, MEMORY_STORE = "/var/lib/handrail-undo", "/run/handrail-undo"
SPARE_BYTES, SPARE_INODES = 32 << 20, 1000  # never take a file system's last room
BYTES_PER_ENTRY = 1000
RECENT = 600  # seconds
NOT_FILES = ("/proc/", "/sys/", "/dev/")


def plan(touched: "list[str]", written: "list[str]", named: "list[str]", exact: bool = False) -> Look:
    """`written` are the paths that the script's commands say they write, `named` any of their words."""
    paths = list(touched)
    for path in written:
        within = os.path.join(
            os.path.realpath(os.path.dirname(path.rstrip("/"))), os.path.basename(path.rstrip("/"))
        )
        paths += [real for real in (within, os.path.realpath(path)) if not real.startswith(NOT_FILES)]
    found = looks(paths)
    folders = list({os.path.dirname(path): None for path in found})[:20]
    sources = looks(
        [os.path.realpath(os.path.join(folder, word)) for word in named for folder in ["/", *folders]]
    )

    saved, too_large, room = [], [], CHANGE_BYTES
    for path, state in found.items():
        if state and (
            state["kind"] == "special" or state["size"] > min(FILE_BYTES, room) or unreadable(path, state)
        ):
            too_large.append(path)
        else:
            saved.append(path)
            room -= state["size"] if state else 0
    read = {
        path: state
        for path, state in sources.items()
        if state and state["kind"] == "file" and path not in found and not path.startswith(NOT_FILES)
    }
    live = set() if exact else {path for path, state in {**found, **read}.items() if grows(path, state)}
    return {
        "touched": {path: fingerprint(state, path not in live) for path, state in found.items()},
        "sources": {path: fingerprint(state, path not in live) for path, state in read.items()},
        "live": sorted(live),
        "folders": [path for path in paths[len(touched) :] if os.path.isdir(path)],
        "saved": saved,
        "unsaved": too_large,
        "store": roomy_store(CHANGE_BYTES - room + BYTES_PER_ENTRY * len(found), len(saved)) if saved else "",
    }


def grows(path: str, state: "Look | None") -> bool:
    """Looking through all processes is slow, so that is done only for a file that was written lately."""
    if not state or state["kind"] != "file":
        return False
    return is_live(path) if state["modified"] / 1e9 > time.time() - RECENT else is_log(path)


def looks(paths: "list[str]") -> "dict[str, Look | None]":
    found = {}
    for path in paths:
        with contextlib.suppress(OSError):  # what this login cannot reach, it cannot change
            found[path] = metadata(path)
    return found


def unreadable(path: str, state: Look) -> bool:
    return state["kind"] == "file" and not os.access(path, os.R_OK)


def stores() -> "list[str]":
    return [os.path.expanduser("~/.local/state/handrail/undo")] if os.getuid() else [DISK_STORE, MEMORY_STORE]


def roomy_store(size: int, count: int) -> str:
    for store in stores():
        existing = store
        while not os.path.exists(existing):
            existing = os.path.dirname(existing)
        disk = os.statvfs(existing)
        enough_inodes = not disk.f_files or disk.f_favail > count + SPARE_INODES
        if (
            os.access(existing, os.W_OK)
            and enough_inodes
            and disk.f_bavail * disk.f_frsize > 2 * size + SPARE_BYTES
        ):
            return store
    return ""
