"""Ansible itself reads the inventory, and works out its templates and vaulted values. It connects to no host."""

import base64
import configparser
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from handrail.errors import HandrailError
from handrail.text import decode

SECONDS = 90
PROJECT_DEPTH = 3  # as in PROJECT/inventories/production/hosts
VARIABLE_OF_SETTING = {
    ("defaults", "remote_user"): "ansible_user",
    ("defaults", "remote_port"): "ansible_port",
    ("defaults", "private_key_file"): "ansible_private_key_file",
    ("ssh_connection", "ssh_args"): "ansible_ssh_args",
    ("ssh_connection", "ssh_common_args"): "ansible_ssh_common_args",
    ("ssh_connection", "ssh_extra_args"): "ansible_ssh_extra_args",
}
ENVIRONMENT = {
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",  # or a typo would pass for an empty inventory
    "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
    "ANSIBLE_INVENTORY_EXPORT": "false",  # which would keep a group's variables from its hosts
    "ANSIBLE_ASK_PASS": "false",
    "ANSIBLE_BECOME_ASK_PASS": "false",
    "ANSIBLE_ASK_VAULT_PASS": "false",
    "ANSIBLE_LOAD_CALLBACK_PLUGINS": "false",
    "ANSIBLE_LOG_PATH": os.devnull,
    "ANSIBLE_NO_LOG": "false",
    "ANSIBLE_VERBOSITY": "0",
    "ANSIBLE_FORCE_COLOR": "false",
    "ANSIBLE_NOCOLOR": "true",
}
# One task on a stand-in host works out every value, where a task on each host would take a process each.
STAND_IN = "handrail-stand-in"
TEMPLATE = (
    "{% for host, name in handrail_wanted %}{% set value = hostvars[host][name] | default(none) %}"
    "{% if value is not none %}<<{{ [host, name, value | string] | to_json | b64encode }}>>{% endif %}{% endfor %}"
)


class Ansible:
    def __init__(self, source: Path) -> None:
        self.source = source.absolute()
        folders = [self.source, *self.source.parents] if source.is_dir() else list(self.source.parents)
        near = folders[:PROJECT_DEPTH]
        # Ansible is run where a person would run it, and never where the MCP client happened to start us.
        self.project = next((folder for folder in near if _has_config(folder)), folders[0])
        self._beside = folders[0]

    def listing(self) -> dict[str, Any]:
        try:
            listing: dict[str, Any] = json.loads(self._run("ansible-inventory", "--list"))
        except ValueError:
            raise HandrailError("ansible-inventory gave no JSON") from None
        return listing

    def work_out(
        self, wanted: Sequence[tuple[str, str]], masked: Sequence[str]
    ) -> dict[tuple[str, str], str]:
        """Values go by host and variable; undefined ones are left out. The stand-in does not inherit `masked`."""
        own = dict.fromkeys(masked) | {"ansible_connection": "local", "ansible_become": False}
        with tempfile.NamedTemporaryFile("w", prefix="handrail-", suffix=".json") as file:
            json.dump({"all": {"hosts": {STAND_IN: own | {"handrail_wanted": wanted}}}}, file)
            file.flush()
            task = ("-m", "ansible.builtin.debug", "-a", json.dumps({"msg": TEMPLATE}))
            said = self._run("ansible", STAND_IN, "-i", file.name, *task)
        found = (json.loads(base64.b64decode(each)) for each in re.findall(r"<<([\w+/=]+)>>", said))
        return {(host, name): value for host, name, value in found}

    def defaults(self) -> Mapping[str, str]:
        """These are the connection settings of ansible.cfg, named as the variables that override them."""
        parser = configparser.ConfigParser(inline_comment_prefixes=(";",), interpolation=None)
        try:
            parser.read(self._configs()[:1], encoding="utf-8")
        except (configparser.Error, ValueError) as error:
            raise HandrailError(f"ansible.cfg: {error}") from None
        found = {
            variable: os.environ.get(f"ANSIBLE_{key.upper()}") or parser.get(section, key, fallback="")
            for (section, key), variable in VARIABLE_OF_SETTING.items()
        }
        return {variable: re.sub(r"""^(["'])(.*)\1$""", r"\2", text) for variable, text in found.items()}

    def files(self) -> Iterator[Path]:
        """An edit to any of these may change the inventory."""
        yield from (self.source, *self._configs())
        trees = {
            folder / name for folder in (self._beside, self.project) for name in ("group_vars", "host_vars")
        }
        for tree in sorted({self.source, *trees}):
            for folder, folders, names in os.walk(tree):
                folders[:] = [name for name in folders if not name.startswith(".")]
                yield from (Path(folder, name) for name in names if not name.startswith("."))

    def _configs(self) -> list[Path]:
        """Ansible reads the first alone."""
        chosen = (
            [self.project / Path(name).expanduser()] if (name := os.environ.get("ANSIBLE_CONFIG")) else []
        )
        own = [self.project / "ansible.cfg"] if _has_config(self.project) else []
        usual = [Path.home() / ".ansible.cfg", Path("/etc/ansible/ansible.cfg")]
        return [path for path in (*chosen, *own, *usual) if os.path.isfile(path)]  # noqa: PTH113 (Path's raises)

    def _run(self, program: str, *arguments: str) -> str:
        # MCP clients give a short PATH, which may lack our own environment and pipx's.
        places = [*os.get_exec_path(), str(Path(sys.executable).parent), str(Path.home() / ".local/bin")]
        if not (found := shutil.which(program, path=os.pathsep.join(places))):
            raise HandrailError(f"The server finds no {program} on its PATH. Install ansible-core")
        try:
            done = subprocess.run(
                [found, "-i", self.source, "--playbook-dir", self.project, *arguments],
                cwd=self.project,
                env=os.environ | ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=SECONDS,
                start_new_session=True,  # so that nothing can prompt on our terminal
            )
        except OSError as error:
            raise HandrailError(f"Could not start {program}: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            raise HandrailError(f"{program} gave no answer in {SECONDS} s") from None
        if done.returncode:
            raise HandrailError(_complaint(decode(done.stderr + done.stdout)))
        return decode(done.stdout)


def _has_config(folder: Path) -> bool:
    """Like Ansible, this ignores a directory in which anyone can write."""
    return os.access(folder / "ansible.cfg", os.R_OK) and not folder.stat().st_mode & 0o002


def _complaint(said: str) -> str:
    """This keeps Ansible's messages, and leaves out the lines of the inventory that it quotes."""
    if re.search(r"vault secrets|decryption failed|undecryptable", said, re.IGNORECASE):
        return (
            "Ansible has no password that opens its vault. Set vault_password_file in ansible.cfg, "
            "or ANSIBLE_VAULT_PASSWORD_FILE for the server"
        )
    messages = re.findall(r'(?m)^(?:\[WARNING\]:|\[ERROR\]:|ERROR!|\s*"msg":)\s*(.+(?:\n[a-z/].+)*)', said)
    text = "; ".join(dict.fromkeys(" ".join(message.split()).rstrip(".") for message in messages))
    return f"Ansible says: {text[-800:] or said.strip()[-200:]}"
