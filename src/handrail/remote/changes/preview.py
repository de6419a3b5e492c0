"""This tells the server what the host could save of a change that was not rehearsed, or what an undo would do."""

import json
from typing import Any, Dict

from handrail.remote.changes.files import Reader, fingerprint, is_file, same_content
from handrail.remote.changes.plan import plan
from handrail.remote.changes.reversal import Reversal
from handrail.remote.changes.snapshot import outline, read_manifest, saved_content
from handrail.remote.changes.stores import Job
from handrail.remote.running.state import altered_since
from handrail.remote.running.tools import Pace


def main(undo: str = "", slowness: int = 1, **options: Any) -> None:
    Pace.slowness = slowness
    print(json.dumps(preview_undo(Job(undo)) if undo else plan([], **options)))


def preview_undo(job: Job) -> Dict[str, Any]:
    """The answer is empty if the saved files are gone."""
    manifest = read_manifest(job)
    if not manifest:
        return {}
    status, alterations = job.read("status") or {}, manifest["alterations"]
    if status.get("rolled_back"):
        alterations = []
    reversal, reader, entries = Reversal(job, manifest["entries"]), Reader(), []
    for step in reversal.steps:
        wanted = step["before"]
        if is_file(wanted) and "offset" in step and reader.text_left > wanted["size"]:
            wanted = dict(wanted, text=reader.add_content(wanted, saved_content(job, step)).get("text"))
        entries.append({"path": step["path"], "before": step["now"], "after": wanted})
    planned = plan([entry["path"] for entry in entries], [], [], [])
    for step in reversal.steps:  # where only the owner or mode goes back, the content may go on changing
        if step["before"] and step["now"] and same_content(step["before"], step["now"]):
            planned["expected"][step["path"]] = fingerprint(step["now"], with_content=False)
    return {
        **planned,
        "entries": entries,
        "alterations": outline(alterations),
        "conflicts": reversal.conflicts + [each["subject"] for each in altered_since(alterations)],
        "lost": reversal.lost,
        "in_use": reversal.in_use,
        "kept": reversal.kept,
        "unwatched": manifest["unwatched"],
        "end_seen": status.get("ending") != "unseen"
        and all("after" in entry for entry in manifest["entries"]),
    }
