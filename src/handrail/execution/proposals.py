"""A script's life begins here: it is judged, and stored as a request unless it is refused."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from handrail.errors import HandrailError, HostError
from handrail.execution import questions, wording
from handrail.execution.context import Context, login_of
from handrail.gate.decision import Circumstances, decide
from handrail.gate.feedback import verdict_on
from handrail.hosts import LOCALHOST, Host
from handrail.sandbox import sandbox_of
from handrail.script import Script
from handrail.settings import Settings, listed
from handrail.store.changes import Change
from handrail.store.request import Action, Request, Route, RunScript, State, Target, Undo, script_facts
from handrail.text import clip
from handrail.verdict import Reason, Status, Verdict

RECORDED_BYTES = 1 << 18  # more than any script that the gatekeeper passes


async def judge(
    context: Context, script: Script, names: str, hosts: Sequence[Host] = (), one_call: bool = False
) -> Verdict:
    """This records the verdict, and raises if the script is refused.

    Only the tools that work in `one_call` change a disposable host unasked: the peer's always ask.
    """
    runtime = context.runtime
    verdict = await _verdict(context, script, hosts, one_call)
    routine = verdict.status in (Status.OK, Status.MODIFIES_SYSTEM, Status.UNCLEAR)
    (runtime.audit.note if routine else runtime.audit.record)(
        "verdict",
        caller=context.caller,
        host=names,
        **script_facts(replace(script, text=clip(script.text, RECORDED_BYTES))),
        outcome=verdict.status,
        reason=verdict.private_reason or verdict.feedback,
    )
    if verdict.reason.refuses:
        raise HandrailError(f"{verdict.status}: {verdict.feedback}\nNothing was run.")
    return verdict


async def runs_unasked(context: Context, script: Script, host: Host) -> bool:
    return (await _verdict(context, script, [host], one_call=False)).reason.runs


async def _verdict(context: Context, script: Script, hosts: Sequence[Host], one_call: bool) -> Verdict:
    settings, review = context.runtime.settings, await context.runtime.gatekeeper.review(script)
    given = Circumstances(
        settings.always_confirm_scripts,
        own_file=next((path for path in context.own_files if path in script.text), ""),
        disposable=one_call and bool(hosts) and all(is_disposable(settings, host) for host in hosts),
    )
    if script.readonly and not decide(review, given).refuses:
        for host in hosts:
            with contextlib.suppress(HostError):  # running the script will say so
                if not (sandbox := await sandbox_of(host)).backends:
                    given = replace(given, no_sandbox=sandbox.why_none)
    return verdict_on(review, given)


def submit(context: Context, action: Action, hosts: Sequence[Host]) -> Request:
    """This stores a judged action. Only a read that the verdict lets run is ready without an answer."""
    ready = isinstance(action, RunScript) and action.verdict.reason is Reason.READS
    expires = time.time() + context.runtime.settings.approval_ttl
    request = Request(
        context.caller, action, _targets(hosts), State.READY if ready else State.WAITING, expires
    )
    context.runtime.approvals.add(request)
    return request


async def resume_or_submit(context: Context, action: Action, hosts: Sequence[Host]) -> Request:
    """A call that is repeated unchanged goes on with the request that it made before."""
    wanted = (context.caller, action, _targets(hosts))
    for request in context.runtime.approvals.having(
        State.WAITING, State.APPROVED, State.EXECUTING, State.DENIED
    ):
        is_open = request.route not in (Route.NONE, Route.DISPOSABLE) and not request.denial_reported
        if is_open and (request.caller, request.action, request.targets) == wanted:
            return request
    request = submit(context, action, hosts)
    if isinstance(action, RunScript) and action.verdict.reason is Reason.DISPOSABLE:
        await questions.approve_unasked(context, request)
    return request


async def propose_undo(context: Context, change: Change) -> Request:
    host = context.host_of(change.target)
    if change.state is State.EXECUTING:
        raise HandrailError(f"{change.id} is still running.")
    purpose = f"Restore the files changed by: {wording.purpose(change)[:200]}"
    undo = Undo(change.id, purpose, context.runtime.settings.command_timeout)
    return await resume_or_submit(context, undo, [host])


def recall(context: Context, token: str) -> Request:
    """This finds the caller's own request, provided that the caller may still reach its hosts."""
    request = context.runtime.approvals.get(token.strip(), context.caller)
    for target in request.targets:
        context.host_of(target)
    return request


def time_limit(settings: Settings, asked: int | None) -> int:
    most = max(settings.max_command_timeout, settings.command_timeout)
    if asked and asked > most:
        raise HandrailError(
            f"timeout: at most {most} seconds on this server (LINUX_MCP_MAX_COMMAND_TIMEOUT)."
        )
    return asked or settings.command_timeout


def is_disposable(settings: Settings, host: Host) -> bool:
    globs = listed(settings.disposable_hosts)
    if host.name == LOCALHOST:
        return LOCALHOST in globs
    return any(fnmatchcase(host.name, glob) for glob in globs)


def _targets(hosts: Sequence[Host]) -> tuple[Target, ...]:
    return tuple(Target(host.name, login_of(host)) for host in hosts)
