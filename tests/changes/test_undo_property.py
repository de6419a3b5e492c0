"""Whatever a script does, and whatever goes wrong, the tree comes back or the person was told what would not.

HANDRAIL_UNDO_SEEDS=100:400 runs other seeds. Each seed gives a tree, a script and a fault.
"""

import json
import os
import re
import signal
from pathlib import Path
from shlex import quote

import pytest

from tests.changes.conftest import repair
from tests.changes.picture import FILLER
from tests.changes.random_changes import RandomChange, hidden
from tests.processes import server_of, started_by, wait_for

ENDING_FAULTS = ["fails", "stopped", "times out"]
FAULTS = ["none", *ENDING_FAULTS, "server killed", "undo killed", "disk fills"]
SEEDS = range(*map(int, os.environ.get("HANDRAIL_UNDO_SEEDS", "0:7").split(":")))
PICTURE = Path(__file__).with_name("picture.py").read_text()
ASIDE = "/var/lib/handrail-undo/set-aside"
EXCEPTIONS = re.compile(r"(?:Undo cannot restore|Undo leaves|If the script replaces or deletes) .*")
# This kills the undo's supervisor, which holds the lock on its folder, once it has made so many changes to files.
KILLER = """
import contextlib, ctypes, glob, os, sys
libc = ctypes.CDLL(None)
events = libc.inotify_init()
for folder, _, _ in os.walk(sys.argv[1]):
    libc.inotify_add_watch(events, os.fsencode(folder), 0x3C6)
open(sys.argv[1] + ".armed", "w").close()
for _ in range(int(sys.argv[2])):
    os.read(events, 64)
for link in glob.glob("/proc/[0-9]*/fd/*"):
    with contextlib.suppress(OSError):
        if os.path.dirname(os.readlink(link)).endswith("/handrail-undo"):
            os.kill(int(link.split("/")[2]), 9)
"""


class Trial:
    def __init__(self, seed, host, person, top):
        self.host, self.person, self.top = host, person, top
        self.change, self.fault = RandomChange(seed, top), FAULTS[seed % len(FAULTS)]
        self.held = set()  # the content of each file just before it was put back

    def picture(self):
        return json.loads(self.host.run(f"LC_ALL=C.UTF-8 python3 -c {quote(PICTURE)} {self.top} {ASIDE}"))

    def script(self):
        """It waits at a random point, for the fault. Some faults end it there."""
        commands, top = list(self.change.commands), self.top
        point = self.change.random.randint(1, len(commands))
        pause = hidden(f"touch {top}.paused; until [ -e {top}.go ]; do sleep 0.05; done")
        rest = ["exit 3"] if self.fault in ENDING_FAULTS else [*commands[point:], "true"]
        return "\n".join(["set +e", *commands[:point], pause, *rest])

    def start(self, client):
        limit = {"timeout": 4} if self.fault == "times out" else {}
        answer = client.call("run_change", **repair(self.script(), wait=0, **limit))
        self.id = re.search(r"\bc-[0-9a-f]{8}\b", answer.text)[0]
        if self.fault != "times out":
            self.host.wait_until(f"[ -e {self.top}.paused ]", 60)

    def finish(self, client):
        if self.fault in ("fails", "stopped"):
            self.held.update(self.picture()["contents"])
        if self.fault == "disk fills":
            self.host.run(f"cat /dev/zero >{self.change.disk}/{FILLER}", check=False)
        if self.fault == "stopped":
            client.call("stop_change", id=self.id)
        elif self.fault != "times out":
            self.host.run(f"touch {self.top}.go")
        return client.call("get_change", id=self.id, wait=120).text

    def undo(self, client):
        """An undo that meets the fault is followed by one that does not."""
        self.held.update(self.picture()["contents"])
        if self.fault == "undo killed":
            events = self.change.random.randint(1, 4)
            self.host.run(f"systemd-run -qGu killer python3 -c {quote(KILLER)} {self.top} {events}")
            self.host.wait_until(f"[ -e {self.top}.armed ]")
        if self.fault in ("undo killed", "disk fills"):
            client.call("undo_change", id=self.id)
            self.host.run(f"systemctl stop killer; rm -f {self.change.disk}/{FILLER}", check=False)
        answer = client.call("undo_change", id=self.id)
        assert not answer.is_error or "Nothing to restore" in answer.text, self.person.shown[0] + answer.text
        return answer.text


def untold_differences(before, after, told):
    """A file is known by any of its names, and a directory is named along with what it holds."""
    untold = {}
    for path in {*before, *after}:
        states = [tree.get(path) for tree in (before, after)]
        names = {name for state in states if state for name in state["names"]}
        if states[0] != states[1] and not any(re.search(re.escape(name) + "[,:/ ]", told) for name in names):
            untold[path] = states
    return untold


@pytest.mark.parametrize("seed", SEEDS)
def test_the_tree_comes_back_or_the_person_was_told(host, client, person, connect, folder, seed):
    trial = Trial(seed, host, person, folder)
    host.run(trial.change.setup)
    try:
        before = trial.picture()
        if trial.fault == "server killed":
            doomed = connect(host, elicit=person)
            trial.start(doomed)
            os.kill(server_of(doomed), signal.SIGKILL)
            wait_for(lambda: not started_by(doomed))
            client = connect(host, elicit=person)
        else:
            trial.start(client)
        promise, outcome = person.shown[-1], trial.finish(client)
        put_back = "host was put back as it was" in outcome or "had changed nothing" in outcome
        undone = "" if put_back else trial.undo(client)
        after = trial.picture()
    finally:
        host.run(f"touch {folder}.go; umount -l {folder}/disk; rm -rf {folder} {ASIDE}")
    story = "\n\n".join([trial.fault, *person.shown, outcome, undone])
    if trial.fault in ENDING_FAULTS and "If it fails, the host is put back as it was." in promise:
        assert put_back, story
    assert trial.held <= set(after["contents"]), story
    # An undo may name what it leaves only if the change's own question made an exception.
    told = "\n".join(EXCEPTIONS.findall(story)) if EXCEPTIONS.search(promise) else ""
    assert not untold_differences(before["tree"], after["tree"], told), story
