"""Running what the store holds, never what the caller sent last: a read in the sandbox, all else as a change."""

import asyncio
import contextlib

from handrail.errors import HandrailError
from handrail.execution.context import Context
from handrail.execution.results import outcome_of, result_of
from handrail.hosts import Host
from handrail.sandbox import Profile, run_read, sandbox_of
from handrail.store.changes import Change
from handrail.store.database import StoreError
from handrail.store.request import Request, Result, RunScript, State


async def run(context: Context, request: Request) -> Result | Change:
    """This uses up a request that is ready or approved. Cancelling the call ends a read, but never a change."""
    host, approvals = context.host_of(request.targets[0]), context.runtime.approvals
    await sandbox_of(host)  # an unreachable host does not use the token up
    if not (request.sandboxed and isinstance(request.action, RunScript)):
        from handrail.execution import changes  # on first use, since start-up time counts

        return await asyncio.shield(
            context.runtime.hosts.in_background(changes.apply(context, request, host))
        )
    approvals.start(request)
    try:
        result = await read(context, host, request.action, approved=bool(request.route))
    except (HandrailError, asyncio.CancelledError) as error:
        approvals.finish(request, State.FAILURE, str(error) or "cancelled")
        raise
    with contextlib.suppress(StoreError):  # the token is used up all the same
        state = State.SUCCESS if result.exit_code == 0 else State.FAILURE
        approvals.finish(request, state, outcome_of(result), result)
    return result


async def read(
    context: Context, host: Host, action: RunScript, approved: bool = False, alone: bool = False
) -> Result:
    """This runs a script in the sandbox, and raises if the host has none."""
    profile = Profile.of(action.verdict, approved)
    ran = await run_read(host, action.script, profile, action.timeout, alone=alone)
    return result_of(ran, action.timeout, context.runtime.mask)
