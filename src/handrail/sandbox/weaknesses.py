"""A weakness says how a host's sandbox falls short of the best, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from handrail.hosts import System
from handrail.sandbox.backends.backend import Backend
from handrail.sandbox.backends.landlock import LANDLOCK
from handrail.sandbox.backends.namespace import NAMESPACE
from handrail.sandbox.backends.systemd import SYSTEMD
from handrail.sandbox.facilities import Facilities, UnitLimit


class Shortfall(Enum):
    LIMITS = "nothing limits a script's total memory and tasks"
    MEMORY = "nothing limits a script's total memory"
    TASKS = "nothing limits a script's tasks"
    ADDRESSES = "only the rules keep a script that may use loopback from other addresses"
    SOCKETS = "an unproved script can reach daemons' sockets"
    OPEN_FILES = "`ss -p` and `lsof` cannot see other processes"
    SELINUX_HIDDEN = "programs take SELinux to be off"
    CONFINED = "SELinux may hide things from a script, and log denials"


UNENFORCED = {
    UnitLimit.MEMORY: (Shortfall.MEMORY, "systemd has no memory controller here"),
    UnitLimit.TASKS: (Shortfall.TASKS, "systemd has no pids controller here"),
    UnitLimit.ADDRESSES: (Shortfall.ADDRESSES, "IPAddressDeny has no effect here, as on cgroup v1"),
}
REMEDIES = {
    **dict.fromkeys(
        (Shortfall.LIMITS, Shortfall.OPEN_FILES), "Let the login become root and start systemd units."
    ),
    **dict.fromkeys(
        (Shortfall.MEMORY, Shortfall.TASKS, Shortfall.ADDRESSES),
        "Boot with cgroup v2 (systemd.unified_cgroup_hierarchy=1), and in a container delegate it.",
    ),
    **dict.fromkeys(
        (Shortfall.SOCKETS, Shortfall.SELINUX_HIDDEN),
        "Install python3 and libseccomp, and let root make mounts.",
    ),
    Shortfall.CONFINED: "Use a login that SELinux does not confine, if your policy allows one.",
}


@dataclass(frozen=True)
class Weakness:
    shortfall: Shortfall
    cause: str

    @property
    def remedy(self) -> str:
        return REMEDIES[self.shortfall]

    def __str__(self) -> str:
        return f"{self.shortfall.value} ({self.cause})"


def weaknesses_of(system: System, backends: Sequence[Backend], facilities: Facilities) -> Iterator[Weakness]:
    if facilities.unit:
        yield from (Weakness(*UNENFORCED[limit]) for limit in UnitLimit if limit not in facilities.limits)
    else:
        yield Weakness(Shortfall.LIMITS, facilities.why_no_unit)
    if system.root and NAMESPACE not in backends:
        yield Weakness(Shortfall.SOCKETS, "hiding them takes Python, libseccomp and a mount namespace")
    if backends[0] is LANDLOCK:
        yield Weakness(Shortfall.OPEN_FILES, "Landlock hides them")
    if facilities.selinux and backends[0] is SYSTEMD:
        yield Weakness(Shortfall.SELINUX_HIDDEN, "systemd's sandbox makes /sys/fs/selinux read-only")
    if facilities.selinux and facilities.selinux.confined:
        yield Weakness(Shortfall.CONFINED, f"the login is confined to {facilities.selinux.domain}")
