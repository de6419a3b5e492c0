"""Real ansible-playbook and ansible-lint, run on what handrail exports."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from handrail.export.playbook import export
from handrail.gate.analysis import Analyzer
from handrail.masking import mask
from handrail.script import Script
from handrail.store.changes import Change
from handrail.store.request import Login, RunScript, State, Target
from handrail.verdict import Reason, Status, Verdict

BIN = Path(sys.executable).parent


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_constructor("!unsafe", lambda loader, node: loader.construct_scalar(node))


def load(playbook):
    return yaml.load(playbook, _Loader)


def playbook_of(*scripts, verify=""):
    """These scripts are exported as if root had run each with success."""

    def action(script, **more):
        return RunScript(
            script, Verdict(Status.OK, Reason.CHANGES, "", Analyzer().effects(script)), 30, **more
        )

    check = action(Script(verify)) if verify else None
    actions = [action(Script(text, readonly=False), verify=check) for text in scripts]
    changes = [Change("", "me", each, Target("web1", Login()), True, state=State.SUCCESS) for each in actions]
    return export(changes, mask)


def named(play, name):
    return next((task for task in play["tasks"] if task["name"] == name), None)


def script_task(play):
    return named(play, "Use the script")["block"][0]


def modules(play):
    """These are the modules that a play uses where it can, or `script` if it has only the exact script."""
    if not (block := named(play, "Use modules")):
        return ["script"]
    changing = (task for task in block["block"][:-1] if not task["name"].startswith("Check"))
    return [next(key for key in task if "." in key).split(".")[-1] for task in changing]


def repair(client, script, **fields):
    answer = client.change(script, **fields)
    assert not answer.is_error, answer.text
    return answer.data["change_id"]


class Ansible:
    def __init__(self, directory, playbook):
        self.directory = directory
        (directory / "repair.yml").write_text(playbook)

    def start(self, program, *words, **variables):
        env = {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(self.directory), "LC_ALL": "C.UTF-8"}
        return subprocess.Popen(
            [BIN / program, *words, "repair.yml"],
            cwd=self.directory,
            env=env | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def lint(self):
        process = self.start("ansible-lint", "--offline", "--strict", "--nocolor", "--profile=production")
        said = process.communicate()[0]
        assert process.returncode == 0, said

    def play(self, host, *words, login="", then="", fails=False):
        """Returns the names of the tasks that changed something, and keeps the output as `said`."""
        process = self.start(
            "ansible-playbook",
            *("-i", f"{host.name}{login},{then}", *words),
            ANSIBLE_PIPELINING="1",
            ANSIBLE_PYTHON_INTERPRETER="/usr/bin/python3",
            ANSIBLE_SSH_ARGS=f"-F {host.ssh_config} -o ControlMaster=auto -o ControlPersist=5",
            ANSIBLE_SSH_CONTROL_PATH_DIR=str(host.directory),
            ANSIBLE_INTERNAL_POLL_INTERVAL="0.01",
        )
        self.said = process.communicate()[0]
        assert bool(process.returncode) == fails, self.said
        tasks = re.findall(r"^TASK \[(.*)\] \*+\n((?:.+\n)*)", self.said, re.MULTILINE)
        self.results = tasks
        return [name for name, result in tasks if re.search(r"^changed: \[", result, re.MULTILINE)]
