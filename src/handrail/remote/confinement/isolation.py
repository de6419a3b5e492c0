"""A rehearsal runs as root over a copy of the files, with no network, process, device or bus of the host."""

import ctypes
import os
import sys

from handrail.remote.confinement.kernel import BIND, READ_ONLY, call, mount, remount_read_only, unshare
from handrail.remote.confinement.seccomp import INET, INET6, NETLINK, UNIX, Filter

BASE = "/dev/pts"  # a directory that every host has, to mount over in private
SCRATCH = "/dev/handrail"
DEVICES = ("null", "zero", "full", "random", "urandom")
NEW_UTS, NEW_IPC, NEW_PIDS, NEW_NET = (1 << bit for bit in (26, 27, 29, 30))
DROP_FROM_BOUNDING_SET, CAPABILITY_VERSION = 24, 0x20080522
OVER_FILES = (0, 1, 3, 4, 6, 7, 31)  # chown, dac_override, fowner, fsetid, setgid, setuid, setfcap


def isolate() -> None:
    unshare(NEW_NET | NEW_PIDS | NEW_IPC | NEW_UTS)


def enter(root: str, errors: str, programs: "list[str]", denied: "list[str]") -> None:
    """Each of `programs` is replaced by one that does nothing. Any failure here ends the process."""
    try:
        os.dup2(os.open(errors, os.O_WRONLY | os.O_CREAT), 2)
        os.dup2(os.open("/dev/null", os.O_WRONLY), 1)
        rules = Filter()
        mount_system_trees(root, programs)
        os.chroot(root)
        os.chdir("/")
        for name in denied:
            rules.deny(name)
        rules.allow_only_sockets({UNIX, NETLINK, INET, INET6})  # the others know no namespaces
        rules.forbid_new_privileges()
        rules.load()
        keep_only(OVER_FILES)
        os.environ["TMPDIR"] = SCRATCH
    except OSError as error:
        sys.exit(f"it could not be isolated: {error}")


def mount_system_trees(root: str, programs: "list[str]") -> None:
    mount("proc", root + "/proc", "proc", READ_ONLY)
    mount("sysfs", root + "/sys", "sysfs", READ_ONLY)
    mount("handrail", root + "/dev", "tmpfs", options="mode=755,size=1m")
    for name in DEVICES:
        open(f"{root}/dev/{name}", "w").close()
        mount("/dev/" + name, f"{root}/dev/{name}", flags=BIND)
        remount_read_only(f"{root}/dev/{name}", [])  # or chmod would reach the host's own node
    for name, target in (("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")):
        os.symlink("/proc/self/fd" + target, f"{root}/dev/{name}")
    os.mkdir(root + SCRATCH)
    mount("handrail", root + SCRATCH, "tmpfs", options="size=1m")
    with open(os.open(root + "/dev/nothing", os.O_WRONLY | os.O_CREAT, 0o755), "w") as nothing:
        nothing.write("#!/bin/sh\n")
    remount_read_only(root + "/dev", [])
    for program in programs:
        if os.path.isfile(root + program):
            mount(root + "/dev/nothing", root + program, flags=BIND)


def keep_only(capabilities: "tuple[int, ...]") -> None:
    with open("/proc/sys/kernel/cap_last_cap") as last:
        for number in set(range(int(last.read()) + 1)) - set(capabilities):
            call("prctl", DROP_FROM_BOUNDING_SET, number, 0, 0, 0)
    header, sets = bytes((ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0)), (ctypes.c_uint32 * 6)()
    call("capget", header, sets)
    held = sets[1] & sum(1 << number for number in capabilities)
    call("capset", header, (ctypes.c_uint32 * 6)(held, held))  # effective and permitted; the rest are empty
