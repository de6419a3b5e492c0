"""From the moment that its files are saved, a supervisor on the host is in charge of a change.

    run -> compare -> verify -> await a new login -> keep
              \\________\\______________\\_________-> put back

It needs no server, and writes each step down, so that another can take over after a crash or a reboot.
"""

import contextlib
import os
import subprocess
import sys
import time
from typing import Any, Dict, List

from handrail.remote.changes.detaching import boot_id, is_shutting_down, remove_resume_unit, resume_after_boot
from handrail.remote.changes.files import Entry, without_text
from handrail.remote.changes.restore import Restorer
from handrail.remote.changes.reversal import Reversal
from handrail.remote.changes.script_run import ScriptRun, shell_input
from handrail.remote.changes.snapshot import (
    MANIFEST_FORMAT,
    compare,
    free_unchanged_content,
    mark_others_work,
    outline,
    read_manifest,
)
from handrail.remote.changes.stores import Job, all_jobs
from handrail.remote.changes.watch import covers
from handrail.remote.changes.way_in import access_entries
from handrail.remote.running.access import login_problems
from handrail.remote.running.state import capture_state, failed_units, quiesce, reinstate, state_alterations
from handrail.remote.running.tools import Record, tool_output

LOGIN_SECONDS, LOGIN_AGAIN_SECONDS, LOGIN_AFTER_BOOT_SECONDS = 20, 12, 60
VERIFY_SECONDS, RELOAD_SECONDS = 5, 0.5
MOST_REPORTED = 1000  # entries
STATE_KINDS = {"unit": "units", "firewall": "firewall", "sysctl": "sysctl"}  # all others are "network"


class Supervisor:
    """`order` is what the server sent, and `before` is the snapshot of files and running state."""

    def __init__(self, job: Job, order: Record, before: Record) -> None:
        self.job, self.order, self.before = job, order, before
        self.status: Record = job.read("status")
        self.manifest = read_manifest(job) or {}
        self.rebooted = self.status["boot"] != boot_id()

    def conduct(self, resuming: bool) -> None:
        """A step that fails is noted, and the later ones still guard the host."""
        self._attempt(self._take_over if resuming else self._run)
        shutting_down = self._is_shutting_down()
        if not self.manifest:
            self._attempt(self._compare, shutting_down=shutting_down)
        if shutting_down:
            self._note(phase="rebooting")
            resume_after_boot(self.job, sys.executable)
            return
        self._attempt(self._check)
        self._attempt(self._guard_access)
        remove_resume_unit(self.job)
        self._note(phase="done", rebooted=self.rebooted)
        self.job.discard("order", "before", "resume.py", "reserve", "stop", "confirmed", "transaction")
        if self.manifest:
            free_unchanged_content(self.job, self.manifest["entries"])
        if self.rebooted and self.status.get(
            "access_restored"
        ):  # it booted from the files that are now put back
            tool_output("systemctl", "reboot")

    def _attempt(self, step: Any, **options: Any) -> None:
        try:
            step(**options)
        except Exception as error:
            self._add("errors", [f"{step.__name__.strip('_').replace('_', ' ')}: {error!r}"])

    def _note(self, **fields: Any) -> None:
        self.status.update(fields)
        with contextlib.suppress(OSError):  # a full disk must not stop the guards
            self.job.write("status", self.status, durable=self.status["phase"] in ("rebooting", "done"))

    def _add(self, key: str, items: List[Any]) -> None:
        self._note(**{key: [*self.status.get(key, ()), *items][:MOST_REPORTED]})

    def _run(self) -> None:
        order = self.order
        if order["reboots"]:
            resume_after_boot(self.job, sys.executable)
        if "undo" in order:
            ended = self._undo(Job(order["undo"]), set(order["foreseen"]))
        else:
            ended = ScriptRun(self.job, order["command"], order["timeout"]).wait()
        self._note(phase="checking", **ended)

    def _undo(self, original: Job, shown: "set[str]") -> Record:
        manifest = read_manifest(original) or {}
        entries = [entry for entry in manifest["entries"] if entry["path"] in shown]
        done = self._put_back(original, entries, manifest["alterations"])
        return {"ending": "exited", "code": 0 if done else 1}

    def _take_over(self) -> None:
        if self.status["phase"] == "running":
            self._note(ending="unseen", code=None)
        self._note(phase="checking")

    def _is_shutting_down(self) -> bool:
        """The question costs time, so it is asked only if the script may have begun a reboot, or met one."""
        expected = self.order["reboots"] and self.status.get("code") == 0
        possible = expected or self.order["intent"]["unknown"] or self.status.get("code") != 0
        return bool(not self.rebooted and possible and is_shutting_down(patience=5 if expected else 0))

    def _compare(self, shutting_down: bool) -> None:
        compared, others = compare(self.job, self.before), self._concurrent_changes()
        entries = self._own_entries(compared["entries"], others)
        alterations = []
        if "state" in self.before and not (shutting_down or self.rebooted):
            alterations = self._own_alterations([entry["path"] for entry in entries], others)
        bare = [
            dict(each, before=without_text(each["before"]), after=without_text(each["after"]))
            for each in entries
        ]
        self.manifest = dict(compared, format=MANIFEST_FORMAT, entries=bare, alterations=alterations)
        self.job.write("manifest.json", self.manifest)
        report = dict(
            compared, entries=entries[:MOST_REPORTED], count=len(entries), alterations=outline(alterations)
        )
        self.job.write("report", report, durable=shutting_down)

    def _own_entries(self, entries: List[Entry], others: List[Record]) -> List[Entry]:
        """What only another change names is that change's work."""
        is_named, is_theirs = (
            covers(self.before["named"]),
            covers([item for each in others for item in each["named"]]),
        )
        entries = [each for each in entries if not is_theirs(each["path"]) or is_named(each["path"])]
        mark_others_work(entries, self.before["busy"], covers(self.before.get("own", [])))
        for entry in entries:  # an undo can be undone from what it set aside
            if "offset" not in entry and entry["path"] in self.status.get("aside", {}):
                entry["source"] = self.status["aside"][entry["path"]]
        return entries

    def _own_alterations(self, paths: List[str], others: List[Record]) -> List[Record]:
        """Units are watched first, so that the state which is captured is the one that they settle in."""
        before, intent = self.before["state"], self.order["intent"]
        if self.status.get("code") == 0 and "undo" not in self.order:
            self._note(fallen=failed_units(before, intent, paths))
        after = capture_state()
        unseen = (
            {**before["unseen"], **after["unseen"]} if os.geteuid() == 0 else {}
        )  # only root could alter them
        absent = () if os.path.exists("/run/firewalld") else ("firewalld",)
        self._note(unseen=[f"{part} ({why})" for part, why in unseen.items() if part not in absent])
        alterations = state_alterations(before, after, intent, paths)
        if others and not intent["unknown"]:
            return [
                each for each in alterations if STATE_KINDS.get(each["kind"], "network") in intent["kinds"]
            ]
        return alterations

    def _concurrent_changes(self) -> List[Record]:
        jobs = [job for job, written in all_jobs() if written >= self.status["started"] or job.has("order")]
        statuses = (job.read("status") for job in jobs if job.folder != self.job.folder)
        return [status for status in statuses if status]

    def _check(self) -> None:
        """A change that failed is put back only if all of it can be."""
        if "failure" not in self.status:
            self._note(failure=self._failure())
        if (
            not (self.status["failure"] and self.order["rolls_back"])
            or "undo" in self.order
            or self.status["ending"] == "unseen"
        ):
            return
        entries, alterations = self.manifest["entries"], self.manifest["alterations"]
        reversal = Reversal(self.job, entries)
        obstacles = [*reversal.lost, *reversal.conflicts, *self.manifest["unwatched"]]
        if obstacles:
            self._add("obstacles", obstacles)
        else:
            self._note(rolled_back=self._put_back(self.job, entries, alterations))

    def _failure(self) -> str:
        ended_by_reboot = (
            self.rebooted and self.order["reboots"] and self.status["code"] in (None, 129, 137, 143)
        )
        if self.status["code"] != 0 and not ended_by_reboot:
            return "script"
        if self.status.get("fallen"):
            return "units"
        return "verify" if self.order["verify"] and not self._verify() else ""

    def _verify(self) -> bool:
        if "reload" in self.order["intent"]["units"].values():
            time.sleep(RELOAD_SECONDS)  # until then, a service may still answer by its old settings
        deadline = time.monotonic() + (LOGIN_AFTER_BOOT_SECONDS if self.rebooted else VERIFY_SECONDS)
        while True:
            with shell_input(
                self.job, f"{{ {self.order['verify']}\n}} 2>&1 </dev/null | tail -c 8000"
            ) as text:
                done = subprocess.run(["bash", "-o", "pipefail"], stdin=text, stdout=subprocess.PIPE)
            if not done.returncode or time.monotonic() > deadline:
                self._note(verify={"code": done.returncode, "output": done.stdout.decode(errors="replace")})
                return not done.returncode
            time.sleep(0.5)

    def _guard_access(self) -> None:
        """Silence puts back only what governs access. The rest goes too if a login is known to fail even then."""
        if self.order["login"] == "waived":
            return
        admitted = self._await_login(1, LOGIN_AFTER_BOOT_SECONDS if self.rebooted else LOGIN_SECONDS)
        entries, alterations = self.manifest["entries"], self.manifest["alterations"]
        if not admitted and not self.status.get("rolled_back"):
            files = access_entries(self.job, entries, self.before["access"], self.order["user"])
            state = [each for each in alterations if each["access"]]
            if files or state:
                self._note(phase="checking")
                self._put_back(self.job, files, state, insist=True)
                self._add("access_restored", [each.get("path") or each["subject"] for each in files + state])
                admitted = not self.rebooted and self._await_login(2, LOGIN_AGAIN_SECONDS)
            if (
                not admitted
                and self.status.get("login_refused")
                and not self.rebooted
                and (entries or alterations)
            ):
                self._note(phase="checking", failure=self.status.get("failure") or "login")
                self._note(rolled_back=self._put_back(self.job, entries, alterations, insist=True))
                admitted = self._await_login(3, LOGIN_AGAIN_SECONDS)
        self._note(admitted=admitted)

    def _await_login(self, attempt: int, seconds: int) -> bool:
        """A server whose new login fails says so through its old connection, by making a file that needs no root."""
        order, deadline, refused = self.order, time.monotonic() + seconds, False
        self._note(
            login_refused=False,
            **({"phase": "confirming", "attempt": attempt} if order["login"] == "fresh" else {}),
        )
        while time.monotonic() < deadline:
            if order["login"] == "fresh":
                if self.job.read("confirmed") == attempt:
                    return True
                with contextlib.suppress(OSError):
                    os.unlink(order["refusal_file"])
                    refused = True
                time.sleep(0.005)
            else:
                if set(login_problems(order["user"], order["connection"])) <= set(
                    self.before["login_problems"]
                ):
                    return True
                refused = True
                time.sleep(1)
        self._note(login_refused=refused)
        return False

    def _put_back(
        self, job: Job, entries: List[Entry], alterations: List[Record], insist: bool = False
    ) -> bool:
        """With `insist`, the way in matters more than an edit made since the change, which is set aside."""
        quiesce(alterations)
        reversal = Reversal(job, [without_after(each) for each in entries] if insist else entries)
        restorer, paths = Restorer(reversal), [step["path"] for step in reversal.steps]
        restorer.run()
        failures = reinstate(alterations, paths)
        errors = [*restorer.errors, *(f"{each['subject']}: {each['error']}" for each in failures)]
        errors += [f"{path}: it has changed since" for path in reversal.conflicts]
        self._note(aside={**self.status.get("aside", {}), **restorer.aside})
        self._add("errors", errors)
        self._add("left", [*reversal.in_use, *reversal.lost, *reversal.kept])
        return not errors


def without_after(entry: Entry) -> Dict[str, Any]:
    return {key: value for key, value in entry.items() if key != "after"}
