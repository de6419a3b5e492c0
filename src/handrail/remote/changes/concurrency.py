"""Changes may run side by side on a host. Putting one back must not undo the work of another.

A job's `claims` are the watch of what its script names, and the paths that its rehearsal touched.
"""

import os
from typing import List

from handrail.remote.changes.files import Entry
from handrail.remote.changes.stores import Job, all_jobs
from handrail.remote.changes.watch import Watch, covers
from handrail.remote.running.tools import Record

STATE_KINDS = {"unit": "units", "firewall": "firewall", "sysctl": "sysctl"}  # all others are "network"


def changes_at_work_on(paths: List[str]) -> List[str]:
    running = [job for job, _ in all_jobs() if job.has("order") and job.is_supervised()]
    at_work = [job for job in running if (job.read("status") or {}).get("phase") != "done"]
    claimed = [job for job in at_work if set(paths).intersection((job.read("claims") or {}).get("paths", ()))]
    return [os.path.basename(job.folder) for job in claimed]


def claims_of_others(own: Job, started: float) -> List[Record]:
    """These belong to the changes that have been running at any time since `started`."""
    jobs = [job for job, written in all_jobs() if written >= started or job.has("order")]
    claims = (job.read("claims") for job in jobs if job.folder != own.folder)
    return [each for each in claims if each]


def own_entries(entries: List[Entry], named: Watch, others: List[Record]) -> List[Entry]:
    """What only another change names is that change's work."""
    is_named, is_theirs = covers(named), covers([item for each in others for item in each["watch"]])
    return [each for each in entries if not is_theirs(each["path"]) or is_named(each["path"])]


def own_alterations(alterations: List[Record], intent: Record, others: List[Record]) -> List[Record]:
    if intent["unknown"] or not others:
        return alterations
    return [each for each in alterations if STATE_KINDS.get(each["kind"], "network") in intent["kinds"]]
