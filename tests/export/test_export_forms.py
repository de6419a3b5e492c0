"""Where the line between modules and the exact script lies, and that text and sed expressions carry over."""

import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.export.playbook import document, export, sed
from handrail.export.playbook.steps import InexactError
from handrail.masking import mask
from handrail.script import Script
from handrail.store.changes import Change
from handrail.store.preview import FileChange, FileState
from handrail.store.request import State
from handrail.text import inert
from tests.export.playbooks import load, modules
from tests.masking import samples


def change(script, **texts):
    """`texts` has the text before and after, of files in /etc."""
    files = tuple(
        FileChange(f"/etc/{name}", *(FileState("file", 0o644, "root", "root", text=text) for text in pair))
        for name, pair in texts.items()
    )
    made = Change("me", "web1", "", Script(script, readonly=False), 30, (), "form", True, "")
    made.state, made.files = State.SUCCESS, files
    return made


def plays(*changes):
    return load(export(changes, mask))


def runs_once(play):
    return all("applied" in str(task["when"]) for task in play["tasks"][1:-1]) and "applied" in str(play)


@pytest.mark.parametrize(
    "script",
    [
        "xfs_growfs -m 35 /app1",
        "systemctl restart a; xfs_growfs -m 35 /app1",
        "if test -e /a; then rm /b; fi",
        "! test -e /a && rm /b",
        "! \\\n test -e /a && rm /b",
        "rm /a || rm /b",
        "test -e /a && rm /b || rm /c",
        "test -e /a || exit 0; rm /b",
        "test -e /a && cd /srv; rm b",
        "test -e /a && F=/b; rm $F",
        "exit 0; rm /b",
        "set +e; rm /b",
        "umask 077; echo a >/etc/b",
        "rm /a &",
        "rm /srv/{a,b}",
        "rm ~/a",
        "rm '/srv/$HOME'",
        "rm -r /srv/link/",
        "F='/a /b'; rm $F",
        "F=/a; read F </b; rm $F",
        "F=/a; for F in /b; do :; done; rm $F",
        "echo $(hostname) >/etc/a",
        "cat >/etc/a <<EOF\n$HOSTNAME\nEOF",
        "echo -e 'a\\tb' >/etc/a",
        "echo a | tr a b | tee /etc/a",
        "echo 1 >/proc/sys/vm/swappiness",
        ": >/srv/big",
        "echo cut >/var/log/big",
        "sudo -u plain touch /tmp/a",
        "systemctl --user restart a",
        "systemctl restart 'a*'",
        "chmod --reference=/a /b",
        "chown plain: /a",
        "apt-get install -y a=1.0",
        "dnf upgrade -y",
        "cp /etc/a /etc/unseen",
        "sed -i s/a/b/ /etc/unseen",
        "sed -i 2s/a/b/ /etc/f",
        "sed -i s/a/c/ /etc/f",
        "sed -n -i s/a/b/ /etc/f",
        "find /srv -name a -o -name b -delete",
        "systemctl is-active a; echo $?; rm /a",
    ],
)
def test_what_no_module_matches_is_the_exact_script(script):
    (play,) = plays(change(script, f=("a\n", "b\n")))
    assert modules(play) == ["script"] and runs_once(play)
    assert play["tasks"][1]["ansible.builtin.command"]["stdin"] == script


@pytest.mark.parametrize(
    "script",
    [
        "systemctl stop a; systemctl start a.service",
        "rm -rf /srv/a; mkdir /srv/a",
        "rm -f /run/a.lock; systemctl start a",
        "ls /etc/a; rm /etc/a",
        "printf 'a\\nb\\n' >>/etc/a",
        "sed -i s/a/aa/ /etc/f",
    ],
)
def test_what_would_not_settle_runs_once(script):
    (play,) = plays(change(script, f=("a\n", "aa\n")))
    assert "script" not in modules(play) and runs_once(play)


def test_a_change_gives_way_to_a_later_one():
    first, second = plays(
        change("echo a >/etc/f", f=("", "a\n")), change("sed -i s/a/b/ /etc/f", f=("a\n", "b\n"))
    )
    assert runs_once(first) and "applied" not in str(second)


@pytest.mark.parametrize("program", ["cat", "rev"])
def test_secrets_become_variables_and_masking_finds_nothing_more(program):
    for sample in samples.SECRETS:
        playbook = export([change(f"{program} >/etc/a <<'EOF'\n{re.sub('[«»]', '', sample)}\nEOF")], mask)
        (task,) = (task for task in load(playbook)[0]["tasks"] if task.get("no_log"))
        (text,) = task["vars"].values()
        assert re.sub("«.*?»", "?", sample) in re.sub(r"%\{hidden_\w+\}", "?", text)
        assert mask(playbook) == playbook


def test_the_variable_in_a_substitution_is_the_secret_alone():
    playbook = export([change("sed -i 's/^password=.*/password=New5ecret/' /etc/f")], mask)
    (text,) = load(playbook)[0]["tasks"][2]["vars"].values()
    assert re.fullmatch(r"sed -i 's/\^password=\.\*/password=%\{hidden_\w+\}/' /etc/f", text)
    assert mask(playbook) == playbook


def test_a_private_key_is_one_variable():
    key = subprocess.run(["openssl", "genrsa"], capture_output=True, text=True, check=True).stdout
    playbook = export([change(f"cat >/etc/a <<'EOF'\n{key}EOF")], mask)
    assert playbook.count(" is defined") == 1
    assert not any(line in playbook for line in key.splitlines()[1:-1])


def test_a_credential_file_is_written_from_a_variable():
    assert "opensesame" not in export([change("echo opensesame >/root/.vault-token")], mask)


def test_a_slow_expression_is_not_tried():
    slow = change("sed -i 's/a*a*a*a*a*a*a*a*b/c/' /etc/f", f=("a" * 500, "c"))
    assert modules(plays(slow)[0]) == ["script"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from([*" \n\t\"'\\#:-{}%|a1é\x85\x1b\u2028", "no", "password: ", "a" * 70])).map(
        "".join
    )
)
def test_any_text_is_read_back_as_it_was(text):
    written = document.write([text], [{"name": "A", "list": [text], "text": text}], mask)
    assert load(written) == [{"name": "A", "list": [text], "text": text}]
    assert inert(written) == written and max(map(len, written.split("\n"))) <= 160


PIECES = [*"ab =.*^$+?()#&", r"\(", r"\)", r"\+", r"\?", r"\s", r"\b", r"\.", "[ab]", "[^a]", "[[:space:]]"]
LINES = "a = b\n\n#ab ab\n  b=a.a+\n(a)*?\naab$^\r\nb"


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join),
    st.sampled_from(["s/%s/X/", "s/%s/<&>/g", r"s/%s/\1\n\&/", "/%s/d"]),
    st.booleans(),
)
def test_an_edit_means_what_it_does_to_sed(pattern, form, extended):
    try:
        edit = sed.edit(form % pattern, extended)
    except InexactError:
        return
    real = subprocess.run(
        ["sed", *["-E"] * extended, form % pattern], input=LINES.encode(), capture_output=True
    )
    assert real.returncode or edit(LINES) == real.stdout.decode()
