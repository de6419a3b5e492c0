"""A rehearsal runs a script that nobody has approved in a throw-away copy of the host."""

import re
import shlex
from collections.abc import Sequence
from posixpath import basename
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
TO_TEST = 10  # and then to run config tests
FUNCTION_NAME = re.compile(r"[\w./+@:,-]+", re.ASCII)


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
    """The script runs under `module`, which makes the copy. The programs in `skipped` do nothing there.

    Each of those is a name or an absolute path.
    """
    sandbox = await sandbox_of(host)
    seconds, to_compare, to_test = (each * sandbox.slowness for each in (seconds, TO_COMPARE, TO_TEST))
    launch = Launch(sandbox.system, seconds + to_compare + to_test)
    launch.setup = script_file("past_sudo_log.bash")
    sandbox.facilities.start_unit(launch, "handrail rehearsal", [f"MemoryMax={size_mb + 512}M"])
    handled = {word for e in effects if e.files_only for word in (*e.argv[1:], *e.paths) if word}
    launch.through(
        module,
        seconds=seconds,
        test_seconds=to_test,
        size=f"{size_mb}m",
        denied=DENIED_CALLS,
        skipped=skipped,
        handled=sorted(word for word in handled if len(word) < 256),
        **options,
    )
    launch.prelude += [
        f"export _DROP=; enable -n kill\n{script_file('shims.bash')}",
        *sandbox.facilities.domain_shims({effect.program for effect in effects if effect.files_only}),
        *_stand_ins(skipped, effects),
        f"_shim sleep {shlex.quote(script_file('sleep.bash'))}; _install_shims; unset TMPDIR",
        *change_prelude(sandbox.system, effects),
    ]
    command = launch.cancellable(script, remote.ANSWER_LIMIT)
    return remote.answer((await host.run(command, timeout=launch.timeout + GRACE))[0])


def _stand_ins(skipped: list[str], effects: Sequence[Effect]) -> list[str]:
    """This bash catches a name on PATH, and a path with a function, so the program's file can still be edited."""
    names = {basename(program) for program in skipped}
    typed = [e.argv[0] for e in effects if e.argv and e.argv[0] and not e.files_only]
    paths = {word for word in (*skipped, *typed) if "/" in word and basename(word) in names}
    return [
        script_file("stand_ins.bash"),
        *(f"_stand_in {shlex.quote(program)}" for program in skipped),
        *(f"function {path} {{ _skip {path}; }}" for path in sorted(paths) if FUNCTION_NAME.fullmatch(path)),
    ]
