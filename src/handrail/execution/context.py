"""What execution needs from whoever calls it, be that a tool or a command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from handrail.errors import HandrailError
from handrail.gate.gatekeeper import Gatekeeper
from handrail.hosts import LOCALHOST, Host, Hosts
from handrail.masking.configured import masker
from handrail.settings import Settings
from handrail.store.approvals import Approvals
from handrail.store.audit import Audit
from handrail.store.changes import Changes
from handrail.store.database import Database
from handrail.store.request import Login, Target


class Runtime:
    """One process shares these parts among all of its callers."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.mask = masker(settings)
        self.hosts = Hosts(settings)
        self.gatekeeper = Gatekeeper(settings, mask=self.mask)
        self.database = Database(settings.state_dir)
        self.approvals = Approvals(self.database)
        self.audit = Audit(self.database)
        self.changes = Changes(self.database)


@dataclass(frozen=True)
class Context:
    runtime: Runtime
    caller: str
    reach: Callable[[str], Host]  # raises unless the caller may use the host of that name
    own_files: Sequence[str] = ()  # the server's keys and state

    def host_of(self, target: Target) -> Host:
        """This raises unless the caller may still reach the target, and by the same login."""
        host = self.reach(target.host)
        if login_of(host) != target.login:
            raise HandrailError(f"This was asked for through another login or SSH config for {host.name}.")
        return host


def login_of(host: Host) -> Login:
    if host.name == LOCALHOST:
        return Login()
    return Login(host.identity.user, host.identity.key, host.settings.ssh_config)
