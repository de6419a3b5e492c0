"""A supervisor writes each step down in its job's status, so that another can take over from there."""

import contextlib
from typing import Any, Callable, List

from handrail.remote.changes.files import Entry
from handrail.remote.changes.restore import Restorer
from handrail.remote.changes.reversal import Reversal
from handrail.remote.changes.stores import Job
from handrail.remote.running.state import quiesce, reinstate
from handrail.remote.running.tools import Record

MOST_REPORTED = 1000  # items of any list


class Progress:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.status: Record = job.read("status")

    def note(self, **fields: Any) -> None:
        self.status.update(fields)
        with contextlib.suppress(OSError):  # a full disk must not stop the guards
            self.job.write("status", self.status, durable=self.status["phase"] in ("rebooting", "done"))

    def add(self, key: str, items: List[Any]) -> None:
        self.note(**{key: [*self.status.get(key, ()), *items][:MOST_REPORTED]})

    def attempt(self, name: str, step: Callable[[], None]) -> None:
        """A step that fails is noted, and the later ones still guard the host."""
        try:
            step()
        except Exception as error:
            self.add("errors", [f"{name} failed: {error!r}"])

    def put_back(self, saved_by: Job, entries: List[Entry], alterations: List[Record]) -> bool:
        """This restores files and then the running state, notes what it could not, and says if all went well."""
        quiesce(alterations)
        reversal = Reversal(saved_by, entries)
        restorer = Restorer(reversal)
        restorer.run()
        failures = reinstate(alterations, [step["path"] for step in reversal.steps])
        errors = [*restorer.errors, *(f"{each['subject']}: {each['error']}" for each in failures)]
        errors += [f"{path}: it has changed since" for path in reversal.conflicts]
        self.note(aside={**self.status.get("aside", {}), **restorer.aside})
        self.add("errors", errors)
        self.add("left", [*reversal.in_use, *reversal.lost, *reversal.kept])
        return not errors
