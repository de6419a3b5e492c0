"""The rules' read examples, run for real on a lab host. Those that would leave the host are left out."""

import shlex

import pytest

from handrail.verdict import Kind, Need
from tests.gate.judging import effects
from tests.gate.test_rules import RULES

# Logs and caches aside, and the daemons that systemd starts to answer a question. top makes ~/.config.
STATE = r"""
find / /tmp /run/lock /dev/shm -xdev \( -path /var/log -o -path /var/cache -o -path /root/.config \
    -o -name __pycache__ -o -name 'systemd-private-*' \) -prune \
    -o -type d -printf '%p %m %U %G\n' -o -printf '%p %m %U %G %s %T@ %l\n'
systemctl list-units --plain --no-legend -t service,timer,socket,mount --state=active |
    cut -d' ' -f1 | grep -Ev 'systemd-(hostnamed|localed|timedated)|run-user-'
systemctl show -p MainPID ssh cron; hostname; ip -o -4 addr; ip -o link; ip route; nft list ruleset; cat /proc/mounts
"""


def needs(example):
    return {need for effect in effects(example) for need in effect.needs}


@pytest.fixture(scope="module")
def examples(host):
    reads = [text for rule in RULES for kind, text in rule.examples if kind is Kind.READ]
    programs = {text: {effect.program for effect in effects(text)} - {""} for text in reads}
    names = shlex.join(set().union(*programs.values()))
    present = set(
        host.run(f'for name in {names}; do ! type "$name" &>/dev/null || echo "$name"; done').split()
    )
    chosen = [text for text in reads if programs[text] <= present and Need.NETWORK not in needs(text)]
    assert len(chosen) > 150
    return chosen


def statuses_as_root(host, examples):
    runs = (f"(cd /; timeout 20 bash -c {shlex.quote(text)}) &>/dev/null; echo $?" for text in examples)
    return dict(zip(examples, map(int, host.run("\n".join(runs)).split()), strict=True))


def test_read_examples_change_nothing_even_as_root(host, examples):
    """Those that need an overlay are known to open their own lock and pid files, and are not held to this."""
    before = host.run(STATE).splitlines()
    statuses_as_root(host, [text for text in examples if Need.OVERLAY not in needs(text)])
    assert set(host.run(STATE).splitlines()) ^ set(before) == set()


def test_the_sandbox_gives_read_examples_all_that_they_need(host, client, examples):
    working = [text for text, status in statuses_as_root(host, examples).items() if status == 0]
    answers = {
        text: client.call("run_command", host="web1", command=f"set +o pipefail; {text}") for text in working
    }
    assert len(working) > 120
    assert {text: answer.text for text, answer in answers.items() if answer.is_error} == {}
