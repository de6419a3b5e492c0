"""The path of an approved change: recorded, checked against its preview, saved, run, and looked at again."""

import asyncio
import time
from dataclasses import replace

from handrail.errors import AskAgainError, ConnectionLostError, HandrailError
from handrail.execution import rehearsal, undo
from handrail.hosts import Host
from handrail.remote.changes.files import Look
from handrail.sandbox import run_change, sandbox_of
from handrail.server.call import Call
from handrail.server.replies import Reply, run_reply
from handrail.store.changes import Change
from handrail.store.database import StoreError
from handrail.store.preview import Preview
from handrail.store.request import Request, State
from handrail.text import one_line

UNKNOWN_OUTCOME = (
    "The outcome is unknown: the script was started, and goes on within its timeout. "
    "It will not be run again by itself. Inspect the host before any new attempt."
)
FILES_NAMED = 8


async def preview(call: Call, request: Request, host: Host) -> Preview:
    services = call.services
    if request.undoes:
        return await undo.preview_undo(
            host, services.changes.get(request.undoes, request.caller), services.mask
        )
    return await rehearsal.preview(host, request.script, request.verdict.effects, services.mask)


async def apply(call: Call, request: Request, host: Host) -> Reply:
    services, foreseen = call.services, request.preview or Preview()
    change = _record_of(request, foreseen)
    original = services.changes.get(request.undoes, request.caller) if request.undoes else None
    services.approvals.start(request, change=change.id)
    saved = await _save_or_ask_again(call, request, host, change)
    services.changes.put(change)
    try:
        run = await run_change(
            host,
            undo.restoring(original, foreseen) if original else request.script,
            request.timeout,
            change.effects,
        )
    except (HandrailError, asyncio.CancelledError) as error:
        unknown = isinstance(error, ConnectionLostError | asyncio.CancelledError)
        said = f"{error} {UNKNOWN_OUTCOME} Its id is {change.id}.".strip() if unknown else str(error)
        _finish(
            call,
            request,
            change,
            State.UNKNOWN if unknown else State.FAILURE,
            str(error) or "cancelled",
            said,
        )
        if isinstance(error, HandrailError):
            raise HandrailError(said) from None
        raise

    state = {None: State.UNKNOWN, 0: State.SUCCESS}.get(run.output.code, State.FAILURE)
    reply = ran = run_reply(
        run, request.timeout, services.mask, (UNKNOWN_OUTCOME,) * (state is State.UNKNOWN)
    )
    lines = []
    try:
        if state is not State.UNKNOWN:
            lines = await _account(call, host, change, saved, foreseen)
        reply = _with_account(ran, change, lines or ["Its effect on files was not seen."])
    finally:
        try:
            _finish(call, request, change, state, run.ending, reply.whole)
        except StoreError as error:  # the caller must still learn that it ran
            reply = _with_account(ran, change, [*lines, f"It ran, but its end was not recorded: {error}"])
    return reply


def _record_of(request: Request, foreseen: Preview) -> Change:
    return Change(
        caller=request.caller,
        host=request.host,
        login=request.login,
        script=request.script,
        timeout=request.timeout,
        effects=request.verdict.effects,
        route=request.route,
        as_root=request.runs_as == "root",
        request=request.token[:8],
        files_complete=foreseen.complete,
        lasting=foreseen.lasting,
        undoes=request.undoes,
    )


async def _save_or_ask_again(call: Call, request: Request, host: Host, change: Change) -> Look | None:
    approvals, shown = call.services.approvals, request.preview or Preview()
    try:
        try:
            return await undo.save(host, await _checked(call, request, host, shown), change)
        except undo.NotSavedError as error:
            why, fresh = str(error), undo.without_undo(shown)
        except undo.StalePreviewError as error:
            why, fresh = str(error), undo.asked_again(await preview(call, request, host))
    except (HandrailError, asyncio.CancelledError) as error:
        approvals.finish(request, State.FAILURE, f"not run: {error}", f"Nothing was run. {error}")
        raise
    runs_as = (await sandbox_of(host)).system.runs_as
    approvals.withdraw(request, why, time.time() + call.settings.approval_ttl)
    request.runs_as = runs_as
    request.preview, request.warnings = fresh, (f"You are asked again: {why}",)
    approvals.ask(request, request.route)
    raise AskAgainError(f"It was not run: {why} A person must decide again, on a new preview.")


async def _checked(call: Call, request: Request, host: Host, shown: Preview) -> Preview:
    """Raises if the change would run as another account, or reach other files, than the person was shown."""
    if (runs_as := (await sandbox_of(host)).system.runs_as) != request.runs_as:
        raise undo.StalePreviewError(f"It would now run as {runs_as}, not {request.runs_as}.")
    if undo.is_open_ended(shown):
        return undo.brought_up_to_date(shown, await preview(call, request, host))
    return shown


async def _account(
    call: Call, host: Host, change: Change, saved: Look | None, foreseen: Preview
) -> list[str]:
    """What really changed, and how to reverse it."""
    try:
        if saved:
            await undo.seal(host, saved, change, call.services.mask)
    except HandrailError as error:
        change.files_complete = False
        return [f"Could not see what changed: {error}"]
    lines = [one_line(file.heading)[:200] for file in change.files[:FILES_NAMED]]
    if more := len(change.files) + change.files_unlisted - len(lines):
        lines.append(f"and {more:,} more files")
    if not change.files_complete:
        lines.append(
            "Other files may have changed: not all were watched." if saved else "No files were watched."
        )
    elif not lines:
        lines.append("None of the watched files changed.")
    if change.store and change.files:
        lines.append(f"undo_change(id={change.id}) restores the files that were saved.")
    if change.undoes:
        return lines + [remark for remark in foreseen.remarks if remark.startswith("Undo cannot")]
    return lines + [f"Undo cannot reverse: {'; '.join(change.lasting)[:500]}."] * bool(change.lasting)


def _with_account(reply: Reply, change: Change, lines: list[str]) -> Reply:
    trailer = "\n".join(
        [reply.trailer, f"Change {change.id} on {change.host}:", *(f"  {line}" for line in lines)]
    )
    return Reply(
        reply.text, (reply.data or {}) | {"change_id": change.id, "changed": lines}, reply.is_error, trailer
    )


def _finish(call: Call, request: Request, change: Change, state: State, outcome: str, result: str) -> None:
    change.state = state
    with call.services.database.writing(durable=True):
        call.services.changes.put(change)
        if change.undoes and state is State.SUCCESS:
            original = call.services.changes.get(change.undoes, change.caller)
            call.services.changes.put(replace(original, undone_by=change.id))
        files = [file.heading for file in change.files]
        call.services.approvals.finish(request, state, outcome, result, change=change.id, files=files)
