"""The server watches, confirms and stops a change through its job's folder. It never does the work itself.

A job's phase goes from `running` through `checking` and `confirming` to `done`, perhaps by way of `rebooting`.
"""

import json
import os
import time
from typing import Any, Dict

from handrail.remote.changes.stores import Job


def main(step: str, folder: str, seconds: float, **options: Any) -> None:
    os.umask(0o077)
    steps: Dict[str, Any] = {"watch": await_status, "confirm": confirm_login, "stop": request_stop}
    print(json.dumps(steps[step](Job(folder), seconds, **options)))


def confirm_login(job: Job, seconds: float, attempt: int) -> Dict[str, Any]:
    """That this program runs at all, over a new connection and with its rights, is the proof."""
    job.write("confirmed", attempt, durable=False)
    return await_status(job, seconds, confirmed=attempt)


def request_stop(job: Job, seconds: float, order: str) -> Dict[str, Any]:
    """The answer names the package manager that kept the script from being stopped, if one did."""
    job.discard("transaction")
    if (job.read("status") or {}).get("phase") == "running":
        job.write("stop", order, durable=False)
    deadline = time.monotonic() + seconds
    while job.has("stop") and job.read("status")["phase"] == "running" and time.monotonic() < deadline:
        time.sleep(0.05)
    return {"transaction": job.read("transaction")}


def await_status(job: Job, seconds: float, confirmed: int = 0) -> Dict[str, Any]:
    """This returns as soon as the server has something to do, or else after `seconds`."""
    started = time.monotonic()
    while True:
        supervised = job.has("status") and job.is_supervised()
        status: Dict[str, Any] = job.read("status") or {"phase": "absent"}
        wants_login = status["phase"] == "confirming" and status["attempt"] > confirmed
        waited = time.monotonic() - started
        if wants_login or status["phase"] == "done" or not supervised or waited > seconds:
            if status["phase"] == "done":
                status["report"] = job.read("report")
                status["seconds_ago"] = max(0, time.time() - os.path.getmtime(job.path("status")))
            return {**status, "supervised": supervised, "output": job.read("output")}
        time.sleep(min(0.1, 0.005 + waited / 20))
