"""These tools make a change in one call, list the changes that were made, and undo them."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from handrail.execution import proposals, wording
from handrail.hosts import Host
from handrail.script import Language, Script
from handrail.server import asking, view
from handrail.server.call import Call
from handrail.server.toolkit import tool
from handrail.server.tools.scripts import Description, Timeout
from handrail.store.changes import Change
from handrail.store.request import RunScript
from handrail.text import one_line

LISTED = 40
Purpose = Annotated[Description, Field(description="What it does and why, for the person who approves.")]


@tool("run_script", changes_hosts=True, meta=view.OPENS)
async def run_change(
    call: Call,
    script: str,
    description: Purpose,
    host: Host,
    script_type: Language = "bash",
    timeout: Timeout = None,
) -> asking.Answer:
    """Change a host: a person sees the script and a preview of its effect, and if they agree it runs, as root
    where sudo allows. Bash runs under `set -euo pipefail`."""
    proposed = Script(script, script_type, description, readonly=False)
    limit = proposals.time_limit(call.settings, timeout)
    verdict = await proposals.judge(call.context, proposed, host.name, [host], one_call=True)
    request = await proposals.resume_or_submit(call.context, RunScript(proposed, verdict, limit), [host])
    return await asking.by_best_route(call, request)


@tool("run_script")
async def list_changes(call: Call, host: Host) -> str:
    """The changes that you made to a host through handrail, newest first, with their ids."""
    changes = call.services.changes.of(call.caller.name, host.name, LISTED + 1)
    lines = [_line(call, change) for change in changes[:LISTED]]
    if len(changes) > LISTED:
        lines.append("Older changes are left out; `handrail log` has them all.")
    return "\n".join(lines) or f"You have made no change to {host.name} through this handrail."


@tool("run_script", changes_hosts=True, meta=view.OPENS)
async def undo_change(call: Call, id: str) -> asking.Answer:
    """Restore the files that a change touched, once a person approves the reverse diff.
    It will not overwrite later edits, and does not restart services."""
    change = call.services.changes.get(id, call.caller.name)
    return await asking.by_best_route(call, await proposals.propose_undo(call.context, change))


def _line(call: Call, change: Change) -> str:
    when = datetime.fromtimestamp(change.started, UTC).strftime("%Y-%m-%d %H:%M:%SZ")
    notes = [change.state.value]
    if count := len(change.files) + change.files_unlisted:
        notes.append(f"{count} file(s)")
    if change.undone_by:
        notes.append(f"undone by {change.undone_by}")
    what = call.services.mask(wording.purpose(change))
    return f"{change.id} {when} ({', '.join(notes)}) {one_line(' '.join(what.split())[:120])}"
