"""The kernel's side of read-only: who a reading script runs as, and what it cannot do."""

import re
import shlex
from enum import StrEnum

from handrail.sandbox.abilities import CAPABILITIES, Abilities
from handrail.sandbox.grants import Grants
from handrail.sandbox.launch import Launch, asset, remote_program
from handrail.script import Need, Script


class Wall(StrEnum):
    """What stops writes to files."""

    SYSTEMD = "systemd"  # read-only mounts, made by systemd
    LANDLOCK = "landlock"  # leaves mounts as they are, but hides what other processes have open
    NAMESPACE = "namespace"  # read-only mounts, made by us


UNIT_SCRATCH = "/run/handrail"  # each unit has its own tmpfs there
SCRATCH_SIZE = "256M"
NEVER_CAPABLE = ("kill", "mknod", "sys_boot", "sys_module", "sys_time")
# What the capabilities for reading would otherwise allow, and changes that need no file.
NEVER_CALLED = (
    *("ptrace", "process_vm_writev", "process_madvise", "pidfd_getfd", "open_by_handle_at", "syslog"),
    *("io_uring_setup", "swapon", "swapoff", "add_key", "keyctl", "mq_open", "mq_unlink"),
    *("shmget", "shmat", "msgget", "msgsnd", "msgrcv", "semget", "semop", "semtimedop"),
)
JOURNAL_INPUTS = (
    "/run/systemd/journal/dev-log",
    "/run/systemd/journal/socket",
    "/run/systemd/journal/stdout",
)
# These answer an unprivileged caller's questions and take no orders from it.
ASK_ONLY_SOCKETS = (
    "/run/dbus/",
    "/run/systemd/userdb/",
    "/run/systemd/resolve/",
    "/run/nscd/",
    "/var/lib/sss/pipes/",
)
TESTS_WRITABILITY = re.compile(r"(?:\[|\btest|!|&&|\|\||\s-[ao])\s+-w\s|-writable\b|W_OK")
NAMES_HOME = re.compile(r"(?<![\w=!])~(?![\w-])|HOME|expanduser|home\(\)")
OPENS_OWN_OUTPUT = re.compile(r"/dev/std(?:out|err)|/fd/[12]")
# Opening a pipe by name takes permission, and these belong to the login.
SHARE_OUTPUT = "for fd in /proc/$$/fd/[12]; do [ -p $fd ] && chmod o+w $fd; done; "
# `kill -0` asks whether a process exists, and the sandbox's refusal to signal it would read as "no".
KILL_0 = """kill() {
    case "$1 ${2-}" in "-0 "*) shift ;; "-s 0" | "-n 0") shift 2 ;; *) builtin kill "$@"; return ;; esac
    local pid; for pid; do [ -n "$pid" ] && [ -d "/proc/$pid" ] || builtin kill -0 "$pid" || return; done
}"""


def candidates(can: Abilities) -> list[Wall]:
    """The walls worth trying, best first."""
    if not can.bash or (can.root and not can.setpriv):
        return []
    if can.root:
        return [Wall.SYSTEMD] * can.systemd + [Wall.NAMESPACE, Wall.LANDLOCK] * bool(can.python)
    return [Wall.LANDLOCK, Wall.NAMESPACE] * bool(can.python)


def confine(launch: Launch, wall: Wall, script: Script, grants: Grants, unit: bool) -> None:
    can = launch.can
    if unit:
        launch.in_unit("handrail read-only script", _unit_properties(wall, grants))
        launch.prelude.append(f"export TMPDIR={UNIT_SCRATCH}")
    if wall is not Wall.SYSTEMD:
        launch.through(
            "remote.confinement.confine",
            wall=wall.value,
            timeout=launch.timeout,
            scratch=UNIT_SCRATCH if unit else "",
            scratch_size=SCRATCH_SIZE,
            reader=can.reader,
            denied=NEVER_CALLED,
            hidden=JOURNAL_INPUTS,
            trusted_sockets=None if grants.proved and can.root else ASK_ONLY_SOCKETS,
            online=grants.online,
            # A login's own sockets can start anything as that login: its systemd, tmux, docker.
            unix_sockets=can.root or Need.BUS in grants.needs,
        )
    if "kill" in script.text:
        launch.prelude.append(KILL_0)
    if can.root:
        launch.argv += _as_reader(can, grants, as_if_writer=sees_writability(wall, script, grants))
        home = "~root" if NAMES_HOME.search(script.text) else "$TMPDIR"  # where programs can keep a cache
        launch.prelude.append(f"export HOME={home} USER=root LOGNAME=root")
        launch.first = SHARE_OUTPUT * bool(OPENS_OWN_OUTPUT.search(script.text))
        if grants.programs or "sudo" in script.text:
            launch.prelude += _shims(can, wall, grants)
    elif "sudo" in script.text:
        refusal = shlex.quote(f"sudo: not available: {can.why_not_root}")
        launch.prelude.append(f"sudo() {{ echo {refusal} >&2; return 1; }}; export -f sudo")


def sees_writability(wall: Wall, script: Script, grants: Grants) -> bool:
    """Landlock stops writes without changing what access(2) says, so there `test -w` can answer for root."""
    return wall is Wall.LANDLOCK and grants.proved and bool(TESTS_WRITABILITY.search(script.text))


def _unit_properties(wall: Wall, grants: Grants) -> list[str]:
    properties = [
        f"TemporaryFileSystem={UNIT_SCRATCH}:size={SCRATCH_SIZE},mode=1777",
        f"InaccessiblePaths={' '.join(f'-{path}' for path in JOURNAL_INPUTS)}",
        *("MemoryMax=25%", "KillSignal=SIGKILL", "LogLevelMax=crit"),
    ]
    if Need.NETWORK not in grants.needs and grants.online:
        properties += ["IPAddressDeny=any", "IPAddressAllow=localhost"]
    if wall is Wall.SYSTEMD:
        properties += [
            *("ReadOnlyPaths=/", "SystemCallArchitectures=native"),
            *(f"SystemCallFilter=~{' '.join(NEVER_CALLED)}", "SystemCallErrorNumber=EPERM"),
            f"RestrictAddressFamilies=AF_UNIX AF_NETLINK{' AF_INET AF_INET6' * grants.online}",
        ]
    return properties


def _capabilities(can: Abilities, sign: str, names: tuple[str, ...]) -> str:
    return ",".join(sign + name for name in names if name in can.capabilities)


def _as_reader(can: Abilities, grants: Grants, as_if_writer: bool = False) -> list[str]:
    """Not root, so systemd, signals and settings refuse it, yet able to read whatever root can."""
    kept: tuple[str, ...] = ("dac_read_search", "syslog") + ("dac_override",) * as_if_writer
    kept += ("sys_ptrace",) * grants.proved + ("net_raw",) * (grants.proved and grants.online)
    kept += ("setuid", "setgid") * bool(grants.programs or Need.OTHER_USER in grants.needs)
    lists = {
        "inh-caps": _capabilities(can, "+", kept),
        "ambient-caps": _capabilities(can, "+", kept),
        "bounding-set": _capabilities(can, "-", NEVER_CAPABLE),
    }
    return [
        *(can.setpriv, f"--reuid={can.reader}", "--regid=65534", "--clear-groups"),
        "--securebits=+no_setuid_fixup",  # or access(2) would ignore the capabilities
        *(f"--{option}={names}" for option, names in lists.items() if names),
        *(() if grants.programs else ("--no-new-privs",)),
    ]


def _shims(can: Abilities, wall: Wall, grants: Grants) -> list[str]:
    everything = _capabilities(can, "-", tuple(CAPABILITIES))
    lines = [
        f"export _DROP='--inh-caps={everything} --ambient-caps={everything}'",
        asset("sandbox/shims.bash"),
    ]
    wrappers = {
        Need.ROOT: "",
        Need.MOUNTS: f"nsenter --target=1 --mount --wd=. {shlex.join(_as_reader(can, Grants(proved=True)))}",
        Need.OVERLAY: f"{can.python} -ISB $TMPDIR/overlay.py" if can.python else "",
    }
    if Need.OVERLAY in grants.needs:
        program = remote_program("remote.confinement.overlay", {"size": SCRATCH_SIZE})
        lines.append(f'printf %s {shlex.quote(program)} >"$TMPDIR/overlay.py"')
    lines += [f'_shim_with {shlex.quote(name)} "{wrappers[need]}"' for name, need in grants.programs]
    return [*lines, "_install_shims"]
