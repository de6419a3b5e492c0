"""Changes that were made: listing and undoing them."""

from datetime import UTC, datetime

from mcp import types

from handrail.errors import HandrailError
from handrail.hosts import Host
from handrail.script import Script
from handrail.server import asking, guarded, view
from handrail.server.call import Call
from handrail.server.replies import Reply
from handrail.server.toolkit import tool
from handrail.store.approvals import WHY_NOT
from handrail.store.changes import Change
from handrail.store.request import Request, State
from handrail.text import one_line
from handrail.verdict import Status, Verdict

LISTED = 40


@tool("run_script")
async def list_changes(call: Call, host: Host) -> str:
    """The changes that you made to a host through handrail, newest first, with their ids."""
    changes = call.services.changes.of(call.caller.name, host.name, LISTED + 1)
    lines = [_line(call, change) for change in changes[:LISTED]]
    lines += ["Older changes are left out; `handrail log` has them all."] * (len(changes) > LISTED)
    return "\n".join(lines) or f"You have made no change to {host.name} through this handrail."


@tool("run_script", changes_hosts=True, meta=view.OPENS)
async def undo_change(call: Call, id: str) -> Reply | types.InputRequiredResult:
    """Restore the files that a change touched, once a person approves the reverse diff.
    It will not overwrite later edits, and does not restart services."""
    change = call.services.changes.get(id, call.caller.name)
    host = call.reach(change.host)
    if host.login != change.login:
        raise HandrailError(f"{change.id} was made through another login or SSH config for {host.name}.")
    if change.state is State.EXECUTING:
        raise HandrailError(f"{change.id} is still running.")
    request = _open_request(call, change) or await _new_request(call, change, host)
    if request.state is State.DENIED:
        raise HandrailError(f"Nothing was run. {WHY_NOT[State.DENIED]}")
    if call.client.shows_views:
        return await asking.by_view(call, request, host)
    return await asking.by_form_or_terminal(call, request, host)


def _line(call: Call, change: Change) -> str:
    when = datetime.fromtimestamp(change.started, UTC).strftime("%Y-%m-%d %H:%M:%SZ")
    count = len(change.files) + change.files_unlisted
    notes = [
        change.state.value,
        *[f"{count} file(s)"] * bool(count),
        *[f"undone by {change.undone_by}"] * bool(change.undone_by),
    ]
    what = call.services.mask(change.description or change.script.text)
    return f"{change.id} {when} ({', '.join(notes)}) {one_line(' '.join(what.split())[:120])}"


def _open_request(call: Call, change: Change) -> Request | None:
    """A repeated call continues the same request."""
    requests = call.services.approvals.undoing(change.id)
    return next((request for request in requests if request.caller == call.caller.name), None)


async def _new_request(call: Call, change: Change, host: Host) -> Request:
    from handrail.execution.undo import preview_undo

    preview = await preview_undo(host, change, call.services.mask)
    purpose = f"Restore the files changed by: {change.description or change.script.text[:200]}"
    label = Script(f"handrail undo {change.id}", description=purpose, readonly=False)
    timeout = call.settings.command_timeout
    return await guarded.submit(
        call, host, label, Verdict(Status.OK, ""), timeout, preview=preview, undoes=change.id
    )
