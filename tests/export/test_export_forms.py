"""Where the line between modules and the exact script lies, and that text and sed expressions carry over."""

import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.export.playbook import sed, writer
from handrail.export.playbook.commands import NoModuleError
from handrail.masking import mask
from handrail.text import inert
from tests.export.playbooks import load, modules, named, playbook_of, script_task
from tests.masking import samples


@pytest.mark.parametrize(
    "script",
    [
        "xfs_growfs -m 35 /app1",
        "systemctl restart a; xfs_growfs -m 35 /app1",
        "if test -e /a; then rm -f /b; fi",
        "! test -e /a && rm -f /b",
        "! \\\n test -e /a && rm -f /b",
        "rm -f /a || rm -f /b",
        "test -e /a && rm -f /b || rm -f /c",
        "test -e /a || exit 0; rm -f /b",
        "test -e /a && cd /srv; rm -f b",
        "test -e /a && F=/b; rm -f $F",
        "exit 0; rm -f /b",
        "set +e; rm -f /b",
        "umask 077; echo a >/etc/b",
        "rm -f /a &",
        "rm -f /srv/{a,b}",
        "rm -f ~/a",
        "rm -f '/srv/$HOME'",
        "rm -rf /srv/link/",
        "F='/a /b'; rm -f $F",
        "F=/a; read F </b; rm -f $F",
        "F=/a; for F in /b; do :; done; rm -f $F",
        "echo $(hostname) >/etc/a",
        "cat >/etc/a <<EOF\n$HOSTNAME\nEOF",
        "echo -e 'a\\tb' >/etc/a",
        "echo a | tr a b | tee /etc/a",
        "echo 1 >/proc/sys/vm/swappiness",
        ": >/srv/big",
        "sudo -u plain touch /tmp/a",
        "systemctl --user restart a",
        "systemctl restart 'a*'",
        "chmod --reference=/a /b",
        "chown plain: /a",
        "apt-get install -y a=1.0",
        "dnf upgrade -y",
        "cp /etc/a /etc/unseen",
        "sed -i 2s/a/b/ /etc/f",
        "sed -i 's/a*a*a*a*a*b/c/' /etc/f",
        "echo a >/etc/f; echo a >>/etc/f",
        "ln -sfn /b /a; chmod 600 /a/c",
        "chmod 4755 /a",
        "test -e /a && rm -f /b; rm -f /c",
        "chmod 600 /a \\\n || rm -f /b",
        "chmod 600 /a || # why\n rm -f /b",
        "echo a | tee /etc/a /etc/b",
        "echo a >/etc/a >/etc/b",
        "echo a 2>/etc/a",
        "cat /etc/b - <<EOF >/etc/a\na\nEOF",
        "sed -n -i s/a/b/ /etc/f",
        "find /srv -name a -o -name b -delete",
        "systemctl is-active a; echo $?; rm -f /a",
    ],
)
def test_what_no_module_matches_is_the_exact_script(script):
    (play,) = load(playbook_of(script))
    assert modules(play) == ["script"]
    assert script_task(play)["ansible.builtin.command"]["stdin"] == script


def hidden_script(playbook):
    task = script_task(load(playbook)[0])
    assert task["no_log"] and mask(playbook) == playbook
    return re.sub(r"%\{hidden_\w+\}", "?", task["vars"]["handrail_script"])


@pytest.mark.parametrize("program", ["cat", "rev"])
def test_secrets_become_variables_and_masking_finds_nothing_more(program):
    for sample in samples.SECRETS:
        playbook = playbook_of(f"{program} >/etc/a <<'EOF'\n{re.sub('[«»]', '', sample)}\nEOF")
        assert re.sub("«.*?»", "?", sample) in hidden_script(playbook)


@pytest.mark.parametrize(
    ("script", "left"),
    [
        ("sed -i 's/^password=.*/password=New5ecret/' /etc/f", "sed -i 's/^password=.*/password=?/' /etc/f"),
        ("echo opensesame >/root/.vault-token", "echo ? >/root/.vault-token"),
        ("tee /root/.vault-token <<EOF\nopensesame\nEOF", "tee /root/.vault-token <<EOF\n?\nEOF"),
        ("echo open'sesame' >/root/.vault-token", "?"),
        ("echo pass'word'=New5ecret >/etc/f", "echo pass'word'=? >/etc/f"),
    ],
)
def test_a_variable_stands_for_the_secret_alone_where_it_can(script, left):
    playbook = playbook_of(script)
    assert hidden_script(playbook) == left and not re.search("sesame|5ecret", playbook)


def test_a_private_key_is_one_variable():
    key = subprocess.run(["openssl", "genrsa"], capture_output=True, text=True, check=True).stdout
    playbook = playbook_of(f"cat >/etc/a <<'EOF'\n{key}EOF")
    assert playbook.count(" is defined") == 1
    assert not any(line in playbook for line in key.splitlines()[1:-1])


def test_a_secret_in_a_verify_is_hidden_too():
    playbook = playbook_of("rm -f /a", verify="curl -f -u me:Tr0ub4dor-3 localhost")
    assert "Tr0ub4dor" not in playbook and playbook.count(" is defined") == 1
    assert named(load(playbook)[0], "Verify the change")["no_log"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from([*" \n\t\"'\\#:-{}%|a1é\x85\x1b\u2028", "no", "password: ", "a" * 70])).map(
        "".join
    )
)
def test_any_text_is_read_back_as_it_was(text):
    written = writer.write([], [{writer.COMMENT: text, "name": "A", "list": [text], "text": text}], mask)
    assert load(written) == [{"name": "A", "list": [text], "text": text}]
    assert inert(written) == written and max(map(len, written.split("\n"))) <= 160


PIECES = [
    *"ab =.*^$+?()#&|]{",
    r"\(",
    r"\+",
    r"\s",
    r"\b",
    r"\.",
    r"\$",
    "[ab]",
    "[^a]",
    "[a-b]",
    "[[:space:]]",
]
LINES = "a = b\n\n#ab ab\n \tb=a.a+\n(a)*?|]{\naab$^&\nb"


@settings(derandomize=True, deadline=None, max_examples=600)
@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join),
    st.sampled_from(["s/%s/X/", "s/%s/1/g", "s|%s||", "/%s/d"]),
)
def test_an_edit_means_what_it_does_to_sed(pattern, form):
    try:
        module, arguments = sed.translate(form % pattern)
    except NoModuleError:
        return
    if module == "replace":
        edited = re.sub(arguments["regexp"], arguments["replace"], LINES, flags=re.MULTILINE)
    else:
        edited = "".join(line for line in LINES.splitlines(True) if not re.search(arguments["regexp"], line))
    assert edited == subprocess.check_output(["sed", form % pattern], input=LINES, text=True)
