"""Each form that becomes a module is run as a script on one tree, and by real Ansible on an equal one.

A case that fails the play's conditions gets the exact script, which test_export.py covers. So only the
others go to Ansible here, all in one play.
"""

import shlex
from itertools import product

import pytest

from handrail.export.playbook import writer
from handrail.export.playbook.modules import BASH
from handrail.masking import mask
from tests.export.playbooks import Ansible, load, named, playbook_of

pytestmark = pytest.mark.timeout(600)

# In forms and states, @ stands for the path or the unit.
TEXT = r"printf 'a = 1\n# b = 2, 2\nc = 3\n' >@"
FILE_STATES = {
    "missing": ":",
    "private": f"{TEXT}; chmod 600 @; chown plain:plain @",
    "setuid": f"{TEXT}; chmod 4755 @",
    "hardlinked": f"{TEXT}; ln @ @2",
    "symlink": f"{TEXT}2; ln -s @2 @",
    "dangling": "ln -s @2 @",
    "directory": "mkdir -m 770 @; touch @/inner; chown plain @",
    "setgid": "mkdir -m 2775 @",
    "in-setgid": 'chgrp plain "$(dirname @)"; chmod g+s "$(dirname @)"',
    "acl": f"{TEXT}; setfacl -m u:plain:rw @",
    "default-acl": 'setfacl -dm u:plain:rwx "$(dirname @)"',
    "mounted": f"{TEXT}2; touch @; mount --bind @2 @",
    "crlf": r"printf 'a = 1\r\nc = 3' >@",
    "open": f"{TEXT}; sleep 300 3>>@ >/dev/null 2>&1 &",
}
# Each form names some of the states in which it must use the module.
FILE_FORMS = {
    "echo a = 2 >@": "missing private",
    "cat <<'EOF' | sudo tee @ >/dev/null\n{\"a\": $1}\n\nEOF": "missing private",
    "echo 'd = 4' >>@": "private",
    "printf 'a = 1\\n' | tee -a @": "",
    "sed -i 's/2/7/' @": "private",
    "sed -i '/^c *=/d' @": "private",
    "chmod 750 @": "private hardlinked directory",
    "chmod g+w @": "private directory",
    "chown admin:plain @": "private directory",
    "chgrp admin @": "private",
    "mkdir -p @/a/b": "missing directory",
    "mkdir -p @; chmod 750 @": "missing directory",
    "rm -f @": "missing private setuid hardlinked symlink",
    "rm -rf @": "directory symlink",
    "ln -sfn ../other @": "missing symlink dangling",
}
TREE = r"""cd "$(dirname @)"; find . -printf '%p %y %m %u:%g %n %l\n' | sort; find . -type f | sort | xargs -r md5sum
find /proc/[0-9]*/fd -lname "@ (deleted)" 2>/dev/null | wc -l"""

FILE = "/etc/systemd/system/@.service"
SERVICE = (
    r"""printf '[Service]\nExecStartPre=sh -c "echo start >>/run/@"\n"""
    r"""ExecReload=sh -c "echo reload >>/run/@"\n%b'"""
)
DAEMON = rf"{SERVICE} 'ExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n' >{FILE}"
UNIT_STATES = {
    "missing": ":",
    "stopped": DAEMON,
    "running": f"{DAEMON}; systemctl -q --no-reload enable @; systemctl start @",
    "oneshot": rf"{SERVICE} 'Type=oneshot\nExecStart=true\n' >{FILE}",
    "masked": f"ln -s /dev/null {FILE}",
}
UNIT_FORMS = {
    "systemctl start @": "stopped running oneshot",
    "systemctl stop @": "stopped running",
    "systemctl restart @": "stopped running oneshot",
    "systemctl reload @": "running",
    "systemctl enable @": "stopped running",
    "systemctl disable @": "stopped running",
    "systemctl enable --now @": "stopped running",
    "systemctl disable --now @": "stopped running",
}
UNIT = "systemctl show @ -p ActiveState -p UnitFileState; cat /run/@ 2>/dev/null"


def on_each(host, scripts):
    """This runs many scripts in one round trip, and gives each one's output."""
    said = host.run("".join(f"( {script}\n); echo '<end>'\n" for script in scripts))
    return [output.strip() for output in said.split("<end>")[:-1]]


def succeed(host, scripts):
    runs = (f"printf %s {shlex.quote(script)} | {BASH} >/dev/null 2>&1; echo $?" for script in scripts)
    return [status == "0" for status in on_each(host, runs)]


def compare(host, directory, forms, states, subject, prepare, observe):
    cases = dict(enumerate(product(forms, states)))

    def filled(text, side, number):
        return text.replace("@", subject.format(side=side, number=number))

    def prepared(side):
        on_each(host, (filled(f"{prepare}; {states[state]}", side, n) for n, (_, state) in cases.items()))

    prepared("module")
    plays = dict(enumerate(load(playbook_of(*(filled(cases[n][0], "module", n) for n in cases)))))
    looks = (named(play, "See whether modules do the same here") for play in plays.values())
    fit = succeed(host, (look["ansible.builtin.command"]["stdin"] for look in looks))
    cases = {number: case for number, case in cases.items() if fit[number]}
    assert {(form, state) for form in forms for state in forms[form].split()} <= set(cases.values())
    prepared("script")

    blocks = [
        {
            "block": named(plays[number], "Use modules")["block"][:-1],
            "rescue": [{"name": f"Failed {number}", "ansible.builtin.debug": {"msg": "failed"}}],
        }
        for number in cases
    ]
    play = {"hosts": "all", "gather_facts": False, "tasks": blocks}
    ansible = Ansible(directory, writer.write([], [play], mask))
    ansible.play(host, login="-root")
    ran = [name for name, _ in ansible.results]
    outcomes = {
        "module": [f"Failed {number}" not in ran for number in cases],
        "script": succeed(host, (filled(form, "script", number) for number, (form, _) in cases.items())),
    }
    results = {}
    for side, succeeded in outcomes.items():
        left = (text.replace(side, "") for text in on_each(host, (filled(observe, side, n) for n in cases)))
        results[side] = dict(zip(cases.values(), zip(succeeded, left, strict=True), strict=True))
    assert [
        (case, ours, results["script"][case])
        for case, ours in results["module"].items()
        if ours != results["script"][case]
    ] == []


def test_modules_leave_the_same_files_as_the_script(host, tmp_path):
    compare(
        host, tmp_path, FILE_FORMS, FILE_STATES, "/srv/{side}/{number}/f", 'mkdir -p "$(dirname @)"', TREE
    )


def test_modules_leave_the_same_units_as_the_script(host, tmp_path):
    compare(host, tmp_path, UNIT_FORMS, UNIT_STATES, "{side}{number}", ":", UNIT)
