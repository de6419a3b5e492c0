"""This module asks this machine's OpenSSH about itself and its agent."""

import subprocess

from handrail.errors import HandrailError

SECONDS = 5


def version() -> str:
    return _run("ssh", "-V").stderr.strip().partition(",")[0]


def agent_keys() -> int:
    listing = _run("ssh-add", "-l")
    if listing.returncode and "no identities" not in listing.stdout:
        raise HandrailError(listing.stderr.strip() or "ssh-add failed")
    return 0 if listing.returncode else len(listing.stdout.splitlines())


def _run(*argv: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=SECONDS
        )
    except OSError as error:
        raise HandrailError(f"Could not start {argv[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise HandrailError(f"{argv[0]} gave no answer in {SECONDS} s") from None
