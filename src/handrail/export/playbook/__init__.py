"""This package turns approved changes into an Ansible playbook. Only this file knows how a change is stored."""

from collections.abc import Iterable

from handrail.errors import HandrailError
from handrail.export.playbook import writer
from handrail.export.playbook.plays import Repair, play
from handrail.masking import Mask
from handrail.store.changes import Change
from handrail.store.request import RunScript, State
from handrail.verdict import Reason


def export(changes: Iterable[Change], mask: Mask) -> str:
    """Each change becomes a play, oldest first. A script that was run on several hosts gives one play."""
    repairs: dict[str, Repair] = {}
    first: dict[str, Repair] = {}
    for repair in sorted(map(_repair, changes), key=lambda repair: repair.started):
        original = first.setdefault(repair.script.text, repair)
        if original.host == repair.host:
            repairs.setdefault(repair.id, repair)
        else:
            original.verify = original.verify or repair.verify
    header = [
        "Exported by handrail. Review it, then: ansible-playbook -i INVENTORY --limit HOSTS THIS_FILE",
        "Each play changes a host once; -e handrail_again=true repeats it.",
    ]
    if len({repair.host for repair in first.values()}) > 1:
        header.append("These changes were made on different hosts, and each play runs on every host.")
    return writer.write(header, [play(repair, mask) for repair in repairs.values()], mask)


def _repair(change: Change) -> Repair:
    action = change.action
    if change.state != State.SUCCESS:
        reason = f"its state is {change.state}, and only a successful change is proven"
    elif change.undone_by:
        reason = f"it was undone by {change.undone_by}"
    elif not isinstance(action, RunScript):
        reason = f"it is the undoing of {action.change}, from files that only {change.host} has"
    elif action.verdict.reason is Reason.DISPOSABLE:
        reason = "no person approved it, as its host is disposable"
    elif action.script.readonly:
        reason = "its script only reads"
    else:
        where = change.id, change.host, change.started
        verify = action.verify.script.text if action.verify else ""
        return Repair(*where, action.script, action.verdict.effects, action.timeout, change.as_root, verify)
    raise HandrailError(f"{change.id} cannot be exported: {reason}.")
