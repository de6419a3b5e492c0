"""What each earlier format holds still opens, whole. Never edit these samples: add a directory for a new format."""

import shlex
import sqlite3
from pathlib import Path

import pytest

from handrail.store.approvals import Approvals
from handrail.store.database import Database
from handrail.store.request import State
from tests.client import allow, environment

FORMATS = sorted(Path(__file__).parent.glob("[0-9]*"))
STORE = "/var/lib/handrail-undo"


@pytest.mark.parametrize("sample", FORMATS, ids=lambda path: path.name)
def test_its_log_requests_change_and_saved_files_all_work(host, connect, tmp_path, sample):
    state, (saved,) = tmp_path / "state", sample.glob("c-*")
    state.mkdir()
    config = environment(tmp_path, host)["LINUX_MCP_SSH_CONFIG"]
    sqlite3.connect(state / "handrail.db").executescript(
        (sample / "store.sql").read_text().replace("CONFIG", config)
    )
    host.run("echo port=2 >/srv/app.conf; chmod 640 /srv/app.conf")
    for file in saved.iterdir():
        place = f"{STORE}/{saved.name}/{file.name}"
        host.run(f"printf %s {shlex.quote(file.read_text())} | install -Dm600 /dev/stdin {place}")
    client = connect(host, env={"LINUX_MCP_STATE_DIR": str(state)}, elicit=allow)

    assert "intact" in client.terminal("log", "--verify").stdout
    assert "sed -i s/1/2/ /srv/app.conf" in client.terminal("log", saved.name).stdout
    assert [request.action.script.text for request in Approvals(Database(state)).having(State.DENIED)] == [
        "touch /srv/denied"
    ]
    assert "/srv/app.conf" in client.ok("export_playbook", ids=[saved.name]).text
    client.ok("undo_change", id=saved.name)
    assert host.run("cat /srv/app.conf; stat -c %a /srv/app.conf") == "port=1\n640"
