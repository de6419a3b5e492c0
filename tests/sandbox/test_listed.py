"""Which commands a narrow sudo runs outside the sandbox, and what the script sees of them."""

import asyncio
import base64
import subprocess
from types import SimpleNamespace

import pytest

from handrail.hosts import Output
from handrail.hosts.root import Unasked
from handrail.sandbox.listed import commands_to_run, run_listed
from tests.gate.judging import effects, scripts

STAY_INSIDE = r"""
sudo nginx -t
sudo find / -maxdepth 0 -exec nginx -t \;
sudo find / -maxdepth 0 -exec mktemp \;
sudo runuser -u nobody -- nginx -t
sudo su -c 'f=$(mktemp); echo a >"$f"'
sudo su -c 'cat /etc/hosts | wc -l'
doas cat /etc/hosts
sudo cat /etc/hosts; set
sudo cat /etc/hosts; declare -p
"""


@pytest.mark.parametrize("script", scripts(STAY_INSIDE))
def test_these_run_nothing_outside_the_sandbox(script):
    assert commands_to_run(effects(script)) == []


def test_plain_commands_run_with_the_words_that_were_judged():
    script = """set -e; declare -A seen; sudo nginx -t; sudo find /srv -name 'a b'
        for unit in nginx ssh; do sudo journalctl -u $unit; done"""
    assert commands_to_run(effects(script)) == [
        ["find", "/srv", "-name", "a b"],
        ["journalctl", "-u", "nginx"],
        ["journalctl", "-u", "ssh"],
    ]


def test_a_script_gets_the_outcome_but_never_in_a_form_that_evades_the_masks():
    printed = b"password = hunter2\n"

    async def run(*commands, timeout):
        return [Output(printed, b"a warning\n", 3, 0, 0)]

    prelude = asyncio.run(run_listed(SimpleNamespace(run=run), Unasked("sudo"), effects("sudo cat /a"), 5))
    script = 'set -x; sudo cat /a; echo "code $? $_prelude ${_outputs[@]} ${RECORDS[@]}"; type sudo'
    ran = subprocess.run(
        ["bash", "-c", f'_prelude=$1; shift; eval "$_prelude"; {script}', "bash", prelude],
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    assert ran.stdout.startswith(printed + b"code 3") and b"\na warning\n" in ran.stderr
    assert base64.b64encode(printed) not in ran.stdout + ran.stderr
