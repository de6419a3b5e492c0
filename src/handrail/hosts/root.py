"""Each way for a login to become root is an `Escalation`. No other module knows how it is done."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from handrail.hosts.passwords import VARIABLE

# sudo prints this when the host's own name does not resolve, and works all the same.
UNRESOLVED_HOST = re.compile(rb"\A(?:sudo: unable to resolve host .*\n)+")
NEEDS_PASSWORD = "a password is required"
# With no terminal, sudo runs its askpass program with the prompt as the argument. This one ends sudo there,
# before PAM counts a failure and before sudo mails one. It needs no file, so a noexec /tmp does not matter.
_END_SUDO = (
    f'BEGIN {{ print "sudo: {NEEDS_PASSWORD}" >"/dev/stderr"; getline <"/proc/self/stat"; '
    'system("kill -KILL " $4) }'
)
NEVER_ANSWER = f"DISPLAY= SUDO_ASKPASS=/usr/bin/awk SUDO_PROMPT={shlex.quote(_END_SUDO)}"


class Escalation:
    """The base class runs commands as they are."""

    program = ""  # what grants root, if anything has to
    why_not = ""  # why root is out of reach, if it is
    remedy = ""  # what a person can do about that
    listed: "Escalation | None" = None  # runs the commands that sudoers lists, for a login with no root shell
    with_password = False

    def wrap(self, words: Sequence[str]) -> str:
        """This returns sh text that runs one program as root, and passes its stdin on."""
        return shlex.join(words)

    def without_noise(self, stderr: bytes) -> bytes:
        """This removes what the escalation itself printed ahead of a wrapped command's errors."""
        return UNRESOLVED_HOST.sub(b"", stderr) if self.program else stderr


class AlreadyRoot(Escalation):
    """The login is root."""


@dataclass
class NoRoot(Escalation):
    """The login cannot become root, so commands run with its own rights."""

    why_not: str
    remedy: str = ""
    listed: Escalation | None = None


@dataclass
class Unasked(Escalation):
    """sudo or doas asks the login for nothing."""

    program: str

    def wrap(self, words: Sequence[str]) -> str:
        return shlex.join([self.program, "-n", *words])


class Careful(Escalation):
    """This is for a sudo that may ask. Under mail_badpass, even `sudo -n` mails an alert if it would have.

    Where no mail can be sent, -n is still better: it starts no PAM module, such as a fingerprint reader's.
    """

    program = "sudo"

    def wrap(self, words: Sequence[str]) -> str:
        return (
            f"{NEVER_ANSWER} sudo -k $([ -x /usr/sbin/sendmail ] && echo -A || echo -n) {shlex.join(words)}"
        )


@dataclass
class OnTerminal(Escalation):
    """sudo or doas gets a terminal from remote/root/terminal.py, for a password or for requiretty."""

    program: str = field()  # with no default, unlike the base class's
    python: str
    with_password: bool = False

    def wrap(self, words: Sequence[str]) -> str:
        # With -k, sudo leaves no time stamp that a script could use.
        options = ["-k", "-p", "password for handrail: "] if self.program == "sudo" else []
        is_shell = list(words[1:3]) == ["--norc", "-s"]
        terminal = on_terminal(self.python, is_shell, self.with_password)
        command = f"{terminal} {shlex.join([self.program, *options, *words])}"
        if not self.with_password:
            return command
        # The password goes to descriptor 5, and the command keeps its own stdin.
        return f"""{{ {{ printf '%s\\n' "${VARIABLE}" | {command} 5<&0 <&6 6<&-; }} 6<&0; }}"""


def on_terminal(python: str, is_shell: bool = False, with_password: bool = False) -> str:
    """These words run the rest of a command line on a terminal."""
    call = f"main(shell={is_shell}, with_password={with_password})"
    return shlex.join([python, "-ISBc", _terminal_program() + call])


@cache
def _terminal_program() -> str:
    text = (Path(__file__).parents[1] / "remote/root/terminal.py").read_text(encoding="utf-8")
    return re.sub(r'(?s) *""".*?"""\n', "", text)
