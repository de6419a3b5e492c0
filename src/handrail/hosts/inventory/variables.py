"""A host's connection variables become a destination. Each value is checked, and none is passed on as it stands."""

import getopt
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from handrail.errors import HandrailError
from handrail.hosts.destination import Destination
from handrail.hosts.ssh import HOST_NAME

# Of two names for one thing, Ansible takes the later.
OPTION_OF = {
    "ansible_host": "hostname",
    "ansible_ssh_host": "hostname",
    "ansible_port": "port",
    "ansible_ssh_port": "port",
    "ansible_user": "user",
    "ansible_ssh_user": "user",
    "ansible_private_key_file": "identityfile",
    "ansible_ssh_private_key_file": "identityfile",
}
ARGUMENTS = ("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")
USED = (*OPTION_OF, *ARGUMENTS, "ansible_connection", "ansible_ssh_executable")
OVER_SSH = ("ssh", "smart", "paramiko", "paramiko_ssh")

IDLE_FLAGS = "46ACNTXYaknqtvx"  # none of these changes which machine answers
FLAGS = {"-F": "config", "-J": "proxyjump", "-W": "forward", "-i": "identityfile", "-l": "user", "-p": "port"}
PASSED_ON = re.compile(
    "hostkeyalias|identitiesonly|ciphers|macs|kexalgorithms|hostkeyalgorithms|pubkeyaccepted(algorithms|keytypes)"
    "|gssapiauthentication|addressfamily"
)
# handrail has its own rules for these: it checks host keys, forwards nothing and types no password.
OVERRULED = re.compile(
    r"control\w+|forward(agent|x11\w*)|serveralive\w+|connect(timeout|ionattempts)|tcpkeepalive|compression|ipqos"
    r"|stricthostkeychecking|\w+knownhostsfile|checkhostip|updatehostkeys|loglevel|batchmode|requesttty|(send|set)env"
    r"|preferredauthentications|(password|pubkey|kbdinteractive|challengeresponse)authentication"
    r"|gssapidelegatecredentials|addkeystoagent"
)
USER = re.compile(r"\w[\w.@-]{0,255}|\w[\w.-]*\\\w[\w.-]*", re.ASCII)  # also bob@REALM and DOMAIN\bob
PORT = re.compile(r"[0-9]{1,5}")
KEY_FILE = re.compile(r"[\w ./~@+,:=()-]+")
WORD = re.compile(r"[\w@.,:+^*-]+", re.ASCII)
HOP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?(?:\[(?P<ipv6>.+)\]|(?P<hostname>[^:]+))(?::(?P<port>.+))?")
MOST_JUMPS = 4
MOVE_IT = "Move it to the SSH config, which Ansible reads too"

Options = dict[str, str]  # by ssh's names, in lower case


class Reader:
    def __init__(self, project: Path, ssh_config: Path | None) -> None:
        self._project, self._ssh_config = project, ssh_config

    def destination(self, name: str, variables: Mapping[str, str]) -> Destination:
        """This raises, with a reason that completes "… cannot be used:", rather than go to another machine."""
        connection = variables.get("ansible_connection", "ssh").removeprefix("ansible.builtin.")
        if connection == "local":
            raise HandrailError(
                "its ansible_connection is local, and handrail calls this machine `localhost`"
            )
        if connection not in OVER_SSH:
            raise HandrailError(f"its ansible_connection is {connection[:40]!r}, and handrail needs ssh")
        if Path(variables.get("ansible_ssh_executable", "ssh")).name != "ssh":
            raise HandrailError("it has an ansible_ssh_executable, and handrail runs only `ssh`")
        named = _named(variables)
        address = named.pop("hostname", name)
        first, common, extra = (self._only_options(each, variables.get(each, "")) for each in ARGUMENTS)
        # In the order of Ansible's command line, where the first value counts.
        return self._checked({"hostname": address} | extra | common | named | first, MOST_JUMPS)

    def _only_options(self, variable: str, text: str) -> Options:
        options, rest = _parse(text)
        if rest:
            raise HandrailError(f"its {variable} has a word that is no option of ssh")
        return options

    def _checked(self, options: Options, jumps_left: int) -> Destination:
        if jumps_left < 0:
            raise HandrailError(f"it is behind more than {MOST_JUMPS} jump hosts")
        if config := options.pop("config", None):
            path = self._path(config)
            if path.resolve() != (self._ssh_config or Path.home() / ".ssh/config").resolve():
                raise HandrailError(
                    f"it has an SSH config of its own. Start handrail with --ssh-config {path}"
                )
        port, user, key = (options.pop(name, "") for name in ("port", "user", "identityfile"))
        if port and not (PORT.fullmatch(port) and 0 < int(port) < 65536):
            raise HandrailError("its port is not a number from 1 to 65535")
        return Destination(
            address=_matching(HOST_NAME, options.pop("hostname"), "address"),
            port=int(port) if port else None,
            user=_matching(USER, user, "user") if user else None,
            key=self._path(key) if key else None,
            jump=self._jump(
                options.pop("proxyjump", "none"), options.pop("proxycommand", "none"), jumps_left
            ),
            options=tuple(_others(options)),
        )

    def _jump(self, hops: str, command: str, jumps_left: int) -> Destination | None:
        if hops != "none":
            earlier, _, last = hops.rpartition(",")
            return self._checked(_hop(last) | {"proxyjump": earlier or "none"}, jumps_left - 1)
        if command == "none":
            return None
        program, _, arguments = command.removeprefix("exec ").partition(" ")
        options, rest = _parse(arguments) if Path(program).name == "ssh" else ({}, [])
        forwards = options.pop("forward", "") in ("%h:%p", "[%h]:%p") and len(rest) == 1
        if not (forwards or rest[1:] == ["nc", "%h", "%p"]):
            raise HandrailError(f"its ProxyCommand is more than `ssh -W %h:%p JUMP_HOST`. {MOVE_IT}")
        return self._checked(_hop(rest[0]) | options, jumps_left - 1)

    def _path(self, text: str) -> Path:
        expanded = os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})/", "~/", text))  # noqa: PTH111 (Path's raises)
        return self._project / _matching(KEY_FILE, expanded, "file name")


def is_this_machine(variables: Mapping[str, str]) -> bool:
    """An inventory may also have a `localhost` that is a forwarded port, or another address."""
    if variables.get("ansible_connection", "").removeprefix("ansible.builtin.") == "local":
        return True
    named = _named(variables)
    address, port = named.get("hostname", "localhost"), named.get("port", "22")
    return address in ("localhost", "127.0.0.1", "::1") and port == "22"


def _named(variables: Mapping[str, str]) -> Options:
    return {option: variables[name] for name, option in OPTION_OF.items() if variables.get(name)}


def _parse(text: str) -> tuple[Options, list[str]]:
    """This splits ssh's arguments into options and other words."""
    try:
        flags, rest = getopt.gnu_getopt(shlex.split(text), IDLE_FLAGS + "F:J:W:i:l:o:p:")
    except (ValueError, getopt.GetoptError) as error:
        raise HandrailError(f"handrail does not take its ssh arguments ({error}). {MOVE_IT}") from None
    options: Options = {}
    for flag, value in flags:
        if flag == "-o":
            name, *values = re.split(r"\s*=\s*|\s+", value.strip(), maxsplit=1)
            options.setdefault(name.lower(), re.sub(r'^"([^"]*)"$', r"\1", "".join(values)))
        elif flag in FLAGS:
            options.setdefault(FLAGS[flag], value)
    return options, rest


def _hop(text: str) -> Options:
    if not (found := HOP.fullmatch(text)):
        raise HandrailError("its jump host is not of the form USER@HOST:PORT")
    parts = {name: found[name] for name in ("user", "port") if found[name]}
    return parts | {"hostname": found["ipv6"] or found["hostname"]}


def _others(options: Options) -> Iterator[str]:
    for name, value in options.items():
        if PASSED_ON.fullmatch(name):
            yield f"{name}={_matching(WORD, value, name)}"
        elif not OVERRULED.fullmatch(name):
            raise HandrailError(f"handrail does not take the ssh option {name[:40]!r} from it. {MOVE_IT}")


def _matching(pattern: re.Pattern[str], value: str, what: str) -> str:
    """The error leaves out the value, which may have come from a vault."""
    if not pattern.fullmatch(value):
        raise HandrailError(f"its {what} has characters that do not belong in one")
    return value
