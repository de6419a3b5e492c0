"""These checks find scripts that the kernel cannot start."""

import shlex
from collections.abc import Iterable

from handrail.diagnosis import access
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import critical
from handrail.diagnosis.privileges import PRIVILEGED, Channel
from handrail.diagnosis.storage import answering, walk_all
from handrail.facts.services import interpreters


async def first_lines(ask: Collector, programs: Iterable[str], channel: Channel = PRIVILEGED) -> Findings:
    """This finds the scripts whose #! line names an interpreter that is not there."""
    if not (paths := await answering(ask, programs)):
        return
    for script in await ask.one(interpreters(paths), channel):
        program, wanted = script.path, script.text or ""
        if not wanted.startswith("/"):
            continue
        if wanted.endswith("\r"):
            evidence = [f"so its #! line names {wanted[:-1]}\\r, which does not exist"]
            step = f"sed -i 's/\\r$//' {shlex.quote(program)}"
            yield critical("script-crlf", program, f"{program} has Windows line ends (CRLF)", evidence, step)
        else:
            walk = (await walk_all(ask, [wanted])).get(wanted)
            title = f"The interpreter of {program} does not exist: {wanted}"
            evidence = access.absence(walk) if walk and walk.missing else []
            step = "Install it, or correct the #! line."
            yield critical("interpreter-missing", program, title, evidence, step)
