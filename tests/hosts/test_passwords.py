"""A password on its way to sudo, with local shells and a stand-in for sudo."""

import asyncio
import os
import subprocess

import pytest

from handrail.hosts.frames import Command, Exchange
from handrail.hosts.passwords import VARIABLE, Password
from handrail.settings import Settings

PASSWORD = "it's a $ecret"


def request_for(*commands):
    async def build():
        password = Password(Settings(), lambda: None)
        password.hold(PASSWORD)
        return Exchange(commands, password).request

    return asyncio.run(build())


@pytest.mark.parametrize("relayed", [False, True])
@pytest.mark.parametrize(
    ("mishap", "options"),
    [("kill -KILL $BASHPID", ""), ("fi", ""), ("env", "allexport"), (":", "xtrace"), (":", "verbose")],
)
def test_bash_as_the_hosts_sh_never_prints_the_password(mishap, options, relayed):
    request = request_for(Command(f': "${{#{VARIABLE}}}" "{VARIABLE}"; {mishap}', relayed=relayed))
    environment = {"PATH": os.environ["PATH"], "SHELLOPTS": options}
    ran = subprocess.run(["bash", "--posix"], input=request, env=environment, capture_output=True, text=True)
    assert "$ecret" in request and ran.stdout + ran.stderr
    assert "$ecret" not in ran.stdout + ran.stderr


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_shell_has_the_password_for_one_exchange(shell):
    request = request_for(Command(f'echo "${VARIABLE}"')) + f'echo "then:${VARIABLE}"\n'
    printed = subprocess.run([shell], input=request, capture_output=True, text=True).stdout
    assert f" {PASSWORD}\n" in printed and printed.endswith("then:\n")
