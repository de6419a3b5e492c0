"""We make every mount read-only in a new namespace. Only this backend can hide daemons' sockets."""

from collections.abc import Iterator

from handrail.hosts import System
from handrail.sandbox.backends.backend import JOURNAL_INPUTS, SCRATCH_SIZE, Backend, through_confine
from handrail.sandbox.caveats import Caveat, Limit
from handrail.sandbox.facilities import Facilities
from handrail.sandbox.launch import Launch
from handrail.sandbox.profile import Profile

# These answer an unprivileged caller's questions and take no orders from it.
NAME_SERVICES = ("/run/systemd/userdb/", "/run/systemd/resolve/", "/run/nscd/", "/var/lib/sss/pipes/")
QUERY_SOCKETS = ("/run/dbus/", *NAME_SERVICES)


class Namespace(Backend):
    name = "namespace"

    def restrict(self, launch: Launch, profile: Profile, facilities: Facilities) -> None:
        trusted = None if profile.proved and launch.system.root else QUERY_SOCKETS
        through_confine(launch, profile, facilities, namespace=(SCRATCH_SIZE, JOURNAL_INPUTS, trusted))

    def caveats(self, system: System, profile: Profile, read_only: list[str]) -> Iterator[Caveat]:
        if not system.root:
            yield Caveat(Limit.OTHER_USERS)
        yield from super().caveats(system, profile, read_only)


NAMESPACE = Namespace()
