"""Each way for a login to become root is an `Escalation`. No other module knows how it is done."""

import re
from dataclasses import dataclass

from handrail.hosts.frames import Output

# sudo prints this when the host's own name does not resolve, and works all the same.
UNRESOLVED_HOST = re.compile(rb"\A(?:sudo: unable to resolve host .*\n)+")
TRY_SUDO = """[ "$(id -u)" = 0 ] && exit
command -v sudo >/dev/null || { echo "sudo is not installed" >&2; exit 1; }
sudo -n sh -c umask"""


class Escalation:
    """The base class runs commands as they are."""

    program = ""  # what grants root, if anything has to
    why_not = ""  # why root is out of reach, if it is

    def wrap(self, command: str) -> str:
        """This returns sh text that runs one simple command as root, and passes its stdin on."""
        return command

    def without_noise(self, stderr: bytes) -> bytes:
        """This removes what the escalation itself printed ahead of a wrapped command's errors."""
        return stderr


class AlreadyRoot(Escalation):
    """The login is root."""


@dataclass
class NoRoot(Escalation):
    """The login cannot become root, so commands run with its own rights."""

    why_not: str


class Sudo(Escalation):
    """The login may run any command through sudo, with no password."""

    program = "sudo"

    def wrap(self, command: str) -> str:
        return f"sudo -n {command}"

    def without_noise(self, stderr: bytes) -> bytes:
        return UNRESOLVED_HOST.sub(b"", stderr)


def choose(user: str, uid: int, sudo: Output | None) -> Escalation:
    """`sudo` is the answer to TRY_SUDO, or None if the settings forbid asking."""
    if uid == 0:
        return AlreadyRoot()
    if sudo is None:
        return NoRoot("handrail's use of sudo is turned off")
    if "password is required" in sudo.error:
        return NoRoot(f"sudo needs a password for {user}, or is not allowed")
    return NoRoot(sudo.error.rpartition("\n")[2] or "sudo failed") if sudo.code else Sudo()
