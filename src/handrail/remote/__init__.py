"""The folders here hold every program that runs on a host, and this module is the one way to send them."""

import json
import re
import secrets
import shlex
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from handrail.errors import HandrailError, HostError
from handrail.hosts import Command, Host, Output, system_of

ANSWER_LIMIT = 32 << 20
IMPORT = re.compile(r"^from handrail\.remote\.([\w.]+) import (?:\([^)]*\)|.*)$", re.M)


async def call(host: Host, module: str, timeout: float | None = None, **options: object) -> dict[str, Any]:
    """This runs a program unconfined, as root where the login can be. A lost connection runs it again."""
    system = await system_of(host)
    # The name marks it as ours in sudo's log. bash reads one line, and leaves the rest of its input to Python.
    shell = system.as_root([system.bash, "--norc", "-s", f"handrail-{secrets.token_hex(5)}"])
    text = f"{source('scripts/past_sudo_log.bash').strip()} exec {system.python} -ISB -\n{program(module, options)}"
    command = Command(f"printf %s {shlex.quote(text)} | {shell}", ANSWER_LIMIT)
    return answer((await host.run(command, timeout=timeout))[0])


def answer(output: Output) -> dict[str, Any]:
    """A program answers with one JSON object, or fails with the reason on the last line of its stderr."""
    if output.code is None:
        raise HostError("The host gave no answer in time.")
    if output.code != 0 or output.stdout_left_out or not output.stdout.endswith(b"}\n"):
        raise HandrailError(output.error.rpartition("\n")[2] or "the host gave no whole answer")
    return dict(json.loads(output.stdout))


def program(module: str, options: Mapping[str, object]) -> str:
    """This joins a module and its imports into one program for Python 3.6, which calls `main(**options)`."""
    return f"{_with_imports(module)}\nmain(**{dict(options)!a})\n"


@cache
def source(path: str) -> str:
    """This reads a file of this package without its comment lines."""
    return re.sub(r"^\s*#.*\n", "", (Path(__file__).parent / path).read_text(encoding="utf-8"), flags=re.M)


@cache
def _with_imports(module: str) -> str:
    included = set()

    def include(name: str) -> str:
        included.add(name)
        text = source(name.replace(".", "/") + ".py")
        return IMPORT.sub(lambda found: "" if found[1] in included else include(found[1]), text)

    return include(module)
