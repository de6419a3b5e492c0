"""What is exported, for whom, and that it does on a second host what the script did on the first."""

import json
import re

import pytest

from handrail.masking import MASK
from tests.client import allow
from tests.export.playbooks import Ansible, load, modules, repair
from tests.shared_server.harness import policy_file, rule

pytestmark = pytest.mark.timeout(600)

FURNISH = r"""
mkdir -p /srv/app/{releases/1,releases/2,cache,data/sub} /srv/site && cd /srv/app
ln -s releases/1 current
printf '# tuned for %s\n#MaxClients 10\nworkers = 2\nlegacy = on\nurl = a:80,a:80\n' "$(hostname)" >app.conf
chmod 640 app.conf; chown plain app.conf; echo "only on $(hostname)" >hosts; cp app.conf other.conf
touch cache/{a,b}.tmp cache/keep data/sub/f stale.lock
printf '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n' |
    tee /etc/systemd/system/{demo,idle}.service
systemctl start idle
# A stand-in, since lab hosts share this machine's kernel.
printf '#!/bin/sh\n[ $1 = -n ] && exec cat /srv/app/swappiness\necho ${2#*=} >/srv/app/swappiness\n' |
    install /dev/stdin /usr/local/sbin/sysctl
echo 60 >swappiness
mkdir -p /srv/debs/hello/DEBIAN && cd /srv/debs
printf 'Package: hello\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: none\n' >hello/DEBIAN/control
dpkg-deb -b hello
{ cat hello/DEBIAN/control; echo Filename: hello.deb; echo Size: $(stat -c %s hello.deb)
  echo SHA256: $(sha256sum <hello.deb | cut -c-64); } >Packages
echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
"""
STATE = r"""
cd /srv/app; find . -printf '%p %y %m %u:%g %l\n' | sort; grep -r '' . | sed "s/$(hostname)/HOST/" | sort
systemctl show demo idle -p ActiveState -p UnitFileState -p Nice; dpkg-query -Wf '${db:Status-Status}\n' hello
"""
REPAIRS = {
    "F=/srv/app/app.conf\nsed -i -E -e 's/^#?\\s*(MaxClients) .*/\\1 50/' -e '/^legacy/d' \"$F\"\n"
    "grep -q '^retries' $F || echo 'retries = 3' >> $F": "replace lineinfile lineinfile",
    "cd /srv/app && sed -i.bak 's/:80/:8080/' other.conf": "copy replace",
    "ln -sfn releases/2 /srv/app/current; rm -f /srv/app/cache/*.tmp; rm /srv/app/stale.lock": "file command file",
    "chown -R plain:plain /srv/app/data; mkdir -p -m 700 /srv/app/new/private": "file file file",
    "echo '10.0.0.9 db' | sudo tee -a /srv/app/hosts\ntest -e /srv/app/absent && rm -rf /srv/app/data\n"
    "sysctl -w vm.swappiness=10": "lineinfile file command",
    "mkdir -p /etc/systemd/system/demo.service.d\n"
    "printf '[Service]\\nNice=%s\\n' 7 >/etc/systemd/system/demo.service.d/nice.conf\n"
    "systemctl daemon-reload; systemctl enable --now demo": "file copy" + " systemd_service" * 3,
    "systemctl stop idle\ntouch /srv/app/migrated\nsystemctl start idle": "systemd_service file systemd_service",
    "for n in 1 2; do echo $n >>/srv/app/counted; done; seq 999999 | head -1\n"
    'pkill -f "nothing like this" || true': "script",
    "apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -y hello": "apt package",
}
HOSTILE = (
    "{{ lookup('pipe', 'touch /srv/site/run') }} {% raw %} {# x #} {{ unclosed\n"
    "#jinja2: variable_start_string:'['\n- a: &b *c !d  \n\n\n\n\t\"$HOME\" \\1 \\ `id` é \u202e\u2028 '\n"
    + "long " * 60
    + "\n---\n"
)


@pytest.fixture(scope="module")
def second(boot, host):
    with boot("web2") as booted:
        for each in (host, booted):
            each.run(FURNISH)
        yield booted


def exported(client, *ids):
    return client.ok("export_playbook", ids=ids).text


def test_a_second_host_ends_as_the_first_and_keeps_what_is_its_own(client, host, second, tmp_path):
    ids = [repair(client, script) for script in REPAIRS]
    playbook = client.terminal("export", *reversed(ids)).stdout
    assert [" ".join(modules(play)) for play in load(playbook)] == list(REPAIRS.values())
    ansible = Ansible(tmp_path, playbook)
    assert ansible.play(second)
    assert second.run(STATE) == host.run(STATE)
    assert ansible.play(second) == []


def test_a_restart_needs_a_reason_and_a_stopped_service_is_started(client, host, second, tmp_path):
    for each in (host, second):
        each.run("echo level=9 >/srv/site/level")
    edit = repair(client, "sed -i s/=9/=1/ /srv/site/level && systemctl restart idle")
    ansible = Ansible(tmp_path, exported(client, edit))
    assert ansible.play(host) == []
    assert ansible.play(second) == ["Edit /srv/site/level", "Restart idle"]
    second.run("systemctl stop idle")
    assert ansible.play(second) == ["Restart idle"]
    assert ansible.play(second, "-e", "handrail_again=true") == ["Restart idle"]


def test_text_stays_text_and_secrets_become_variables(client, host, second, tmp_path):
    scripts = [
        f"cat >'/srv/site/{{{{ 6 }}}}.txt' <<'EOF'\n{HOSTILE}EOF",
        f"rev >/srv/site/reversed <<'EOF'\n{HOSTILE}EOF",
        "cat >/srv/site/db.ini <<'EOF'\nuser = {{ me }}\npassword = Tr0ub4dor-3\nEOF",
        "PASSWORD='Hunt3r-two'\nprintf %s \"$PASSWORD\" | sha256sum >/srv/site/hash",
    ]
    about = "{{ 1 / 0 }}\n- hosts: all # password=Tr0ub4dor-3"
    playbook = exported(client, *(repair(client, script, description=about) for script in scripts))
    assert not re.search(f"Tr0ub4dor|Hunt3r|{re.escape(MASK)}", playbook)
    assert [modules(play) for play in load(playbook)] == [["copy"], ["script"], ["copy"], ["script"]]
    ansible = Ansible(tmp_path, playbook)
    ansible.lint()

    names = re.findall(r"(\w+) is defined", playbook)
    ansible.play(second, "-e", json.dumps(dict(zip(names, ["x", "a'b"], strict=True))), fails=True)
    assert "no blank, quote" in ansible.said and not second.exists("/srv/site/hash")
    values = json.dumps(dict(zip(names, ["Tr0ub4dor-3", "Hunt3r-two"], strict=True)))
    ansible.play(second, "-v", "--diff", "-e", values)
    assert not re.search("Tr0ub4dor|Hunt3r", ansible.said)
    files = "cd /srv/site; sha256sum *.txt reversed db.ini hash; ls run || true"
    assert second.run(files) == host.run(files)


def test_a_login_without_root_exports_without_become(client, host, second, tmp_path):
    change = repair(client, "id -un >/tmp/who", host="web1-plain")
    ansible = Ansible(tmp_path, exported(client, change))
    assert ansible.play(second, "--skip-tags=review", login="-plain") == []
    ansible.play(second, login="-plain")
    assert second.run("cat /tmp/who") == "plain"


def test_only_approved_successful_changes_that_stand_are_exported(connect, host, folder):
    client = connect(host, "--disposable-hosts=web1-root", elicit=allow)
    failed = client.change(f"touch {folder}/a; false").data["change_id"]
    undone = repair(client, f"echo 1 >{folder}/b")
    undoing = client.ok("undo_change", id=undone).data["change_id"]
    unasked = re.search(
        r"c-\w{8}", client.ok("run_command", host="web1-root", command=f"touch {folder}/c").text
    )[0]
    reasons = {
        failed: "failure",
        undone: "was undone",
        undoing: "undoing",
        unasked: "no person",
        "c-0": "No change",
    }
    for id, reason in reasons.items():
        assert reason in client.error("export_playbook", ids=[id])
    refused = client.terminal("export", undone)
    assert (refused.returncode, refused.stdout) == (2, "") and "was undone" in refused.stderr


def test_the_policy_covers_the_changes_host(connect, host, folder, tmp_path):
    change = repair(connect(host, elicit=allow), f"touch {folder}/a")
    elsewhere = connect(host, "--policy-path", policy_file(tmp_path, rule("db1")))
    assert "Denied" in elsewhere.error("export_playbook", ids=[change])


def test_a_long_playbook_is_never_cut_and_no_file_is_overwritten(client, folder, tmp_path):
    text = "".join(f"line {number}\n" for number in range(2000))
    change = repair(client, f"cat >{folder}/long <<EOF\n{text}EOF")
    assert f"handrail export {change} -o FILE" in client.error("export_playbook", ids=[change])
    file = tmp_path / "long.yml"
    assert client.terminal("export", change, "-o", file).returncode == 0
    assert "File exists" in client.terminal("export", change, "-o", file).stderr
    assert load(file.read_text())[0]["tasks"][0]["ansible.builtin.copy"]["content"] == text


def test_the_tool_is_small_and_read_only(client):
    tool = client.tools()["export_playbook"]
    assert tool.annotations.read_only_hint
    assert len(tool.model_dump_json(by_alias=True, exclude_none=True)) < 400
