"""Runs a script that nobody has approved in a throw-away copy of the host, and reports what it did to files."""

import json
import os
import shutil
import stat
from typing import Any, Iterator

from handrail.remote.changes.files import MOST_FILES, Entry, Reader, same
from handrail.remote.changes.plan import plan
from handrail.remote.confinement.isolation import BASE, enter, isolate
from handrail.remote.confinement.kernel import mounts
from handrail.remote.confinement.overlays import overlay_host
from handrail.remote.confinement.process_tree import become_rest_of_command_line, start, wait


def main(
    seconds: int,
    size: str,
    denied: "list[str]",
    skipped: "list[str]",
    **places: Any,
) -> None:
    programs = [os.path.realpath(path) for path in map(shutil.which, skipped) if path]
    writable = {target for target, _, options in mounts() if "rw" in options}
    isolate()
    root, uppers, missing = overlay_host(BASE, size)
    child = start()
    if not child:
        enter(root, BASE + "/stderr", programs, denied)
        become_rest_of_command_line()
    code = wait(child, seconds)

    old, new = Reader(), Reader()
    entries: "list[Entry]" = []
    # Edits, then creations, then deletions, so that a purge cannot use up the limits before an edit is seen.
    for path, upper in sorted(differences(uppers), key=lambda d: (not d[1], not os.path.lexists(d[0]))):
        before, after = old.read(path), new.read(upper) if upper else None
        if path in uppers and before and after:  # the root of a layer was never given the mount's attributes
            after["attributes"] = before["attributes"]
        if not same(before, after):
            entries.append({"path": path, "before": before, "after": after})
            if len(entries) >= MOST_FILES:
                break
    with open(BASE + "/stderr", "rb") as errors:
        errors.seek(max(0, os.fstat(errors.fileno()).st_size - 2000))
        said = errors.read().decode(errors="replace")
    disk = os.statvfs(BASE)
    report = {
        "entries": entries,
        "code": code,
        "error": said,
        "missing": sorted(writable & set(missing)),
    }
    report["full"] = disk.f_bavail * 20 < disk.f_blocks or not disk.f_favail or "No space left" in said
    print(json.dumps({**report, **plan([entry["path"] for entry in entries], **places)}))


def differences(uppers: "dict[str, str]") -> "Iterator[tuple[str, str]]":
    """Each path that may differ, with its place in an upper layer, or nothing if it was deleted."""
    pending = [(target, upper, False) for target, upper in sorted(uppers.items(), reverse=True)]
    while pending:
        path, upper, hides_lower = pending.pop()
        status = os.lstat(upper) if upper and os.path.lexists(upper) else None
        if not status or (stat.S_ISCHR(status.st_mode) and not status.st_rdev):  # a whiteout
            upper = ""
        yield path, upper
        is_directory = bool(upper and status and stat.S_ISDIR(status.st_mode))
        hides_lower = hides_lower or not is_directory or "trusted.overlay.opaque" in os.listxattr(upper)
        names = set(os.listdir(upper)) if is_directory else set()
        if hides_lower and os.path.isdir(path) and os.path.realpath(path) == path:
            names.update(os.listdir(path))
        for name in sorted(names, reverse=True):
            if os.path.join(path, name) not in uppers:
                pending.append(
                    (os.path.join(path, name), os.path.join(upper, name) if is_directory else "", hides_lower)
                )
