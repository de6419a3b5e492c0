"""One change as a play whose second run changes nothing."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from handrail.export.playbook import settling
from handrail.export.playbook.document import COMMENT, Jinja
from handrail.export.playbook.hidden import PLACEHOLDER, Hidden, Task
from handrail.export.playbook.reading import steps_of
from handrail.export.playbook.steps import PYTHON, InexactError, Scene, Step, require, shell, task
from handrail.export.playbook.system import SERVICE
from handrail.hosts.shell import SYSTEM_PATH
from handrail.masking import Mask
from handrail.store.changes import Change
from handrail.text import one_line
from handrail.verdict import changers

ENVIRONMENT = {"PATH": SYSTEM_PATH, "LC_ALL": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}
MARKS = {True: "/var/lib/handrail/applied", False: "~/.handrail-applied"}  # by whether it runs as root
AGAIN = "handrail_again | default(false) | bool"
NAME_CHARACTERS = 90


class Play:
    def __init__(self, change: Change, mask: Mask, earlier: Sequence[str]) -> None:
        """`earlier` has the causes of the play before, as when one change edits and the next restarts."""
        self._change, self._earlier = change, earlier
        self._hidden = Hidden(change.id, mask)
        self._scene = Scene(change, self._hidden)
        self._mark = self._scene.register("applied")
        self._needs_mark = False
        text = self._hidden.within(change.script.text)
        try:
            require(change.script.language == "bash", "it is Python")
            self._steps = steps_of(text, self._scene)
            self._once = not settling.settles(self._steps, self._scene)
        except InexactError as error:
            self._steps, self._once = [self._exact_script(text, str(error))], True
        for step in self._steps:
            if step.cause:
                step.task.setdefault("register", self._scene.register("step"))
        self.causes = [step.task["register"] for step in self._steps if step.cause]

    def give_way_to(self, later: "Play") -> None:
        """On a second run, this play must not take back what a later one did."""
        self._once = self._once or settling.overtaken(self._steps, later._steps)

    def build(self) -> Task:
        change, tasks = self._change, list(self._tasks())
        if self._needs_mark:
            path = f"{MARKS[change.as_root]}/{change.id}"
            look = task("See whether this was applied before", "stat", path=path) | {"register": self._mark}
            mark = task(
                "Note that it was applied", "lineinfile", path=path, line=change.id, create=True, mode="0644"
            )
            tasks = [look, *tasks, mark]
        for each in tasks:
            self._hidden.fill(each)
            each["name"] = self._name(each["name"])
        when = datetime.fromtimestamp(change.started, UTC).strftime("%Y-%m-%d %H:%M UTC")
        once = " Each host notes it, and does not repeat it." * self._needs_mark
        return {
            COMMENT: [f"{change.id}: made on {change.host} at {when}.{once}"],
            "name": self._name(f"Change {change.id}: {change.description}".removesuffix(": ")),
            "hosts": "all",
            "gather_facts": False,
            "become": change.as_root,
            "tags": ["review"] if COMMENT in self._steps[0].task else None,  # to skip it is to skip its mark
            "environment": ENVIRONMENT,
            "tasks": [*self._hidden.checks(), *tasks],
        }

    def _exact_script(self, text: str, why: str) -> Step:
        title = "REVIEW, then run the approved script"
        python = self._change.script.language == "python"
        run = (
            task(title, "command", cmd=PYTHON, chdir="/", stdin=text)
            if python
            else shell(title, text, changers=changers(self._change.effects))
        )
        note = f"REVIEW: this is the exact script, because {self._name(why)}."
        claims = [(file.path, "all") for file in self._change.files]
        managed = (effect.argv[2:] for effect in self._change.effects if effect.program == "systemctl")
        claims += [(unit.removesuffix(".service"), "all") for units in managed for unit in units if unit]
        run = {COMMENT: [note], **run, "changed_when": True}
        return Step(run, "once", claims, cause=True)

    def _tasks(self) -> Iterator[Task]:
        for index, step in enumerate(self._steps):
            shared = [self._first_time()] if self._once else []
            shared += [condition for condition in step.conditions if condition.startswith("test_")]
            conditions = [*shared, *(c for c in step.conditions if c not in shared)]
            if self._once and step.kind == "start":
                step.probe = None
            elif not self._once and step.kind in ("action", "start"):
                conditions.append(self._when_due(step, self._steps[:index]))
            if step.probe:
                yield step.probe | _when(shared)
            yield step.task | _when(conditions)

    def _when_due(self, step: Step, before: Sequence[Step]) -> str:
        """Like a handler, but in the script's order. A service is started anyway, unless it is a one-off job."""
        causes = [each.task["register"] for each in before if each.cause]
        if any(each.explains for each in before):
            due = " or ".join([*(f"{name} is changed" for name in causes), AGAIN])
        else:
            earlier = (f"{name} | default({{}}) is changed" for name in (*self._earlier, *causes))
            due = " or ".join([*earlier, self._first_time()])
        if step.kind == "action":
            return due
        assert step.probe
        step.task["vars"] = {"due": Jinja(f"{{{{ {due} }}}}")}
        if step.task[SERVICE]["state"] == "restarted":
            step.task[SERVICE]["state"] = Jinja("{{ 'restarted' if due | bool else 'started' }}")
        return f"due | bool or {step.probe['register']}.status.Type | default('') != 'oneshot'"

    def _first_time(self) -> str:
        self._needs_mark = True
        return f"not {self._mark}.stat.exists or {AGAIN}"

    def _name(self, text: str) -> str:
        text = PLACEHOLDER.sub("<hidden>", self._hidden.within(text))
        name = one_line(" ".join(text.split())).replace("{", "(").replace("}", ")")
        return (
            name if len(name) <= NAME_CHARACTERS else name[: NAME_CHARACTERS - 3].rpartition(" ")[0] + " ..."
        )


def _when(conditions: list[str]) -> Task:
    return {"when": conditions[0] if len(conditions) == 1 else conditions} if conditions else {}
