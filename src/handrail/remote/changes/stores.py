"""A host keeps each change in a folder of its own, in one of a few private stores."""

import contextlib
import fcntl
import json
import os
import shutil
import stat
import time
from typing import Any, Dict, Iterator, List, Tuple

from handrail.remote.changes.files import CHANGE_BYTES, lineage

# Not under /var/lib/handrail, which on a shared server belongs to its unprivileged account.
ROOT_STORES = ("/var/lib/handrail-undo", "/run/handrail-undo")
KEPT_DAYS = 30
FREED_BYTES = 1 << 20  # deleting more than this from a nearly full disk is taken for a repair
OWN_BYTES, OWN_INODES = 4 << 20, 100  # what a change needs for its records


class Job:
    """A job is the folder of one change. Whoever holds its lock is in charge of the change."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.lock = -1

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def has(self, name: str) -> bool:
        return os.path.exists(self.path(name))

    def read(self, name: str) -> Any:
        try:
            with open(self.path(name)) as file:
                return json.load(file)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, value: Any, durable: bool = True) -> None:
        draft = self.path(f"{name}.{os.getpid()}")
        with open(draft, "w") as file:
            file.write(json.dumps(value))
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, self.path(name))

    def discard(self, *names: str) -> None:
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self.path(name))

    def take_lock(self) -> bool:
        self.lock = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release_lock()
        return self.lock >= 0

    def release_lock(self) -> None:
        """A forked child goes on holding it."""
        os.close(self.lock)
        self.lock = -1

    def is_supervised(self) -> bool:
        if self.take_lock():
            self.release_lock()
            return False
        return True


def own_stores() -> List[str]:
    """The first is on a disk. The others are in memory, for when that disk is full."""
    first = [os.path.expanduser("~/.local/state/handrail/undo")] if os.geteuid() else list(ROOT_STORES)
    return [*first, f"/dev/shm/handrail-undo-{os.geteuid()}"]


def nearest_existing(path: str) -> str:
    return next(filter(os.path.exists, lineage(path)))


def free_bytes(path: str) -> int:
    disk = os.statvfs(nearest_existing(path))
    return disk.f_bavail * disk.f_frsize


def is_nearly_full(path: str) -> bool:
    disk = os.statvfs(nearest_existing(path))
    return disk.f_bavail * 10 < disk.f_blocks


def room_in(store: str) -> int:
    """Saving takes at most a tenth of a disk's free space, so that a repair which frees space still does."""
    existing = nearest_existing(store)
    disk = os.statvfs(existing)
    planted = os.path.lexists(store) and os.lstat(store).st_uid != os.geteuid()
    if planted or not os.access(existing, os.W_OK) or (disk.f_files and disk.f_favail < OWN_INODES):
        return -1
    share = 10 if store == own_stores()[0] else 2
    return min(CHANGE_BYTES, disk.f_bavail * disk.f_frsize // share - OWN_BYTES)


def choose_store(size: int, named: Dict[int, int]) -> Tuple[str, int]:
    """This returns the first store with room for `size` bytes, or else the roomiest, and its room.

    `named` has the bytes that the script names on each device. Their copies would undo a repair that frees it.
    """

    def is_to_be_freed(store: str) -> bool:
        return is_nearly_full(store) and named.get(os.stat(nearest_existing(store)).st_dev, 0) > FREED_BYTES

    rooms = [(store, room_in(store)) for store in own_stores()]
    rooms = [(store, room) for store, room in rooms if room >= 0 and not is_to_be_freed(store)] or rooms
    store, room = max(rooms, key=lambda item: min(item[1], size))
    return (store, room) if room >= 0 else ("", 0)


def make_private(folder: str) -> None:
    """Some stores are in directories where anyone may write."""
    os.makedirs(folder, 0o700, exist_ok=True)
    if os.lstat(folder).st_uid != os.geteuid():
        raise PermissionError(f"{folder} belongs to another user")


def is_private(folder: str) -> bool:
    with contextlib.suppress(OSError):
        status = os.lstat(folder)
        return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077
    return False


def all_jobs() -> Iterator[Tuple[Job, float]]:
    """This yields each change's job, and when it was last written to."""
    for store in own_stores():
        with contextlib.suppress(OSError):
            if os.lstat(store).st_uid == os.geteuid():
                for entry in os.scandir(store):
                    if entry.name.startswith("c-"):
                        yield Job(entry.path), entry.stat().st_mtime


def prune_jobs() -> None:
    """Only copies expire. What an undo has set aside may be an only copy, and is in another folder."""
    for job, written in all_jobs():
        if written < time.time() - KEPT_DAYS * 86400:
            shutil.rmtree(job.folder, ignore_errors=True)
