"""What is exported, for whom, and that it does on a second host what the script did on the first."""

import json
import re

import pytest

from handrail.masking import MASK
from tests.client import allow
from tests.export.playbooks import Ansible, load, modules, named, playbook_of, repair
from tests.shared_server.harness import policy_file, rule

pytestmark = pytest.mark.timeout(600)

PREPARE = r"""
mkdir -p /srv/app/{releases/1,releases/2,cache,data/sub} /srv/site && cd /srv/app
ln -s releases/1 current
printf '# tuned for %s\n#MaxClients 10\nworkers = 2\nlegacy = on\nurl = a:80,a:80\n' "$(hostname)" >app.conf
chmod 640 app.conf; chown plain app.conf; echo "only on $(hostname)" >hosts; cp app.conf other.conf
touch cache/{a,b}.tmp cache/keep data/sub/f stale.lock
printf '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n' |
    tee /etc/systemd/system/{demo,idle}.service
systemctl start idle
echo good >good; echo bad >conf; chmod 600 conf; chown plain:plain conf
echo old >linked; ln linked linked-too; echo old >setuid; chmod 4755 setuid
"""
STATE = r"""
cd /srv/app; find . -printf '%p %y %m %u:%g %n %l\n' | sort; grep -r '' . | sed "s/$(hostname)/HOST/" | sort
systemctl show demo idle -p ActiveState -p UnitFileState -p Nice
"""
REPAIRS = {
    "sed -i 's/^workers *=.*/workers = 8/' /srv/app/app.conf\n"
    "echo '10.0.0.9 db' | sudo tee -a /srv/app/hosts && systemctl restart idle": "replace lineinfile systemd_service",
    "mkdir -p /etc/systemd/system/demo.service.d\n"
    "printf '[Service]\\nNice=7\\n' >/etc/systemd/system/demo.service.d/nice.conf\n"
    "systemctl daemon-reload; systemctl enable --now demo": "file copy systemd_service systemd_service",
    "cp /srv/app/good /srv/app/conf": "script",
    # These hosts do not meet the module's conditions, and so get the script.
    "echo new >/srv/app/linked; echo new >/srv/app/setuid": "copy copy",
    "for n in 1 2; do echo $n >>/srv/app/counted; done; seq 999999 | head -1\n"
    'pkill -f "nothing like this" || true': "script",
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
            each.run(PREPARE)
        yield booted


def exported(client, *ids):
    return client.ok("export_playbook", ids=ids).text


def test_a_second_host_ends_as_the_first_and_keeps_what_is_its_own(client, host, second, tmp_path):
    ids = [repair(client, script) for script in REPAIRS]
    playbook = client.terminal("export", *reversed(ids)).stdout
    assert [" ".join(modules(play)) for play in load(playbook)] == list(REPAIRS.values())
    ansible = Ansible(tmp_path, playbook)
    before = second.run(STATE)
    foreseen = ansible.play(second, "--check")
    assert second.run(STATE) == before and not second.exists("/var/lib/handrail-applied")
    assert "Edit /srv/app/app.conf" in foreseen and foreseen.count("Note that it was applied") == len(ids)

    changed = ansible.play(second)
    assert "Edit /srv/app/app.conf" in changed and "Write /srv/app/linked" not in changed
    assert second.run(STATE) == host.run(STATE)
    kept = second.run("cd /srv/app; stat -c '%a %U %h' conf setuid linked; cat conf linked-too")
    assert kept.split("\n") == ["600 plain 1", "4755 root 1", "644 root 2", "good", "new"]
    assert ansible.play(second) == []
    assert second.run("stat -c '%a %U' /var/lib/handrail-applied") == "755 root"
    assert not second.exists("/var/lib/handrail")


def test_a_play_is_repeated_on_request_and_a_false_marker_does_not_stop_it(second, tmp_path):
    playbook = playbook_of("echo 1 >/srv/site/level")
    (id,) = set(re.findall(r"c-\w{8}", playbook))
    second.run(f"install -D -o plain /dev/null /var/lib/handrail/applied/{id}")
    ansible = Ansible(tmp_path, playbook)
    assert "Write /srv/site/level" in ansible.play(second)
    second.run("rm -r /var/lib/handrail; echo 9 >/srv/site/level")
    assert ansible.play(second, "-e", "handrail_again=true") == ["Write /srv/site/level"]


def test_hosts_go_one_at_a_time_and_a_failed_verify_stops_the_rest(host, tmp_path):
    """One lab host stands for two, under two names. The verify passes at its second try, if it may."""
    verify = (
        "echo >>/srv/site/tries; test -e /srv/site/well; test $(wc -l </srv/site/tries) -ge 2 # {{ 1 / 0 }}"
    )
    playbook = playbook_of("touch /srv/site/repaired", verify=verify)
    assert named(load(playbook)[0], "Verify the change")["delay"] == 2
    ansible = Ansible(tmp_path, playbook.replace("delay: 2", "delay: 0"))
    host.run("mkdir -p /srv/site")
    ansible.play(host, "--check")
    assert not host.exists("/srv/site/tries") and not host.exists("/srv/site/repaired")

    ansible.play(host, then="web1-root", fails=True)
    assert host.run("wc -l </srv/site/tries") == "6" and "web1-root" not in ansible.said
    host.run("touch /srv/site/well; rm /srv/site/tries")
    assert ansible.play(host, then="web1-root") == []
    assert host.run("wc -l </srv/site/tries") == "3"


def test_text_stays_text_and_secrets_become_variables(client, host, second, tmp_path):
    scripts = [
        f"cat >/srv/site/module.txt <<'EOF'\n{HOSTILE}EOF\ntest -e /srv/site -o -e '{{{{ 1 / 0 }}}}'",
        "echo '{{ 1 / 0 }}' >>/srv/app/other.conf",
        f"cat >'/srv/site/{{{{ 6 }}}}.txt' <<'EOF'\n{HOSTILE}EOF",
        f"rev >/srv/site/reversed <<'EOF'\n{HOSTILE}EOF",
        "cat >/srv/site/db.ini <<'EOF'\nuser = {{ me }}\npassword = Tr0ub4dor-3\nEOF",
        "PASSWORD='Hunt3r-two'\nprintf %s \"$PASSWORD\" | sha256sum >/srv/site/hash",
    ]
    about = "{{ 1 / 0 }}\n- hosts: all # password=Tr0ub4dor-3"
    ids = [repair(client, script, description=about) for script in scripts]
    assert not re.search(f"Tr0ub4dor|Hunt3r|{re.escape(MASK)}", exported(client, *ids[-2:]))
    playbook = client.terminal("export", *ids).stdout
    assert not re.search(f"Tr0ub4dor|Hunt3r|{re.escape(MASK)}", playbook)
    assert [modules(play) for play in load(playbook)] == [["copy"], ["lineinfile"], *[["script"]] * 4]
    ansible = Ansible(tmp_path, playbook)
    (tmp_path / "lint").mkdir()
    verified = playbook_of("mkdir -p /srv/a", verify="test -d /srv/a # {{ x }}")
    Ansible(tmp_path / "lint", playbook + verified.removeprefix("---")).lint()

    names = re.findall(r"(\w+) is defined", playbook)
    ansible.play(second, "-e", json.dumps(dict(zip(names, ["a'b", "x"], strict=True))), fails=True)
    assert "no blank, quote" in ansible.said and not second.exists("/srv/site/db.ini")
    values = json.dumps(dict(zip(names, ["Tr0ub4dor-3", "Hunt3r-two"], strict=True)))
    ansible.play(second, "-v", "--diff", "-e", values)
    assert not re.search("Tr0ub4dor|Hunt3r", ansible.said)
    files = "cd /srv/site; sha256sum *.txt reversed db.ini hash; tail -1 /srv/app/other.conf; ls run || true"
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
    assert (
        named(load(file.read_text())[0], "Use modules")["block"][0]["ansible.builtin.copy"]["content"] == text
    )


def test_the_tool_is_small_and_read_only(client):
    tool = client.tools()["export_playbook"]
    assert tool.annotations.read_only_hint
    assert len(tool.model_dump_json(by_alias=True, exclude_none=True)) < 400
