"""This module makes a play of one change. The play does to each host what the script would, and does it once."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from handrail.export.playbook import modules
from handrail.export.playbook.commands import NoModuleError, require
from handrail.export.playbook.modules import bash_task, task
from handrail.export.playbook.secrets import Secrets
from handrail.export.playbook.writer import COMMENT, Jinja, Task
from handrail.hosts.shell import SYSTEM_PATH
from handrail.masking import Mask
from handrail.script import Script
from handrail.verdict import Effect, changers

PYTHON = "python3 -IBuc 'import sys; exec(sys.stdin.buffer.read().decode())'"
# Root's markers are not under /var/lib/handrail, which on a shared server belongs to its unprivileged account.
ROOT_MARKERS, USER_MARKERS = "/var/lib/handrail-applied", "~/.handrail-applied"
DUE = "not handrail_marker.stat.exists or handrail_again | default(false) | bool"


@dataclass
class Repair:
    """A repair is what a play needs to know of a change."""

    id: str
    host: str
    started: float
    script: Script
    effects: tuple[Effect, ...]
    timeout: int
    as_root: bool
    verify: str


def play(repair: Repair, mask: Mask) -> Task:
    secrets = Secrets(repair.id, mask)
    tasks = [secrets.fill(each) for each in _tasks(repair, secrets)]
    when = datetime.fromtimestamp(repair.started, UTC).strftime("%Y-%m-%d %H:%M UTC")
    return {
        COMMENT: f"{repair.id}: made on {repair.host} at {when}.",
        "name": secrets.title(f"Change {repair.id}: {repair.script.description}".removesuffix(": ")),
        "hosts": "all",
        **({"serial": 1, "any_errors_fatal": True} if repair.verify else {}),
        "gather_facts": False,
        "become": repair.as_root,
        "environment": {"PATH": SYSTEM_PATH, "LC_ALL": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"},
        "tasks": [*secrets.checks(), *tasks],
    }


def _tasks(repair: Repair, secrets: Secrets) -> Iterator[Task]:
    """A host that meets the modules' conditions gets the modules, and any other gets the exact script."""
    marker = f"{ROOT_MARKERS if repair.as_root else USER_MARKERS}/{repair.id}"
    mark = task(
        "Note that it was applied", "lineinfile", path=marker, line=repair.id, create=True, mode="0644"
    )
    yield task("See whether this was applied before", "stat", path=marker) | {"register": "handrail_marker"}
    text, when = secrets.hide_in_script(repair.script.text), [DUE]
    try:
        require(repair.script.language == "bash", "it is Python")
        require(text == repair.script.text, "it holds a secret")
        require(repair.as_root, "it ran without root, where a module may change a file's owner")
        conditions, tasks = modules.translate(text)
    except NoModuleError as error:
        reason = secrets.title(str(error))
    else:
        reason, when = "modules would leave another result on this host", [DUE, "handrail_fit.rc != 0"]
        look = task("See whether modules do the same here", "command", cmd=modules.BASH, stdin=conditions)
        look |= {"when": DUE, "register": "handrail_fit", "check_mode": False}
        yield look | {"changed_when": False, "failed_when": False}
        lenient = Jinja("{{ ansible_check_mode }}")  # There, a task may miss what an earlier one would make.
        block = {"name": "Use modules", "when": [DUE, "handrail_fit.rc == 0"], "ignore_errors": lenient}
        yield block | {"block": [*tasks, mark]}
    title = "REVIEW, then run the approved script"
    if repair.script.language == "python":
        run = task(title, "command", cmd=PYTHON, chdir="/", stdin=text)
    else:
        run = bash_task(title, text, changers(repair.effects))
    run |= {COMMENT: f"REVIEW: this is the exact script, because {reason}.", "changed_when": True}
    yield {"name": "Use the script", "tags": ["review"], "when": when, "block": [run, mark]}
    if repair.verify:
        limit = f"timeout {repair.timeout} "
        verify = bash_task("Verify the change", secrets.hide(repair.verify), prefix=limit)
        verify |= {"register": "handrail_verify", "until": "handrail_verify.rc == 0"}
        verify |= {"retries": 5, "delay": 2}
        yield verify | {"changed_when": False, "when": "not ansible_check_mode"}
