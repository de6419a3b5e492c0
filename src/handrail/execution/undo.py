"""Saving files before a change, and putting them back afterwards."""

import json
from dataclasses import replace

from handrail import remote
from handrail.errors import HandrailError
from handrail.execution.diffs import file_changes, some
from handrail.hosts import Host
from handrail.masking import Mask
from handrail.remote.changes.files import ABSENT, CHANGE_BYTES, FILE_BYTES, Look
from handrail.remote.changes.keep import KEPT_DAYS, UNCHECKED, without_text
from handrail.remote.changes.plan import MEMORY_STORE
from handrail.script import Script
from handrail.store.changes import Change
from handrail.store.preview import FileChange, Preview

PROGRAM = "changes.keep"
CAN_RESTORE = "Undo can restore"
SAVING = ("touched", "sources", "saved", "store", "created")
RESTLESS = (
    "This time it also takes in files that arrive meanwhile, and those that it deletes are not checked again."
)


class StalePreviewError(HandrailError):
    """What the person was shown no longer holds."""


class NotSavedError(StalePreviewError):
    pass


async def on_host(host: Host, step: str, **options: object) -> Look:
    return await remote.call(host, PROGRAM, None, step=step, **options)


def previewed(
    plan: Look,
    files: tuple[FileChange, ...],
    remarks: list[str],
    lasting: tuple[str, ...],
    complete: bool,
    **watched: object,
) -> Preview:
    """Adds what can and cannot be undone."""
    store, saved = plan["store"], plan["saved"]
    if store:
        which = "these files" if complete else f"only {some(saved)}"
        kept = (
            "until the host restarts, as its disk has no room"
            if store == MEMORY_STORE
            else f"for {KEPT_DAYS} days"
        )
        undo = [f"{CAN_RESTORE} {which}, {kept}."]
    elif saved:
        undo = ["No file can be undone: the host has no room to save them."]
    else:
        undo = [] if plan["unsaved"] else ["Undo has no file to restore."]
    if store and plan["folders"] and not complete:
        undo.append(f"Undo cannot restore what {some(dict.fromkeys(plan['folders']))} holds.")
    if plan["unsaved"]:
        limits = f"over {FILE_BYTES >> 20} MB, past {CHANGE_BYTES >> 20} MB in all, unreadable or special"
        undo.append(f"Undo cannot restore {some(plan['unsaved'])} ({limits}).")
    if lasting:
        undo.append(f"Undo cannot reverse: {'; '.join(lasting)}.")
    if plan["live"]:
        remarks.append(f"It runs even if these are written to meanwhile, as logs are: {some(plan['live'])}.")
    watch = {name: plan[name] for name in SAVING if name in plan} | {"created": []} | watched
    return Preview(files, (*remarks, *undo), lasting, complete, json.dumps(watch))


def without_undo(preview: Preview) -> Preview:
    """For a second question, after saving has failed."""
    remarks = (
        *(remark for remark in preview.remarks if not remark.startswith(CAN_RESTORE)),
        "No file can be undone.",
    )
    return replace(preview, remarks=remarks, watch=json.dumps(json.loads(preview.watch) | {"store": ""}))


def is_open_ended(preview: Preview) -> bool:
    """Whether its script finds its files as it runs, by a glob or in a directory."""
    return bool(json.loads(preview.watch or "{}").get("open_ended"))


def asked_again(preview: Preview) -> Preview:
    """Or a directory that is in constant use could never be cleared."""
    return replace(preview, remarks=(*preview.remarks, RESTLESS)) if is_open_ended(preview) else preview


def brought_up_to_date(shown: Preview, fresh: Preview) -> Preview:
    """Raises if the script now reaches other files than those shown, unless the person has allowed for that."""
    old, new = json.loads(shown.watch), json.loads(fresh.watch)
    if RESTLESS not in shown.remarks:
        if arrived := [p for p, seen in new["touched"].items() if seen != ABSENT and p not in old["touched"]]:
            raise StalePreviewError(f"It now reaches {some(arrived)}, which the preview did not show.")
        return shown
    touched = (
        dict.fromkeys(new["touched"], UNCHECKED) | old["touched"] | dict.fromkeys(old["deleted"], UNCHECKED)
    )
    both = {name: [*{*old[name], *new[name]}] for name in ("saved", "created")}
    return replace(shown, watch=json.dumps(old | both | {"touched": touched}))


async def save(host: Host, preview: Preview, change: Change) -> Look | None:
    """Raises unless the files are as previewed, and saved as promised. Returns what `seal` needs."""
    watch = json.loads(preview.watch or "{}")
    if not (watch.get("touched") or watch.get("sources")):
        return None
    store = f"{watch['store']}/{change.id}" if watch["store"] else ""
    saved = await on_host(host, "save", **{name: watch[name] for name in SAVING} | {"store": store})
    if "stale" in saved:
        raise StalePreviewError(f"{some(saved['stale'])} changed after the preview was made.")
    if "failed" in saved:
        raise NotSavedError(f"The files could not be saved ({saved['failed']}), so nothing can be undone.")
    change.store = store
    return saved | {"created": watch["created"]}


async def seal(host: Host, saved: Look, change: Change, mask: Mask) -> None:
    """Notes in the change what became of the watched files."""
    sealed = await on_host(
        host, "seal", **saved | {"entries": without_text(saved["entries"]), "store": change.store}
    )
    for old, entry in zip(saved["entries"], sealed["entries"], strict=False):
        entry["before"] = old["before"]
    change.files, change.files_unlisted = file_changes(sealed["entries"], mask)


async def preview_undo(host: Host, change: Change, mask: Mask) -> Preview:
    """The reverse diff. Raises if there is nothing to restore, or if that would overwrite a later edit."""
    lasting = [f"Undo cannot reverse: {'; '.join(change.lasting)}."] * bool(change.lasting)
    report = {}
    if change.store:
        report = await on_host(host, "reverse", store=change.store, watched_all=change.files_complete)
    if not report:
        why = "are no longer on the host" if change.store else "were never saved, as the approver was told"
        raise HandrailError(" ".join([f"Nothing to restore: the files of {change.id} {why}.", *lasting]))
    if report["edited"]:
        raise HandrailError(
            f"Refused: {some(report['edited'])} changed after {change.id}, and undo would overwrite that. "
            "Undo later changes first, or propose a script."
        )
    remarks = lasting + _left_alone(report)
    if not report["entries"]:
        raise HandrailError(
            " ".join(
                [
                    f"Nothing to restore: nothing that undo may touch differs from before {change.id}.",
                    *remarks,
                ]
            )
        )
    if not report["sealed"]:
        remarks.append("The end of that change was never seen, so this may also reverse edits made since.")
    files, unlisted = file_changes(report["entries"], mask)
    remarks[:0] = [f"{unlisted:,} more files are restored and are not listed."] * bool(unlisted)
    return previewed(report, files, remarks, (), complete=True)


def restoring(original: Change, preview: Preview) -> Script:
    """The program that restores the paths which the preview was made from."""
    options = {
        "step": "restore",
        "store": original.store,
        "paths": list(json.loads(preview.watch)["touched"]),
    }
    return Script(remote.program(PROGRAM, options), "python", readonly=False)


def _left_alone(report: Look) -> list[str]:
    reasons = {
        "lost": "restore {}: not saved",
        "written_since": "restore {}: written to since",
        "kept": "remove or replace {}: that may be the only copy of its data",
    }
    return [f"Undo cannot {why.format(some(report[key]))}." for key, why in reasons.items() if report[key]]
