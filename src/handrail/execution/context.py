"""What execution needs from whoever calls it, be that a tool or a command."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from handrail.errors import HandrailError
from handrail.facts.exposure import Exposure
from handrail.gate.gatekeeper import Gatekeeper
from handrail.hosts import LOCALHOST, Host, Hosts
from handrail.masking.configured import masker
from handrail.script import Script
from handrail.settings import Settings
from handrail.store.approvals import Approvals
from handrail.store.audit import Audit
from handrail.store.changes import Changes
from handrail.store.database import Database
from handrail.store.request import Login, Target

T = TypeVar("T")
log = logging.getLogger(__name__)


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
        self._tasks: dict[str, asyncio.Task[Any]] = {}

    def in_background(self, key: str, work: Callable[[], Coroutine[Any, Any, T]]) -> asyncio.Task[T]:
        """This starts work that outlives its caller, unless the same is under way already."""

        def forget(task: asyncio.Task[T]) -> None:
            if self._tasks.get(key) is task:
                del self._tasks[key]
            if not task.cancelled() and (error := task.exception()) and not isinstance(error, HandrailError):
                log.error("work in the background failed", exc_info=error)

        if key not in self._tasks or self._tasks[key].done():
            self._tasks[key] = self.hosts.in_background(work())
            self._tasks[key].add_done_callback(forget)
        return self._tasks[key]


@dataclass(frozen=True)
class Context:
    runtime: Runtime
    caller: str
    reach: Callable[[str], Host]  # raises unless the caller may use the host of that name
    own_files: Sequence[str] = ()  # the server's keys and state
    exposures: dict[tuple[str, Script], Exposure] = field(
        default_factory=dict, repr=False
    )  # by host and script

    def host_of(self, target: Target) -> Host:
        """This raises unless the caller may still reach the target, and by the same login."""
        host = self.reach(target.host)
        if login_of(host) != target.login:
            raise HandrailError(
                f"This was asked for through another login, SSH config or inventory for {host.name}."
            )
        return host


def login_of(host: Host) -> Login:
    if host.name == LOCALHOST:
        return Login()
    return Login(host.identity.user, host.identity.key, host.settings.ssh_config, host.destination)
