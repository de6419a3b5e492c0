"""What a host's supervisor reports of a change becomes its record here, with secrets masked."""

from handrail.execution.diffs import file_changes
from handrail.execution.jobs import Status
from handrail.execution.results import result_of
from handrail.hosts import Output
from handrail.masking import Mask
from handrail.sandbox import Run
from handrail.store.changes import Change
from handrail.store.preview import Alteration, Code, Note, notes_about, printable
from handrail.store.request import Result, State
from handrail.text import clip

QUOTED_BYTES = 1200  # of a verifying script's output, or a unit's log
ENDINGS = {"stopped": Code.STOPPED, "unseen": Code.SUPERVISOR_LOST}


def output_so_far(status: Status, change: Change, mask: Mask) -> Result:
    (out, out_left), (err, err_left) = status.get("output") or (("", 0), ("", 0))
    output = Output(out.encode("latin-1"), err.encode("latin-1"), status.get("code"), out_left, err_left)
    return result_of(Run(output, status.get("ending") == "timed-out"), change.action.timeout, mask)


def record_outcome(change: Change, status: Status, mask: Mask) -> None:
    report = status["report"] or {"entries": [], "count": 0, "alterations": [], "unwatched": []}
    change.result = output_so_far(status, change, mask)
    change.files, unlisted = file_changes(report["entries"], mask)
    change.files_unlisted = unlisted + report["count"] - len(report["entries"])
    change.files_complete &= bool(status["report"]) and not report["unwatched"]
    change.alterations = tuple(Alteration(**each) for each in report["alterations"])
    change.rolled_back = bool(status.get("rolled_back"))
    change.access_restored = tuple(map(printable, status.get("access_restored", ())))
    change.notes = (*_why_it_failed(status, mask), *_what_was_done(status, mask), *change.notes)
    locked_out = status.get("access_restored") or status.get("login_refused")
    change.state = State.FAILURE if status.get("failure", "unseen") or locked_out else State.SUCCESS
    if status.get("ending") == "unseen" and status.get("failure") == "script":
        change.state = State.UNKNOWN


def _why_it_failed(status: Status, mask: Mask) -> list[Note]:
    def quoted(text: str) -> str:
        return " | ".join(clip(mask(text), QUOTED_BYTES).strip().splitlines())

    notes = [Note(Code.REBOOTED)] if status.get("rebooted") else []
    if status.get("failure") == "script" and status.get("ending") in ENDINGS:
        notes.append(Note(ENDINGS[status["ending"]]))
    for unit in status.get("fallen", ())[:3]:
        notes.append(
            Note.about(Code.UNIT_DOWN, [f"{unit['unit']} is {unit['state']}. Its log: {quoted(unit['log'])}"])
        )
    if verify := status.get("verify"):
        said = f"exit code {verify['code']}: {quoted(verify['output']) or 'no output'}"
        notes.append(Note.about(Code.VERIFY_FAILED if verify["code"] else Code.VERIFIED, [said]))
    return notes


def _what_was_done(status: Status, mask: Mask) -> list[Note]:
    notes = [Note(Code.ACCESS_RESTORED)] if status.get("access_restored") else []
    if notes and (refusals := status.get("will_be_refused")):
        notes = [Note.about(Code.WILL_BE_REFUSED, refusals)]
    if status.get("failure") == "login":
        notes.append(Note(Code.LOGIN_REFUSED))
    if status.get("admitted") is False:
        notes.append(Note(Code.STILL_LOCKED_OUT if status.get("login_refused") else Code.LOGIN_UNTRIED))
    elif status.get("access_restored") or status.get("failure") == "login":
        notes.append(Note(Code.LOGIN_WORKS))
    if status.get("rolled_back") is False:
        notes.append(Note(Code.PUT_BACK_IN_PART))
    folders = {kept.partition(path)[0] for path, kept in status.get("aside", {}).items()}
    return notes + list(
        notes_about(
            {
                Code.NOT_PUT_BACK: status.get("obstacles", ()),
                Code.STATE_UNSEEN: status.get("unseen", ()),
                Code.LEFT: status.get("left", ()),
                Code.ERRORS: map(mask, status.get("errors", ())),
                Code.SET_ASIDE: sorted(folders),
            }
        )
    )
