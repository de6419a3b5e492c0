"""Scripts that the kernel cannot start."""

import shlex
from collections.abc import Iterable

from handrail.diagnosis import access
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import critical
from handrail.diagnosis.privileges import PRIVILEGED, Channel
from handrail.diagnosis.storage import answering, walk_all
from handrail.facts.services import interpreters


async def first_lines(ask: Collector, programs: Iterable[str], channel: Channel = PRIVILEGED) -> Findings:
    """Those whose #! line names an interpreter that is not there."""
    if not (paths := await answering(ask, filter(ask.bounds.may_read, programs))):
        return
    for program, wanted in (await ask.one(interpreters(paths), channel)).items():
        if not wanted.startswith("/"):
            continue
        if wanted.endswith("\r"):
            yield critical(
                f"{program} has Windows line ends (CRLF)",
                [f"so its #! line names {wanted[:-1]}\\r, which does not exist"],
                f"sed -i 's/\\r$//' {shlex.quote(program)}",
            )
        else:
            walk = (await walk_all(ask, [wanted])).get(wanted)
            yield critical(
                f"The interpreter of {program} does not exist: {wanted}",
                access.absence(walk) if walk and walk.missing else [],
                "Install it, or correct the #! line.",
            )
