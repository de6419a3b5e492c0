"""A rehearsal runs a script that nobody has approved in a throw-away copy of the host."""

import shlex
from collections.abc import Sequence
from typing import Any

from handrail import remote
from handrail.hosts import Host
from handrail.sandbox.backends.backend import DENIED_CALLS
from handrail.sandbox.change import change_prelude
from handrail.sandbox.launch import GRACE, Launch, script_file
from handrail.sandbox.probe import sandbox_of
from handrail.script import Script
from handrail.verdict import Effect

TO_COMPARE = 15  # seconds that a rehearsal has, after the script, to find what changed


async def rehearse(
    host: Host,
    script: Script,
    module: str,
    seconds: int,
    size_mb: int,
    skipped: list[str],
    effects: Sequence[Effect],
    **options: object,
) -> dict[str, Any]:
    """The script runs under `module`, which makes the copy. The programs in `skipped` do nothing there."""
    sandbox = await sandbox_of(host)
    launch = Launch(sandbox.system, seconds + TO_COMPARE)
    launch.setup = script_file("past_sudo_log.bash")
    sandbox.facilities.start_unit(launch, "handrail rehearsal", [f"MemoryMax={size_mb + 512}M"])
    launch.through(
        module, seconds=seconds, size=f"{size_mb}m", denied=DENIED_CALLS, skipped=skipped, **options
    )
    launch.prelude += [
        f"export _DROP=; enable -n kill\n{script_file('shims.bash')}",
        *(f"_shim {shlex.quote(program)} ''" for program in skipped),
        f"_shim sleep {shlex.quote(script_file('sleep.bash'))}; _install_shims; unset TMPDIR",
        *change_prelude(sandbox.system, effects),
    ]
    command = launch.cancellable(script, remote.ANSWER_LIMIT)
    return remote.answer((await host.run(command, timeout=launch.timeout + GRACE))[0])
