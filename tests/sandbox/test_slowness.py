"""handrail's own time limits follow the command timeout and the host's speed."""

import subprocess

import pytest

from handrail.facts.fact import within
from handrail.sandbox.probe import slowness


@pytest.mark.parametrize(
    ("command_timeout", "probe_seconds", "factor"),
    [(30, 0.3, 1), (180, 0.3, 6), (30, 2.1, 2), (30, 25, 3), (180, 12, 12), (5, 4, 1)],
)
def test_limits_grow_but_stay_within_the_command_timeout(command_timeout, probe_seconds, factor):
    assert slowness(command_timeout, probe_seconds) == factor


def test_a_probe_gets_the_longer_limit_on_the_host():
    def status(factor):
        return subprocess.run(
            ["sh", "-c", f"SLOWNESS={factor}; {within(0.01, 'sleep 1')}; exit $?"]
        ).returncode

    assert (status(1), status(10_000)) == (137, 0)
