"""An approved change is recorded, checked against its preview, saved, run, and looked at again."""

import asyncio
import time
from dataclasses import replace

from handrail.errors import AskAgainError, ConnectionLostError, HandrailError
from handrail.execution import questions, undo, wording
from handrail.execution.context import Context
from handrail.execution.results import outcome_of, result_of
from handrail.hosts import Host, system_of
from handrail.remote.changes.files import Look
from handrail.sandbox import run_change
from handrail.store.changes import Change
from handrail.store.database import StoreError
from handrail.store.preview import Code, Note
from handrail.store.request import Request, State, Undo


async def apply(context: Context, request: Request, host: Host) -> Change:
    runtime, action, shown = context.runtime, request.action, request.previews[host.name]
    change = Change(request.id, request.caller, action, request.targets[0], shown.runs_as == "root")
    change.files_complete, change.irreversible = shown.complete, shown.irreversible
    change.notes = shown.notes if isinstance(action, Undo) else ()
    runtime.approvals.start(request, change=change.id)
    saved = await _save_or_ask_again(context, request, host, change)
    runtime.changes.put(change)
    try:
        if isinstance(action, Undo):
            script = undo.restoring(runtime.changes.get(action.change), shown)
            run = await run_change(host, script, action.timeout, ())
        else:
            run = await run_change(host, action.script, action.timeout, action.verdict.effects)
    except (HandrailError, asyncio.CancelledError) as error:
        unknown = isinstance(error, ConnectionLostError | asyncio.CancelledError)
        _finish(
            context, request, change, State.UNKNOWN if unknown else State.FAILURE, str(error) or "cancelled"
        )
        if not isinstance(error, ConnectionLostError):
            raise
        return change

    change.result = result_of(run, action.timeout, runtime.mask)
    state = {None: State.UNKNOWN, 0: State.SUCCESS}.get(run.output.code, State.FAILURE)
    try:
        if saved and state is not State.UNKNOWN:
            await undo.seal(host, saved, change, runtime.mask)
    except HandrailError:
        change.files_complete = False
    try:
        _finish(context, request, change, state, outcome_of(change.result))
    except StoreError as error:  # the caller must still learn that it ran
        change.result = replace(change.result, caveats=(f"It ran, but its end was not recorded: {error}",))
    return change


async def _save_or_ask_again(context: Context, request: Request, host: Host, change: Change) -> Look | None:
    approvals, shown = context.runtime.approvals, request.previews[host.name]
    try:
        try:
            if (runs_as := (await system_of(host)).runs_as) != shown.runs_as:
                raise undo.StalePreviewError(Note.about(Code.OTHER_ACCOUNT, [runs_as]))
            watch = shown.watch
            if watch.open_ended:
                watch = undo.brought_up_to_date(
                    watch, (await questions.preview(context, request, change.target)).watch
                )
            return await undo.save(host, watch, change)
        except undo.StalePreviewError as error:
            why, fresh = error.note, await questions.preview(context, request, change.target)
    except (HandrailError, asyncio.CancelledError) as error:
        approvals.finish(request, State.FAILURE, f"Nothing was run. {error}")
        raise
    store = "" if why.code is Code.SAVING_FAILED else fresh.watch.store
    # Without accepting arrivals, a directory that is in constant use could never be cleared.
    watch = replace(fresh.watch, store=store, accepts_arrivals=fresh.watch.open_ended)
    approvals.withdraw(request, wording.sentence(why), time.time() + context.runtime.settings.approval_ttl)
    approvals.ask(request, request.route, {host.name: replace(fresh, watch=watch)}, (why,))
    raise AskAgainError(f"It was not run. {wording.sentence(why)}")


def _finish(context: Context, request: Request, change: Change, state: State, outcome: str) -> None:
    runtime, change.state = context.runtime, state
    with runtime.database.writing(durable=True):
        runtime.changes.put(change)
        if isinstance(change.action, Undo) and state is State.SUCCESS:
            runtime.changes.put(replace(runtime.changes.get(change.action.change), undone_by=change.id))
        files = list(map(wording.heading, change.files))
        runtime.approvals.finish(request, state, outcome, change=change.id, files=files)
