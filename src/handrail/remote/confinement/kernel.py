"""Python does not wrap these system calls."""

import ctypes
import os

libc = ctypes.CDLL(None, use_errno=True)
NEW_MOUNTS, NEW_USER = 1 << 17, 1 << 28
READ_ONLY, NO_SUID, NO_DEVICES, NO_EXEC, REMOUNT = 1, 2, 4, 8, 32
BIND, RECURSIVE, PRIVATE = 1 << 12, 1 << 14, 1 << 18


def call(function: str, *arguments: object) -> int:
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in arguments]
    result = int(getattr(libc, function)(*words))
    if result < 0:
        raise OSError(ctypes.get_errno(), function + ": " + os.strerror(ctypes.get_errno()))
    return result


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, os.fsencode(options))


def unshare(namespaces: int) -> None:
    """Nothing that is mounted afterwards reaches the host."""
    call("unshare", NEW_MOUNTS | namespaces)
    mount("none", "/", flags=RECURSIVE | PRIVATE)


def mounts() -> "list[tuple[str, str, list[str]]]":
    """This lists the target, type and options of each visible mount, parents first."""
    found = {}
    with open("/proc/self/mounts", "rb") as table:
        for line in table:
            _, escaped, kind, options = line.split(b" ")[:4]
            target = os.fsdecode(escaped.decode("unicode_escape").encode("latin-1"))
            found[target] = (target, kind.decode(), os.fsdecode(options).split(","))
    return sorted(found.values())


def remount_read_only(target: str, options: "list[str]") -> None:
    """In a user namespace, the kernel insists that the other restrictions stay."""
    flags = {"nosuid": NO_SUID, "nodev": NO_DEVICES, "noexec": NO_EXEC}
    mount("none", target, flags=REMOUNT | BIND | READ_ONLY | sum(flags.get(name, 0) for name in options))
