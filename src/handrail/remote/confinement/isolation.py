"""A rehearsal runs as root over a copy of the files, with no network, process, device or bus of the host."""

import ctypes
import os
import signal

from handrail.remote.confinement.kernel import BIND, NEW_USER, READ_ONLY, call, mount, remount_read_only
from handrail.remote.confinement.process_tree import start, wait
from handrail.remote.confinement.seccomp import INET, INET6, NETLINK, UNIX, Filter

BASE = "/dev/pts"  # a directory that every host has, to mount over in private
PRINTED = BASE + "/printed"
SCRATCH = "/dev/handrail"
DEVICES = ("null", "zero", "full", "random", "urandom")
NEW_UTS, NEW_IPC, NEW_PIDS, NEW_NET = (1 << bit for bit in (26, 27, 29, 30))
DROP_FROM_BOUNDING_SET, CAPABILITY_VERSION = 24, 0x20080522
OVER_FILES = (0, 1, 3, 4, 6, 7, 31)  # chown, dac_override, fowner, fsetid, setgid, setuid, setfcap
BIND_LOW_PORTS, NET_ADMIN, NET_RAW = 10, 12, 13
KILLED, NOT_ISOLATED = 128 + signal.SIGKILL, 125


def run_isolated(
    root: str, argv: "list[str]", seconds: int, denied: "list[str]", firewall: bool = False
) -> int:
    """This returns the program's exit code, once all that it started has ended. PRINTED holds its stderr.

    With `firewall`, it may set up the firewall of its own empty network, as any user of the host could.
    """
    printed = os.open(PRINTED, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND)
    child = start()
    if child:
        os.close(printed)
        code = wait(child, seconds)
        signal.alarm(0)
        return code
    try:
        os.dup2(printed, 2)
        call("unshare", NEW_NET | NEW_PIDS | NEW_IPC | NEW_UTS)
        if os.fork():  # only a child is in the new namespace of processes
            status = os.wait()[1]
            os._exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status))
        enter(root, denied, firewall)
        os.execvp(argv[0], argv)
    except OSError as error:
        os.write(2, os.fsencode(f"it could not be isolated: {error}\n"))
    finally:
        os._exit(NOT_ISOLATED)


def enter(root: str, denied: "list[str]", firewall: bool) -> None:
    os.setsid()
    rules = Filter()
    mount("proc", root + "/proc", "proc", READ_ONLY)
    mount("sysfs", root + "/sys", "sysfs", READ_ONLY)
    if firewall:
        own_network()
    os.chroot(root)
    os.chdir("/")
    os.dup2(
        os.open("/dev/null", os.O_WRONLY), 1
    )  # the copy's, or chmod of /dev/stdout would reach the host's
    for name in denied:
        rules.deny(name)
    rules.allow_only_sockets({UNIX, NETLINK, INET, INET6})  # the others know no namespaces
    rules.forbid_new_privileges()
    rules.load()
    keep_only((*OVER_FILES, NET_ADMIN, NET_RAW) if firewall else (*OVER_FILES, BIND_LOW_PORTS))
    os.environ["TMPDIR"] = SCRATCH


def own_network() -> None:
    """In a user namespace, capabilities count only for the network that is made with it."""
    call("unshare", NEW_USER | NEW_NET)
    for name, text in (("setgroups", "deny"), ("uid_map", "0 0 1"), ("gid_map", "0 0 1")):
        with open("/proc/self/" + name, "w") as setting:
            setting.write(text)


def mount_devices(root: str) -> None:
    """The copy gets a /dev with a few harmless devices, and SCRATCH."""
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


def cover(root: str, programs: "list[str]") -> "list[str]":
    """Each program is hidden under one that does nothing. This returns the mounts that hide them."""
    places = [root + program for program in programs if os.path.isfile(root + program)]
    for place in places:
        mount(root + "/dev/nothing", place, flags=BIND)
    return places


def keep_only(capabilities: "tuple[int, ...]") -> None:
    with open("/proc/sys/kernel/cap_last_cap") as last:
        for number in set(range(int(last.read()) + 1)) - set(capabilities):
            call("prctl", DROP_FROM_BOUNDING_SET, number, 0, 0, 0)
    header, sets = bytes((ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0)), (ctypes.c_uint32 * 6)()
    call("capget", header, sets)
    held = sets[1] & sum(1 << number for number in capabilities)
    call("capset", header, (ctypes.c_uint32 * 6)(held, held))  # effective and permitted; the rest are empty
