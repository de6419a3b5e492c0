"""An approved change runs on the real host, as root where the login can be."""

import time
from collections.abc import Sequence

from handrail.hosts import Command, Host, System
from handrail.sandbox.launch import GRACE, OUTPUT_LIMIT, Launch, Run, forgive_sigpipe, script_file
from handrail.sandbox.probe import sandbox_of
from handrail.script import Script
from handrail.verdict import Effect, changers, pipe_writers


def change_command(system: System, script: Script, effects: Sequence[Effect]) -> str:
    """This returns sh text that runs the script with no limit, for a shell that has the rights of a change."""
    return Launch(system, 0, escalate=False, prelude=change_prelude(system, effects)).command(script)


async def run_unsupervised(host: Host, script: Script, timeout: int, effects: Sequence[Effect]) -> Run:
    """This is for a host that cannot have a supervisor. The script outlives a lost connection; its result does not."""
    sandbox = await sandbox_of(host)
    launch = Launch(sandbox.system, timeout, prelude=change_prelude(sandbox.system, effects))
    if sandbox.has_units:
        launch.in_scope("handrail approved change", ["MemoryMax=80%"])
    launch.argv += ["setsid", "-w", "timeout", "-s", "KILL", str(timeout), "env", f"RUN={launch.name}"]
    command, started = Command(launch.command(script), OUTPUT_LIMIT, relayed=True), time.monotonic()
    output = await host.run_once(command, timeout + GRACE)
    if timed_out := launch.timed_out(output, started):
        host.run_later(launch.stop, 0)  # what left its process group is still there
    return Run(launch.without_noise(output), timed_out)


def change_prelude(system: System, effects: Sequence[Effect]) -> list[str]:
    """A change and its rehearsal start from the same environment."""
    account = "export HOME=~root USER=root LOGNAME=root" if system.root else ""
    sigpipe = forgive_sigpipe(pipe_writers(effects), changers(effects))
    return [account, f"umask {system.umask}", sigpipe, script_file("unattended_packages.bash")]
