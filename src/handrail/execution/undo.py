"""Files are saved before a change, and can be put back afterwards."""

from dataclasses import asdict, replace

from handrail import remote
from handrail.errors import HandrailError
from handrail.execution import wording
from handrail.execution.diffs import file_changes
from handrail.hosts import Host, system_of
from handrail.masking import Mask
from handrail.remote.changes.files import ABSENT, Look
from handrail.remote.changes.keep import UNCHECKED, without_text
from handrail.script import Script
from handrail.store.changes import Change
from handrail.store.preview import Code, Note, Preview, Watch, notes_about

PROGRAM = "changes.keep"


class StalePreviewError(HandrailError):
    """What the person was shown no longer holds."""

    def __init__(self, note: Note) -> None:
        super().__init__(wording.sentence(note))
        self.note = note


def watch_of(plan: Look) -> Watch:
    return Watch(plan["touched"], plan["sources"], tuple(plan["saved"]), store=plan["store"])


def brought_up_to_date(shown: Watch, fresh: Watch) -> Watch:
    """This raises if the script now reaches other files than those shown, unless the person allowed for that."""
    if not shown.accepts_arrivals:
        if arrived := [p for p, seen in fresh.touched.items() if seen != ABSENT and p not in shown.touched]:
            raise StalePreviewError(Note.about(Code.FILES_ARRIVED, arrived))
        return shown
    touched = (
        dict.fromkeys(fresh.touched, UNCHECKED) | shown.touched | dict.fromkeys(shown.deleted, UNCHECKED)
    )
    return replace(
        shown, touched=touched, saved=(*shown.saved, *fresh.saved), created=(*shown.created, *fresh.created)
    )


async def save(host: Host, watch: Watch, change: Change) -> Look | None:
    """This raises unless the files are as previewed, and saved as promised. It returns what `seal` needs."""
    if not (watch.touched or watch.sources):
        return None
    store = f"{watch.store}/{change.id}" if watch.store else ""
    files: Look = {name: asdict(watch)[name] for name in ("touched", "sources", "saved", "created")}
    saved = await remote.call(host, PROGRAM, step="save", store=store, **files)
    if "stale" in saved:
        raise StalePreviewError(Note.about(Code.FILES_CHANGED, saved["stale"]))
    if "failed" in saved:
        raise StalePreviewError(Note.about(Code.SAVING_FAILED, [saved["failed"]]))
    change.store = store
    return saved | {"created": watch.created}


async def seal(host: Host, saved: Look, change: Change, mask: Mask) -> None:
    """This notes in the change what became of the watched files."""
    options: Look = saved | {"entries": without_text(saved["entries"]), "store": change.store}
    sealed = await remote.call(host, PROGRAM, step="seal", **options)
    for old, entry in zip(saved["entries"], sealed["entries"], strict=False):
        entry["before"] = old["before"]
    change.files, change.files_unlisted = file_changes(sealed["entries"], mask)


async def preview_undo(host: Host, change: Change, mask: Mask) -> Preview:
    """This gives the reverse diff. It raises if there is nothing to restore, or a later edit is in the way."""
    notes = notes_about({Code.IRREVERSIBLE: change.irreversible})
    report = {}
    if change.store:
        report = await remote.call(
            host, PROGRAM, step="reverse", store=change.store, watched_all=change.files_complete
        )
    if not report:
        why = "are no longer on the host" if change.store else "were never saved, as the approver was told"
        raise HandrailError(f"Nothing to restore: the files of {change.id} {why}. {wording.paragraph(notes)}")
    if report["edited"]:
        raise HandrailError(
            f"Refused: {wording.some(report['edited'])} changed after {change.id}, and undo would overwrite that. "
            "Undo later changes first, or propose a script."
        )
    notes += notes_about(
        {
            Code.UNSAVED: report["lost"],
            Code.WRITTEN_SINCE: report["written_since"],
            Code.ONLY_COPY: report["kept"],
        }
    )
    if not report["entries"]:
        nothing = f"Nothing to restore: nothing that undo may touch differs from before {change.id}."
        raise HandrailError(f"{nothing} {wording.paragraph(notes)}")
    files, unlisted = file_changes(report["entries"], mask)
    if unlisted:
        notes += (Note(Code.UNLISTED, count=unlisted),)
    if not report["sealed"]:
        notes += (Note(Code.END_UNSEEN),)
    return Preview((await system_of(host)).runs_as, files, notes, complete=True, watch=watch_of(report))


def restoring(original: Change, preview: Preview) -> Script:
    """This is the program that restores the paths which the preview was made from."""
    options = {"step": "restore", "store": original.store, "paths": list(preview.watch.touched)}
    return Script(remote.program(PROGRAM, options), "python", readonly=False)
