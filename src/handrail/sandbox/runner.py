"""Running a script: a read inside the best sandbox that was seen to hold, a change on the real host."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from handrail.errors import HandrailError, HostError
from handrail.hosts import Command, Host, Output
from handrail.hosts.frames import Exchange
from handrail.sandbox import walls
from handrail.sandbox.abilities import Abilities, survey
from handrail.sandbox.caveats import REAL_READ_ONLY_MOUNTS, caveats
from handrail.sandbox.grants import Grants
from handrail.sandbox.launch import Launch
from handrail.sandbox.sigpipe import must_finish
from handrail.sandbox.standing import standing_of
from handrail.sandbox.walls import Wall
from handrail.script import Need, Script

GRACE = 4  # seconds beyond the host's own deadline before we stop waiting
OUTPUT_LIMIT = 128 << 10
INSPECTION_LIMIT = 32 << 20
NO_UNIT = re.compile(rb"Failed to (?:connect to|create) .*bus|Failed to start transient")
# Our own sudo says this when the host's name does not resolve, and works all the same.
SUDO_GRUMBLE = re.compile(rb"\A(?:sudo: unable to resolve host .*\n)+")
CUT_SHORT = "Its end was not seen: something on the host stopped it, or D-Bus. The output may be partial."

# Tries a write that anyone may make, and a socket (UDP, so nothing is sent). Both must be refused.
CANARY = """
said=$({ : >/dev/shm/$NAME || : >/tmp/$NAME; } 2>&1) && { rm -f /dev/shm/$NAME /tmp/$NAME; said=; }
[[ $said == *Read-only* || $said == *denied* ]] || { echo "it lets a script write files" >&2; exit 1; }
if { : >/dev/udp/127.0.0.1/9; } 2>/dev/null; then echo "it lets a script use the network" >&2; exit 1; fi
echo holds
"""


@dataclass(frozen=True)
class Sandbox:
    can: Abilities
    walls: tuple[Wall, ...]  # those seen to hold, best first
    failures: tuple[str, ...]  # why others did not

    @property
    def why_none(self) -> str:
        return "; ".join(self.failures) or "it lacks bash, or setpriv, or both python3 and systemd with sudo"


@dataclass(frozen=True)
class Run:
    output: Output
    timed_out: bool
    caveats: tuple[str, ...] = ()  # what the sandbox blocked or distorted

    @property
    def ending(self) -> str:
        return "timed out" if self.timed_out else f"exit code {self.output.code}"


async def sandbox_of(host: Host) -> Sandbox:
    return await host.learn(_probe)


async def run_read(
    host: Host, script: Script, grants: Grants, timeout: int, limit: int = OUTPUT_LIMIT, alone: bool = False
) -> Run:
    """With `alone`, it always gets a sandbox of its own."""
    sandbox = await sandbox_of(host)
    if not sandbox.walls:
        raise HandrailError(f"{host.name} offers no read-only sandbox: {sandbox.why_none}.")
    wall = _best_wall(sandbox, grants)
    if wall is Wall.LANDLOCK:  # there, every program sees the true mounts
        grants = replace(
            grants, programs=tuple(item for item in grants.programs if item[1] is not Need.MOUNTS)
        )
    in_unit = Wall.SYSTEMD in sandbox.walls
    launch = Launch(sandbox.can, timeout, signs_off=in_unit)
    walls.confine(launch, wall, script, grants, in_unit)
    standing = await host.learn(standing_of)
    may_share = wall is Wall.SYSTEMD and not alone and standing.suits(grants, timeout)
    if may_share and (shared := await standing.run(launch, script, limit)):
        return Run(shared, shared.code is None, caveats(sandbox.can, wall, script, grants, shared, []))
    listing = REAL_READ_ONLY_MOUNTS if Need.MOUNTS in grants.needs else ":"
    command, started = until_abandoned(launch, script, limit), time.monotonic()
    if grants.proved:
        mounts, output = await host.run(listing, command, timeout=timeout + GRACE)
    else:  # it may give a daemon orders, so it is never repeated
        (mounts,), output = await host.run(listing), await host.run_once(command, timeout + GRACE)
    output = _own_words(output)
    if in_unit and output.code and not output.stdout and NO_UNIT.match(output.stderr):
        host.unlearn(_probe)
        if Wall.SYSTEMD not in (await sandbox_of(host)).walls:
            return await run_read(host, script, grants, timeout, limit)
    said = caveats(sandbox.can, wall, script, grants, output, mounts.text.split())
    # systemd-run also ends with 0 when the script is terminated, and when it loses D-Bus.
    if in_unit and output.code == 0 and launch.name.encode() not in output.stderr:
        output, said = replace(output, code=255), (*said, CUT_SHORT)
    output = replace(output, stderr=output.stderr.replace(launch.name.encode(), b"", output.code == 0))
    return Run(output, _timed_out(output, started, timeout), said)


async def run_change(host: Host, script: Script, timeout: int, changers: Iterable[str] = ()) -> Run:
    """As root where possible. It outlives a lost connection, and what it leaves running stays if it ends in time.

    `changers` are its programs that may do more than read.
    """
    sandbox = await sandbox_of(host)
    launch = _unconfined(sandbox, timeout)
    launch.prelude.append(must_finish(changers))
    command = Command(launch.command(script), OUTPUT_LIMIT, relayed=True)
    started = time.monotonic()
    output = await host.run_once(command, timeout + GRACE)
    if timed_out := _timed_out(output, started, timeout):
        host.run_later(launch.stop(), 0)  # without Python, what left its process group is still there
    return Run(_own_words(output), timed_out)


async def inspect(host: Host, *commands: Command | str, grants: Grants | None = None) -> list[Output]:
    """As `Host.run`, for handrail's own probes: able to read everything, where the login can become root."""
    sandbox = await sandbox_of(host)
    if not (sandbox.can.root and sandbox.walls):
        return await host.run(*commands)
    exchange = Exchange([Command(command) if isinstance(command, str) else command for command in commands])
    script = Script(f"set +euo pipefail\n{exchange.request}")
    timeout = host.settings.command_timeout
    run = await run_read(host, script, grants or Grants(proved=True), timeout, INSPECTION_LIMIT, alone=True)
    if run.output.stdout_left_out or run.output.stderr_left_out:
        raise HostError(f"{host.name} answered with more than {INSPECTION_LIMIT >> 20} MB.")
    exchange.stdout.feed(run.output.stdout)
    exchange.stderr.feed(run.output.stderr)
    if not exchange.complete and not run.timed_out:
        raise HostError(f"The read-only sandbox on {host.name} failed: {run.output.error[-300:]}")
    return exchange.outputs()


async def _probe(host: Host) -> Sandbox:
    """A wall is trusted only once a harmless write and a socket were seen to fail behind it."""
    can = await survey(host)
    tried, canaries = walls.candidates(can), []
    for wall in tried:
        launch = Launch(can, min(10, host.settings.command_timeout))
        script = Script(f"NAME={launch.name}{CANARY}")
        walls.confine(launch, wall, script, Grants(), unit=wall is Wall.SYSTEMD)
        canaries.append(Command(launch.command(script), relayed=True))
    if not tried:
        return Sandbox(can, (), ())
    results = await host.run(*canaries)
    if any(result.code is None for result in results):
        raise HostError(f"{host.name} did not start a sandbox in time. Check its load, and systemd.")
    failures = {
        wall: result.error for wall, result in zip(tried, results, strict=True) if result.text != "holds\n"
    }
    return Sandbox(
        can,
        tuple(wall for wall in tried if wall not in failures),
        tuple(f"{wall}: {(error.splitlines() or ['failed'])[-1]}" for wall, error in failures.items()),
    )


def _best_wall(sandbox: Sandbox, grants: Grants) -> Wall:
    if sandbox.can.root and not grants.proved and Wall.NAMESPACE in sandbox.walls:
        return Wall.NAMESPACE  # the one that can hide daemons' sockets
    hampered = grants.needs & {Need.PROCESSES, Need.ROOT, Need.OVERLAY}
    if Need.MOUNTS in grants.needs and not hampered and Wall.LANDLOCK in sandbox.walls:
        return Wall.LANDLOCK
    return sandbox.walls[0]


def until_abandoned(launch: Launch, script: Script, limit: int) -> Command:
    """The shell sends TERM when its caller cancels or the connection ends."""
    return Command(
        f"trap {launch.stop_as_trap} TERM; {launch.command(script)} & wait $!", limit, relayed=True
    )


def _unconfined(sandbox: Sandbox, timeout: int) -> Launch:
    can = sandbox.can
    launch = Launch(can, timeout)
    if in_unit := Wall.SYSTEMD in sandbox.walls:
        launch.in_scope("handrail approved change", ["MemoryMax=80%"])
    if can.python:
        launch.through("remote.confinement.supervise", timeout=timeout, in_unit=in_unit)
    else:
        launch.argv += ["setsid", "-w", "timeout", "-s", "KILL", str(timeout), "env", f"RUN={launch.name}"]
    if can.root:
        launch.prelude.append("export HOME=~root USER=root LOGNAME=root; umask 022")  # as in its rehearsal
    launch.prelude.append("export DEBIAN_FRONTEND=noninteractive")
    return launch


def _own_words(output: Output) -> Output:
    return replace(output, stderr=SUDO_GRUMBLE.sub(b"", output.stderr))


def _timed_out(output: Output, started: float, timeout: int) -> bool:
    return output.code is None or (output.code != 0 and time.monotonic() - started >= timeout)
