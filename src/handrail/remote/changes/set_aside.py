"""Whatever undo removes or replaces is kept, at any size, under the path that it had. Nothing here expires."""

import contextlib
import glob
import os
import shutil
import stat
from functools import lru_cache
from itertools import chain, count
from typing import Callable, List, Tuple

from handrail.remote.changes.files import FILE_BYTES, Entry, lineage, node_at
from handrail.remote.changes.stores import Job, make_private, own_stores


def places_aside(job: Job, path: str) -> List[str]:
    """These are a folder in the store on disk, one on the path's own file system, and one in the job's store."""
    store, name = os.path.split(job.folder)
    home, fallback = (f"{real_path(each)}/set-aside/{name}" for each in (own_stores()[0], store))
    return [home, os.path.join(mount_point(os.path.dirname(path)), f".handrail-aside-{name}"), fallback]


real_path = lru_cache(maxsize=None)(os.path.realpath)


@lru_cache(maxsize=None)
def mount_point(directory: str) -> str:
    return next(filter(os.path.ismount, lineage(directory)))


def keep_aside(job: Job, path: str, name: str, as_copy: bool = False) -> str:
    """This gives `path`, which is `name` in the working directory, a second name or a copy, and returns that.

    A directory is moved instead. A small file on another file system is copied, to leave that one clean.
    """
    status, (home, nearby, fallback) = os.lstat(name), places_aside(job, path)
    ways: List[Tuple[Callable[[str, str], None], str]]
    if stat.S_ISDIR(status.st_mode):
        ways = [(os.rename, home), (os.rename, nearby)]
    elif as_copy:
        ways = [(copy_whole, home), (copy_whole, fallback)]
    elif status.st_size > FILE_BYTES:
        ways = [(link_name, home), (link_name, nearby), (copy_whole, home)]
    else:
        ways = [(link_name, home), (copy_whole, home), (link_name, nearby), (copy_whole, fallback)]
    failure = OSError()
    for way, place in ways:
        candidates = (f"{place}{path}.~{number}~" if number else place + path for number in count())
        kept = next(each for each in candidates if not os.path.lexists(each))
        try:
            make_private(place)
            os.makedirs(os.path.dirname(kept), exist_ok=True)
            way(name, kept)
            return kept
        except OSError as error:
            failure = error
            tidy_aside(kept)
    raise failure


def link_name(name: str, other: str) -> None:
    os.link(name, other, follow_symlinks=False)


def copy_whole(name: str, copy: str) -> None:
    """The copy is whole and on the disk, or it is not there."""
    try:
        shutil.copy2(name, copy, follow_symlinks=False)
        status = os.lstat(name)
        with contextlib.suppress(PermissionError):
            os.lchown(copy, status.st_uid, status.st_gid)
        if not os.path.islink(copy):
            with open(copy, "rb") as file:
                os.fsync(file.fileno())
    except OSError:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(copy)
        raise


def tidy_aside(gone: str) -> None:
    """This removes the folders that held nothing but `gone`."""
    with contextlib.suppress(OSError):
        for folder in lineage(gone)[1:]:
            if "/set-aside/" not in folder and "/.handrail-aside-" not in folder:
                return
            os.rmdir(folder)


def find_moved(job: Job, entry: Entry) -> str:
    """This finds the file that the change moved away from an entry's path. An undo may have set it aside since."""
    source, before = entry.get("source") or entry.get("twin"), entry["before"]
    if not source:
        return ""
    aside = [place + source for place in places_aside(job, source)]
    numbered = (each for path in aside for each in glob.iglob(glob.escape(path) + ".~*~"))
    for path in chain([source], aside, numbered):
        node = node_at(path)
        if node and all(node[key] == before[key] for key in ("kind", "size", "modified")):
            return str(path)
    return ""
