"""A change that must fail for want of root is turned back before anybody is asked about it."""

import shlex
from collections.abc import Iterator, Sequence

from handrail.errors import HandrailError
from handrail.hosts import Host, System, system_of
from handrail.hosts.root import Careful, OnTerminal
from handrail.sandbox.listed import is_listed, sudo_words
from handrail.verdict import Effect, Kind, Need

MOST_CHECKED = 50  # commands
CANNOT = 98
ACCOUNT_TOOLS = {"useradd", "usermod", "userdel", "groupadd", "groupmod", "groupdel", "chpasswd"}
PACKAGE_MANAGERS = {"dnf", "yum", "apt", "apt-get"}
PACKAGE_ACTIONS = {"install", "reinstall", "remove", "purge", "upgrade", "update", "downgrade"}
HAS_POLKIT = "[ -e /usr/lib/polkit-1/polkitd -o -e /usr/libexec/polkitd ]"
# What exists must be writable, or be replaced in its directory. The rest is made in its nearest parent.
CAN_WRITE = """can_write() {
    [ -w "$1" -o -O "$1" ] && return
    while set -- "$(dirname -- "$1")"; [ ! -e "$1" ]; do :; done; [ -w "$1" -o -O "$1" ]
}"""


async def refuse_if_doomed(host: Host, effects: Sequence[Effect]) -> None:
    """Only what is certain counts: polkit, for one, may let a plain login restart a unit."""
    if (system := await system_of(host)).root or not host.settings.use_sudo:
        return
    changes = [effect for effect in effects if effect.kind not in (Kind.READ, Kind.SECRET)]
    if escalated := [effect for effect in changes if Need.SUDO in effect.needs]:
        # What those commands do may open the way for the others. What doas.conf permits is not known.
        by_sudo = (e for e in escalated if not system.has_doas or e.command.startswith("sudo "))
        checks = [(effect, _may_sudo(system, effect)) for effect in by_sudo]
    else:
        checks = [(effect, text) for effect in changes for text in _may_do_alone(effect)]
    del checks[MOST_CHECKED:]
    if not checks:
        return
    outputs = await host.run(*(f"{text} || exit {CANNOT}" for _, text in checks))
    for (effect, _), output in zip(checks, outputs, strict=True):
        if output.code == CANNOT:
            raise HandrailError(
                f"Line {effect.line} ({effect.summary}) needs root on {host.name}, and {system.why_not_root}. "
                f"{system.escalation.remedy}.\nNobody was asked, and nothing was run."
            )


def _may_do_alone(effect: Effect) -> Iterator[str]:
    """Each is sh text that fails if the login lacks the right."""
    if effect.files_only:
        paths = (path for path in effect.paths if path and path.startswith("/") and "*" not in path)
        yield from (f"{CAN_WRITE}; can_write {shlex.quote(path)}" for path in paths)
    elif effect.program == "systemctl" and "--user" not in effect.argv:
        yield HAS_POLKIT
    elif effect.program in ACCOUNT_TOOLS or (
        effect.program in PACKAGE_MANAGERS and PACKAGE_ACTIONS.intersection(effect.argv)
    ):
        yield "false"


def _may_sudo(system: System, effect: Effect) -> str:
    """A script that is not root is never given the password, so sudo is asked without it."""
    if not system.escalation.listed:
        return "false"
    sudo = OnTerminal("sudo", system.python) if system.requires_tty else Careful()
    words = sudo_words(effect)
    return is_listed(sudo, words) if words else f"{sudo.wrap(['-l'])} >/dev/null"
