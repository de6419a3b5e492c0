"""A read is checked against the secrets in the files that it names, when it is judged and when it runs."""

from collections.abc import Sequence

from handrail.execution.context import Context
from handrail.facts.exposure import ANSWER_BYTES, Exposure, look
from handrail.hosts import Host, Output
from handrail.sandbox import Profile, run_read, sandbox_of
from handrail.script import Script
from handrail.verdict import Effect, Kind


async def exposure(
    context: Context, host: Host, script: Script, effects: Sequence[Effect], alone: bool = False
) -> Exposure:
    """One call looks once. A script that is already known to read credentials needs no look."""
    settings, key = context.runtime.settings, (host.name, script)

    async def run(text: str) -> Output:
        ran = await run_read(
            host, Script(text), Profile(proved=True), settings.command_timeout, alone, ANSWER_BYTES
        )
        return ran.output

    if not any(e.readings for e in effects) or any(e.kind is Kind.SECRET for e in effects):
        return Exposure()
    if key not in context.exposures:
        has_narrow_sudo = bool((await sandbox_of(host)).system.escalation.listed)
        context.exposures[key] = await look(run, effects, settings.mask_secrets, has_narrow_sudo)
    return context.exposures[key]
