"""Calls that are cancelled, time out and lose their shells, all at once."""

import asyncio
import contextlib
import os
import random
from pathlib import Path

import pytest

from handrail.errors import ConnectionLostError, HostError
from handrail.hosts import Command, Hosts
from handrail.hosts.shell import STDERR_DELAY
from handrail.settings import Settings


def children():
    return set(Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())


@pytest.mark.parametrize("name", ["localhost", "web1"])
def test_no_mishap_mixes_up_answers_repeats_a_change_or_leaks_a_shell(host, tmp_path, name):
    chance, others = random.Random(7), children()
    ran = tmp_path / "ran" if name == "localhost" else Path("/tmp/ran")

    async def call(machine, n):
        mishap, delay = chance.choice(["cancel", "timeout", "cut", "once", None]), chance.random() / 2
        await asyncio.sleep(chance.random())
        text = f"echo {n}; sleep 0.02; echo {n} >&2" + "; kill -s TERM 0" * (mishap == "cut")
        with contextlib.suppress(HostError, TimeoutError):
            async with asyncio.timeout(delay if mishap == "cancel" else None):
                if mishap == "once":
                    output = await machine.run_once(Command(f"echo {n} >>{ran}; {text}"), 40)
                else:
                    (output,) = await machine.run(text, timeout=delay if mishap == "timeout" else 40)
            assert output.code == 0 or mishap == "timeout"
            assert {output.text.strip(), output.error} <= {str(n), *[""] * (output.code is None)}
            return
        assert mishap in ("cancel", "timeout", "cut")

    async def storm():
        hosts = Hosts(Settings(ssh_config=host.ssh_config))
        await asyncio.gather(*(call(hosts.get(name), n) for n in range(70)))
        (output,) = await hosts.get(name).run(f"sort {ran} | uniq -d; echo alive")
        assert output.text == "alive\n"
        await hosts.close()
        async with asyncio.timeout(20):
            while children() - others:
                await asyncio.sleep(0.02)
        await asyncio.sleep(STDERR_DELAY * 2)  # timers that close the pipes

    asyncio.run(storm())


def test_the_death_of_the_shell_that_carries_the_others_is_noticed_and_spares_them(host):
    async def scene():
        hosts = Hosts(Settings(ssh_config=host.ssh_config))
        machine = hosts.get("web1-plain")
        await machine.run(":")
        wait = "until [ -e /tmp/{} ]; do sleep 0.05; done".format
        first = asyncio.create_task(machine.run_once(Command(f"touch /tmp/a; {wait('b')}; kill 0"), 40))
        await asyncio.to_thread(host.wait_until, "[ -e /tmp/a ]")
        second = asyncio.create_task(machine.run_once(Command(f"touch /tmp/b; {wait('c')}"), 60))
        with pytest.raises(ConnectionLostError):
            await first
        host.run("touch /tmp/c")
        assert (await second).code == 0
        await hosts.close()
        await asyncio.sleep(STDERR_DELAY * 2)

    asyncio.run(scene())
