"""Whichever backend stops a script's writes, the host's systemd limits it, and its SELinux has a say."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from handrail.sandbox.launch import Launch


class UnitKind(Enum):
    SERVICE = auto()  # systemd starts the script, in a domain of SELinux that is meant for services
    SCOPE = auto()  # the login starts it, in its own domain, and systemd only limits it


class UnitLimit(StrEnum):
    MEMORY = "memory"
    TASKS = "pids"
    ADDRESSES = "addresses"


@dataclass(frozen=True)
class SELinux:
    context: str  # of the login, once it is root
    # For each program that would leave that domain, the command that runs it there.
    loaders: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def domain(self) -> str:
        return self.context.split(":")[2]

    @property
    def confined(self) -> bool:
        return not self.domain.startswith("unconfined_")


@dataclass(frozen=True)
class Facilities:
    unit: UnitKind | None = None
    limits: frozenset[UnitLimit] = frozenset()  # those that were seen to hold in a unit
    why_no_unit: str = ""
    selinux: SELinux | None = None

    def start_unit(self, launch: Launch, description: str, properties: Iterable[str]) -> None:
        if self.unit is UnitKind.SERVICE:
            launch.in_unit(description, properties)
        elif self.unit is UnitKind.SCOPE:
            launch.in_scope(description, properties)

    def domain_shims(self, programs: Collection[str] | None) -> list[str]:
        """These lines for shims.bash keep the programs in the login's domain. None stands for any program."""
        loaders = self.selinux.loaders if self.selinux else {}
        return [
            f"_keep_domain {shlex.join([name, command[-1], shlex.join(command)])}"
            for name, command in loaders.items()
            if programs is None or name in programs
        ]
