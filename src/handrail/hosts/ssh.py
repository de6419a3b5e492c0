"""This module calls the system's OpenSSH, and explains its failures."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from handrail.errors import HandrailError, HostError
from handrail.hosts.shell import LIFELINE
from handrail.settings import Settings

HOST_NAME = re.compile(r"[\w:][\w.:%+-]{0,252}", re.ASCII)
ASKPASS = Path(__file__).with_name("askpass.sh")
ONE_KEY = (sys.executable, "-IS", str(Path(__file__).with_name("one_key.py")))
BOOT_ID, PROCESSES = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/ns/pid")
MACHINE_ID = Path("/etc/machine-id")
ALL_PROCESSES = "pid:[4026531836]"  # the kernel's first PID namespace, which holds every container
NOT_HERE = (
    "this machine runs the shared server, where a script could reach the tokens and keys of other callers. "
    "Scripts here need a policy rule with trusted_with_server: true"
)
ALWAYS = (
    "ControlMaster=auto",
    "ControlPersist=no",
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "PasswordAuthentication=no",
    "KbdInteractiveAuthentication=no",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=6",
    "LogLevel=ERROR",
)
REMEDIES = {
    "IDENTIFICATION HAS CHANGED|has changed and you": (
        "Its host key has changed. If a person confirms that this is expected, they can remove the old key "
        "with `ssh-keygen -R` and run `ssh {name}` once."
    ),
    "Host key verification failed": (
        "The host key is unknown. A person can check and accept it by running `ssh {name}` once."
    ),
    "Permission denied|Too many authentication failures": (
        "The login was refused. Check that `ssh {name}` works with no password, that the MCP client passes "
        "SSH_AUTH_SOCK on, or set LINUX_MCP_USER, LINUX_MCP_SSH_KEY_PATH and LINUX_MCP_KEY_PASSPHRASE. "
        "A key that a policy names is tried alone, and must have no passphrase."
    ),
    "Could not resolve hostname": "Check the name; list_hosts gives those in the SSH config.",
    "open failed|stdio forwarding failed": "The jump host was reached, but it could not reach {name}.",
    "timed out": "The connection timed out, not the command. Check that the host is up and sshd answers.",
    "refused|No route|unreachable": "Check that the host is up and that sshd listens on that port.",
}


@dataclass(frozen=True)
class Identity:
    """An identity says who logs in. What is left out is SSH's choice."""

    user: str | None = None
    key: Path | None = None
    exclusive: bool = False  # with this key alone: no agent, Kerberos, passphrase or key of the config
    elsewhere: bool = False  # the login ends at once if the name leads back to the server's own machine


def own_identity(settings: Settings) -> Identity:
    key = settings.ssh_key_path
    if not key and settings.search_for_ssh_key:
        usual = (Path.home() / ".ssh" / name for name in ("id_ed25519", "id_ecdsa", "id_rsa"))
        key = next((path for path in usual if path.exists()), None)
    return Identity(settings.user, key)


def check_name(name: str) -> None:
    if not HOST_NAME.fullmatch(name):
        raise HandrailError(
            f"{name[:80]!r} is not a host name. Give `localhost`, a name or an address, with no user or port: "
            "those come from the SSH config."
        )


def command_line(name: str, identity: Identity, control_path: Path | None, settings: Settings) -> list[str]:
    control = _path(control_path) if control_path else "none"
    options = [*ALWAYS, f"ControlPath={control}", f"ConnectTimeout={settings.command_timeout}"]
    unlocks = settings.key_passphrase and not identity.exclusive
    options.append("NumberOfPasswordPrompts=1" if unlocks else "BatchMode=yes")
    if not settings.verify_host_keys:
        options += ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"]
    else:
        options.append("StrictHostKeyChecking=yes")
        if settings.known_hosts_path:
            options.append(f"UserKnownHostsFile={_path(settings.known_hosts_path)}")
    if identity.key:
        options.append(f"IdentityFile={_path(identity.key)}")
    if identity.exclusive:
        options += ["IdentitiesOnly=yes", "IdentityAgent=none", "PreferredAuthentications=publickey"]
    script = _unless_here() + LIFELINE if identity.elsewhere else LIFELINE
    return [
        *(ONE_KEY if identity.exclusive else ("ssh",)),
        *(("-F", str(settings.ssh_config)) if settings.ssh_config else ()),
        *("-T", "-a", "-x"),
        *(("-l", identity.user) if identity.user else ()),
        *(f"-o{option}" for option in options),
        *("--", name, f"exec sh -c '{script}'"),  # these words mean the same in every login shell
    ]


def _unless_here() -> str:
    """This shell code stops on a machine that has the server among its processes."""
    if sys.platform != "linux":
        return ""
    try:
        boot, ours = BOOT_ID.read_text().strip(), str(PROCESSES.readlink())
        signs = [f'"{boot}"*"{ours}"', f'"{boot}"*"{ALL_PROCESSES}"']
        # In a container, a unit with a /proc of its own sees another boot id than a login does.
        machine = MACHINE_ID.read_text().strip() if ours != ALL_PROCESSES and MACHINE_ID.exists() else ""
        if machine.isalnum():
            signs.append(f'*"{machine}"*"{ours}"')
    except OSError as error:
        raise HostError(f"Could not tell this machine from others: {error}.") from None
    return (
        f"case $(cat {BOOT_ID} {MACHINE_ID} 2>/dev/null; readlink {PROCESSES}) in {'|'.join(signs)})"
        f' echo "{NOT_HERE}" >&2; exit 1;; esac; '
    )


def environment(settings: Settings) -> dict[str, str]:
    if not settings.key_passphrase:
        return {**os.environ, "SSH_ASKPASS_REQUIRE": "never", "SSH_ASKPASS": "false"}
    return {
        "DISPLAY": ":none",  # before 8.4, OpenSSH asks only when this is set
        **os.environ,
        "SSH_ASKPASS_REQUIRE": "force",
        "SSH_ASKPASS": str(ASKPASS),
        "LINUX_MCP_KEY_PASSPHRASE": settings.key_passphrase.get_secret_value(),
    }


def connection_failure(name: str, said: str) -> HostError:
    """The error gives ssh's own last lines, which name the hop that failed, and the remedy."""
    remedy = next((text for sign, text in REMEDIES.items() if re.search(sign, said)), "")
    cause = "; ".join(said.splitlines()[-3:]) or "the login ended without starting a shell"
    return HostError(f"Could not connect to {name}: {cause.rstrip('.')}. {remedy.format(name=name)}".strip())


def _path(path: Path) -> str:
    """This quotes a path for an option in which ssh splits words and expands `%`."""
    return '"{}"'.format(str(path.absolute()).replace("%", "%%"))
