"""The path of a script: judged, recorded, and run once where its verdict says."""

import asyncio
import contextlib
import time
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from handrail.errors import HandrailError, HostError
from handrail.hosts import LOCALHOST, Host
from handrail.masking import MASK, contains_mask
from handrail.sandbox import Profile, Run, run_read, sandbox_of
from handrail.script import Script
from handrail.server.call import Call
from handrail.server.file_access import protected_files
from handrail.server.replies import Reply, run_reply
from handrail.settings import listed
from handrail.store.database import StoreError
from handrail.store.request import Request, State, script_facts
from handrail.text import clip
from handrail.verdict import Status, Verdict

RECORDED_BYTES = 1 << 18  # more than any script that the gatekeeper passes
ASK_INSTEAD = "Nothing was run. To ask a person, call validate_script with this script and a description."


async def judge(call: Call, script: Script, hosts: str) -> Verdict:
    """Raises with the gatekeeper's feedback unless the status is OK."""
    if not script.readonly and contains_mask(script.text):
        raise HandrailError(
            f"The script holds {MASK}, which stands for a secret that you were not shown: running it would "
            "overwrite the real one. Edit only the lines that must change. Nothing was run."
        )
    verdict = await call.services.gatekeeper.judge(script)
    if not verdict.needs_person and (own := _own_secret_named(call, script)):
        why = f"A person must approve this script. It names {own}, which is this server's own."
        verdict = replace(verdict, needs_person=True, feedback=why, warning=f"It names handrail's own {own}.")
    audit = call.services.audit
    routine = verdict.status in (Status.OK, Status.MODIFIES_SYSTEM, Status.UNCLEAR)
    (audit.note if routine else audit.record)(
        "verdict",
        caller=call.caller.name,
        host=hosts,
        **script_facts(replace(script, text=clip(script.text, RECORDED_BYTES))),
        outcome=verdict.status,
        reason=verdict.private_reason or verdict.feedback,
    )
    if verdict.status is not Status.OK:
        raise HandrailError(f"{verdict.status}: {verdict.feedback}\nNothing was run.")
    return verdict


def _own_secret_named(call: Call, script: Script) -> str:
    """The rules know the usual places for keys and state, but not those that settings name."""
    return next((path for path in protected_files(call).own if path in script.text), "")


def time_limit(call: Call, asked: int | None) -> int:
    most = max(call.settings.max_command_timeout, call.settings.command_timeout)
    if asked and asked > most:
        raise HandrailError(
            f"timeout: at most {most} seconds on this server (LINUX_MCP_MAX_COMMAND_TIMEOUT)."
        )
    return asked or call.settings.command_timeout


async def submit(
    call: Call, host: Host, script: Script, verdict: Verdict, timeout: int, **more: Any
) -> Request:
    """Stores a judged script. Where the kernel cannot keep a read to reading, a person decides."""
    sandboxed, warnings = script.readonly, []
    if sandboxed:
        with contextlib.suppress(HostError):  # running it will say so
            if not (sandbox := await sandbox_of(host)).backends:
                sandboxed = False
                warnings.append(f"{host.name} offers no read-only sandbox ({sandbox.why_none}).")
    request = Request(
        caller=call.caller.name,
        host=host.name,
        login=host.login,
        script=script,
        timeout=timeout,
        verdict=verdict,
        sandboxed=sandboxed,
        state=State.WAITING if verdict.needs_person or not sandboxed else State.READY,
        expires=time.time() + call.settings.approval_ttl,
        warnings=tuple(warnings),
        **more,
    )
    call.services.approvals.add(request)
    return request


def recall(call: Call, token: str) -> tuple[Request, Host]:
    """The caller's own request, and its host if the caller may still reach it as the same login."""
    request = call.services.approvals.get(token.strip(), call.caller.name)
    host = call.reach(request.host)
    if host.login != request.login:
        raise HandrailError(f"This token is for another login on {host.name}. Call validate_script again.")
    return request, host


async def judge_unasked(call: Call, script: Script, hosts: str) -> Verdict:
    """As `judge`, and raises too if the script needs a person."""
    verdict = await judge(call, script, hosts)
    if verdict.needs_person:
        raise HandrailError(f"{verdict.feedback}\n{ASK_INSTEAD}")
    return verdict


async def run_unasked(
    call: Call, host: Host, script: Script, verdict: Verdict, timeout: int, alone: bool = False
) -> Reply:
    """Runs what `judge_unasked` passed."""
    if not (sandbox := await sandbox_of(host)).backends:
        raise HandrailError(f"{host.name} offers no read-only sandbox ({sandbox.why_none}). {ASK_INSTEAD}")
    reply = run_reply(await read(host, script, verdict, timeout, alone=alone), timeout, call.services.mask)
    return Reply(reply.whole, is_error=reply.is_error)


async def run_command_on(call: Call, host: Host, command: str, timeout: int) -> Reply:
    """For one named host. Only here can a change run unasked, and only if the host is disposable."""
    if _is_disposable(call, host):
        as_read = await call.services.gatekeeper.judge(Script(command))
        if as_read.status is not Status.OK or as_read.needs_person or not (await sandbox_of(host)).backends:
            return await _change_disposable(call, host, Script(command, readonly=False), timeout)
    script = Script(command)
    verdict = await judge_unasked(call, script, host.name)
    async with call.heartbeat(f"running on {host.name}"):
        return await run_unasked(call, host, script, verdict, timeout)


def _is_disposable(call: Call, host: Host) -> bool:
    globs = [] if call.settings.always_confirm_scripts else listed(call.settings.disposable_hosts)
    return (
        LOCALHOST in globs if host.name == LOCALHOST else any(fnmatchcase(host.name, glob) for glob in globs)
    )


async def _change_disposable(call: Call, host: Host, script: Script, timeout: int) -> Reply:
    verdict = await judge(call, script, host.name)
    if verdict.warning:
        raise HandrailError(f"{verdict.warning}\n{ASK_INSTEAD}")
    request = await submit(call, host, script, verdict, timeout)
    await put(call, request, host, "disposable")
    call.services.approvals.answer(
        request, True, "disposable", request.nonce, "nobody: the host is disposable"
    )
    reply = await execute(call, request, host)
    return Reply(reply.whole, is_error=reply.is_error)


async def read(
    host: Host, script: Script, verdict: Verdict, timeout: int, approved: bool = False, alone: bool = False
) -> Run:
    return await run_read(host, script, Profile.of(verdict, approved), timeout, alone=alone)


async def put(call: Call, request: Request, host: Host, route: str) -> None:
    """Learns what the person must know, and opens the question."""
    approvals = call.services.approvals
    request.runs_as = (await sandbox_of(host)).system.runs_as
    denied = {(old.caller, old.host, old.script.text) for old in approvals.having(State.DENIED)}
    if (request.caller, host.name, request.script.text) in denied:
        request.warnings = (*dict.fromkeys([*request.warnings, "The same was denied earlier."]),)
    if not request.script.readonly and not request.preview:
        from handrail.server import changing

        request.preview = await changing.preview(call, request, host)
    approvals.ask(request, route)


async def execute(call: Call, request: Request, host: Host) -> Reply:
    """Runs what the store holds, never what the caller sent last."""
    await sandbox_of(host)  # an unreachable host does not use the token up
    async with call.heartbeat(f"running on {host.name}"):
        if not request.sandboxed:
            from handrail.server import changing

            change = changing.apply(call, request, host)
            return await asyncio.shield(call.services.hosts.in_background(change))  # it runs to its end
        approvals = call.services.approvals
        approvals.start(request)
        try:
            run = await read(host, request.script, request.verdict, request.timeout, bool(request.route))
        except (HandrailError, asyncio.CancelledError) as error:
            approvals.finish(request, State.FAILURE, str(error) or "cancelled", str(error))
            raise
        reply = run_reply(run, request.timeout, call.services.mask)
        with contextlib.suppress(StoreError):  # the token is used up all the same
            approvals.finish(
                request, State.FAILURE if reply.is_error else State.SUCCESS, run.ending, reply.whole
            )
        return reply
