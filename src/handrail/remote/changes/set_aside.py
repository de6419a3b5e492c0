"""Whatever undo removes or replaces is kept, at any size, under the path that it had. Nothing here expires."""

import contextlib
import os
import re
import shutil
import stat
from functools import lru_cache
from itertools import chain, count, takewhile
from typing import Callable, Iterator, List, Sequence, Tuple

from handrail.remote.changes.files import (
    FILE_BYTES,
    Entry,
    Reader,
    is_directory,
    lineage,
    open_directory,
    same_content,
)
from handrail.remote.changes.stores import (
    Job,
    free_bytes,
    is_nearly_full,
    is_private,
    make_private,
    own_stores,
)
from handrail.remote.confinement.kernel import mounts

ASIDE = re.compile(r"/(set-aside/|\.handrail-aside-)c-[0-9a-f]{8}(/|$)")
Way = Tuple[Callable[[str, str], None], str]  # how a file is kept, and in which place


def places_aside(job: Job, path: str) -> List[str]:
    """These are a folder in the store on disk, one on the path's own file system, and one in the job's store."""
    store, name = os.path.split(job.folder)
    home, fallback = (f"{real_path(each)}/set-aside/{name}" for each in (own_stores()[0], store))
    mount = next(filter(mount_points().__contains__, lineage(path)[1:]))
    return [home, os.path.join(mount, f".handrail-aside-{name}"), fallback]


real_path = lru_cache(maxsize=None)(os.path.realpath)


@lru_cache(maxsize=None)
def mount_points() -> "set[str]":
    return {"/", *(target for target, _, _ in mounts())}


def keep_aside(job: Job, path: str, name: str) -> str:
    """This gives `path`, which is `name` in the working directory, a second name or a copy, and returns that.

    A file on another file system is copied if it is small, to leave that one clean, or if that one needs the room.
    """
    size, (home, nearby, fallback) = os.lstat(name).st_size, places_aside(job, path)
    if size <= FILE_BYTES or (is_nearly_full(".") and free_bytes(home) > 2 * size):
        ways = [(link_name, home), (copy_whole, home), (link_name, nearby), (copy_whole, fallback)]
        return first_way(ways, path, name)
    return hold_aside(job, path, name)


def hold_aside(job: Job, path: str, name: str) -> str:
    """This keeps the very file wherever that can be done, since a program may have it open. A directory is moved."""
    home, nearby, fallback = places_aside(job, path)
    if stat.S_ISDIR(os.lstat(name).st_mode):
        return first_way([(os.rename, home), (os.rename, nearby)], path, name)
    ways = [(link_name, home), (link_name, nearby), (copy_whole, home), (copy_whole, fallback)]
    return first_way(ways, path, name)


def copy_aside(job: Job, path: str, name: str) -> str:
    home, _, fallback = places_aside(job, path)
    return first_way([(copy_whole, home), (copy_whole, fallback)], path, name)


def first_way(ways: Sequence[Way], path: str, name: str) -> str:
    failure = OSError()
    for way, place in ways:
        try:
            make_private(place)
            with open_directory(
                place
            ) as pinned:  # whoever owns the mount point could put another in its place
                inside = f"/proc/self/fd/{pinned}"
                if not is_private(inside + "/"):
                    raise PermissionError(f"{place} belongs to another user")
                return place + keep_in(inside, way, path, name)
        except OSError as error:
            failure = error
            if is_private(place):
                tidy_aside(place + path)
    raise failure


def keep_in(place: str, way: Callable[[str, str], None], path: str, name: str) -> str:
    """An interrupted undo may have given the file a name there already."""
    for taken in takewhile(os.path.lexists, numbered(place + path)):
        if way is link_name and os.path.samestat(os.lstat(taken), os.lstat(name)):
            return taken[len(place) :]
    kept = next(each for each in numbered(place + path) if not os.path.lexists(each))
    os.makedirs(os.path.dirname(kept), exist_ok=True)
    way(name, kept)
    return kept[len(place) :]


def numbered(path: str) -> Iterator[str]:
    return chain([path], (f"{path}.~{number}~" for number in count(1)))


def link_name(name: str, other: str) -> None:
    os.link(name, other, follow_symlinks=False)


def copy_whole(name: str, copy: str) -> None:
    """The copy is whole and on the disk, or it is not there."""
    draft = os.path.join(os.path.dirname(copy), ".handrail-copy")
    with contextlib.suppress(FileNotFoundError):
        os.unlink(draft)
    try:
        status = os.lstat(name)
        if stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(name), draft)
        else:
            original = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            with open(original, "rb") as source, open(draft, "wb") as file:
                shutil.copyfileobj(source, file, 1 << 20)
                file.flush()
                os.fsync(file.fileno())
        with contextlib.suppress(PermissionError):
            os.lchown(draft, status.st_uid, status.st_gid)
        shutil.copystat(name, draft, follow_symlinks=False)
        os.rename(draft, copy)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)


def tidy_aside(gone: str) -> None:
    """This removes the folders that held nothing but `gone`."""
    for folder in takewhile(ASIDE.search, lineage(gone)[1:]):
        with contextlib.suppress(OSError), open_directory(os.path.dirname(folder)) as parent:
            os.rmdir(os.path.basename(folder), dir_fd=parent)


def find_moved(job: Job, entry: Entry) -> str:
    """This finds the file that the change moved away from an entry's path. An undo may have set it aside since."""
    source, before = entry.get("source"), entry["before"]
    if not source:
        return ""
    places = filter(is_private, places_aside(job, source))
    aside = (path for place in places for path in takewhile(os.path.lexists, numbered(place + source)))
    for path in chain(aside, [source]):
        node = Reader().read(path)
        if (
            node
            and same_content(before, node)
            and (not is_directory(node) or node["modified"] == before["modified"])
        ):
            return str(path)
    return ""
