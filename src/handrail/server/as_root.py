"""The log, port and process tools look as the login first. What that hides, they read as diagnosis does."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from handrail.errors import HostError
from handrail.facts.fact import Fact, Unavailable, gather
from handrail.hosts import Host
from handrail.sandbox import inspect, sandbox_of

T = TypeVar("T")


async def see_whole(
    host: Host, fact: Fact[T], is_partial: Callable[[T], bool], for_root: Fact[T] | None = None
) -> T:
    """Root is used only in the read-only sandbox. If that fails, the login's answer stands, with what it lacks."""
    seen = await gather(host.run, fact)
    outcome = seen.outcome(fact)
    if outcome.cause == "permission" if isinstance(outcome, Unavailable) else is_partial(outcome):
        with contextlib.suppress(HostError):
            sandbox = await sandbox_of(host)
            if sandbox.system.escalation.program and sandbox.backends:
                return (await gather(partial(inspect, host), for_root or fact))[for_root or fact]
    return seen[fact]
