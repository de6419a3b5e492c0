"""This module asks this machine's OpenSSH about itself, its config and its agent."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence

from handrail.errors import HandrailError

SECONDS = 5


def version() -> str:
    return _run("ssh", "-V").stderr.strip().partition(",")[0]


def agent_keys() -> int:
    listing = _run("ssh-add", "-l")
    if listing.returncode and "no identities" not in listing.stdout:
        raise HandrailError(listing.stderr.strip() or "ssh-add failed")
    return 0 if listing.returncode else len(listing.stdout.splitlines())


async def resolve(argv: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """This gives the options that this `ssh` command would use, or none if it fails: then the command says why."""
    try:
        process = await asyncio.create_subprocess_exec(
            *(argv[0], "-G", *argv[1:]),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=env,
            start_new_session=True,
        )
    except OSError:
        return {}
    try:
        said, _ = await process.communicate()
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with the command of a `Match exec`
        await process.wait()
        raise
    return dict(line.partition(" ")[::2] for line in os.fsdecode(said).splitlines())


def _run(*argv: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=SECONDS
        )
    except OSError as error:
        raise HandrailError(f"Could not start {argv[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise HandrailError(f"{argv[0]} gave no answer in {SECONDS} s") from None
