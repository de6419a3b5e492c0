"""Approved changes as an Ansible playbook.

`reading` turns a script into steps with the help of `files`, `sed` and `system`. `settling` tells whether
they can be repeated, `plays` decides when each one runs, and `document` writes the YAML.
"""

from collections.abc import Iterable
from itertools import combinations

from handrail.errors import HandrailError
from handrail.export.playbook import document
from handrail.export.playbook.plays import Play
from handrail.masking import Mask
from handrail.store.changes import Change
from handrail.store.request import State

HEADER = (
    "Exported by handrail. Review it, then: ansible-playbook -i INVENTORY --limit HOSTS THIS_FILE",
    "What cannot tell whether it is needed runs once on each host; -e handrail_again=true repeats it.",
)


def export(changes: Iterable[Change], mask: Mask) -> str:
    """One play a change, oldest first. A script that was run on several hosts gives one play."""
    plays: list[Play] = []
    first_host: dict[str, str] = {}
    for change in sorted({change.id: change for change in changes}.values(), key=lambda c: c.started):
        if why := why_not(change):
            raise HandrailError(f"{change.id} cannot be exported: {why}.")
        if first_host.setdefault(change.script.text, change.host) == change.host:
            plays.append(Play(change, mask, plays[-1].causes if plays else ()))
    for earlier, later in combinations(plays, 2):
        earlier.give_way_to(later)
    mixed = len(set(first_host.values())) > 1
    warning = ["These changes were made on different hosts, and each play runs on every host."] * mixed
    return document.write([*HEADER, *warning], [play.build() for play in plays], mask)


def why_not(change: Change) -> str:
    reasons = {
        f"its state is {change.state}, and only a successful change is proven": change.state != State.SUCCESS,
        f"it was undone by {change.undone_by}": change.undone_by,
        f"it is the undoing of {change.undoes}, from files that only {change.host} has": change.undoes,
        "no person approved it, as its host is disposable": change.route == "disposable",
        "its script only reads": change.script.readonly,
    }
    return next((reason for reason, holds in reasons.items() if holds), "")
