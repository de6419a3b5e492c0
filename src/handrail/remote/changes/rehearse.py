"""Runs a script that nobody has approved in a throw-away copy of the host, and reports what it did to files."""

import json
import os
import shutil
import stat
import sys
from typing import Any, Iterator, Sequence

from handrail.remote.changes.config_tests import ConfigTest, Gaps, Tester, checks_for
from handrail.remote.changes.files import MOST_FILES, Entry, Reader, same
from handrail.remote.changes.plan import plan
from handrail.remote.confinement.isolation import BASE, PRINTED, SCRATCH, cover, mount_devices, run_isolated
from handrail.remote.confinement.kernel import unshare
from handrail.remote.confinement.overlays import keep_immutable, overlay_host, unmount, was_used, watch_use


def main(
    seconds: int,
    test_seconds: int,
    size: str,
    denied: "list[str]",
    skipped: "list[str]",
    handled: "list[str]",
    tests: "Sequence[ConfigTest]" = (),
    units: "Sequence[str]" = (),
    **places: Any,
) -> None:
    """`skipped` are the programs that have stand-ins, and `handled` the words of the commands on files."""
    names = {os.path.basename(program) for program in skipped}

    def copy_host(base: str) -> "tuple[str, dict[str, str], list[str]]":
        # The real `mount` may make a file system writable, which its stand-in cannot.
        copy = overlay_host(base, size, keep_read_only="mount" not in names)
        mount_devices(copy[0])
        return copy

    unshare(0)
    root, uppers, missing = copy_host(BASE)
    os.mkdir(BASE + "/untouched")
    if "chattr" not in names:
        keep_immutable(root, handled)
    covers = cover(root, programs_to_cover(skipped, handled))
    for target in missing:
        watch_use(root + target)
    code = run_isolated(root, sys.argv[1:], seconds, denied)
    used = [target for target in missing if was_used(root + target) and not is_within(target, "/run/host")]

    entries = changed_files(uppers)
    touched = [entry["path"] for entry in entries]
    with open(PRINTED, "rb") as errors:
        errors.seek(max(0, os.fstat(errors.fileno()).st_size - 2000))
        said = errors.read().decode(errors="replace")
    disk = os.statvfs(BASE)
    report = {"entries": entries, "code": code, "error": said, "missing": used}
    report["full"] = disk.f_bavail * 20 < disk.f_blocks or not disk.f_favail or "No space left" in said

    # The tests come last, so that what they write is not taken for the script's work.
    for place in covers:
        unmount(place)
    gaps = Gaps(names, bool(code), missing, root + SCRATCH + "/bin")
    tester = Tester(root, lambda: copy_host(BASE + "/untouched")[0], gaps, denied, test_seconds)
    report["tests"] = tester.report(checks_for(tests, touched, units, root))
    print(json.dumps({**report, **plan(touched, **places)}))


def programs_to_cover(skipped: "list[str]", handled: "list[str]") -> "list[str]":
    """A program that the script copies or edits must stay itself. Only the shell stands in for that one."""
    paths = {os.path.realpath(word) for word in handled if word.startswith("/")}
    programs = set()
    for name in skipped:
        program = os.path.realpath(shutil.which(name) or "/")
        if name.startswith("/"):
            is_handled = any(is_within(program, path) for path in paths)
            is_handled |= os.path.basename(name) in map(os.path.basename, handled)
        else:
            is_handled = program in paths
        if not is_handled:
            programs.add(program)
    return sorted(programs)


def is_within(path: str, tree: str) -> bool:
    return (path + "/").startswith(tree + "/")


def changed_files(uppers: "dict[str, str]") -> "list[Entry]":
    old, new = Reader(), Reader()
    entries: "list[Entry]" = []
    # Edits, then creations, then deletions, so that a purge cannot use up the limits before an edit is seen.
    for path, upper in sorted(differences(uppers), key=lambda d: (not d[1], not os.path.lexists(d[0]))):
        before, after = old.read(path), new.read(upper) if upper else None
        if path in uppers and not before:  # the host removed the mount meanwhile, as when a user logs out
            continue
        if path in uppers and before and after:  # the root of a layer was never given the mount's attributes
            after["attributes"] = before["attributes"]
        if not same(before, after):
            entries.append({"path": path, "before": before, "after": after})
            if len(entries) >= MOST_FILES:
                break
    return entries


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
