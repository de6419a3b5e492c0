"""One host's trouble stays that host's."""

import asyncio

from handrail.hosts import Hosts
from handrail.hosts.fan_out import FanOut
from handrail.settings import Settings


def test_an_unexpected_exception_on_one_host_loses_no_other_answer(host):
    async def work(each):
        return 1 // (each.name == "web1")

    async def ask():
        hosts = Hosts(Settings(ssh_config=host.ssh_config))
        try:
            return await FanOut(hosts.get, work, lambda *_: asyncio.sleep(0)).run(["web1-plain", "web1"])
        finally:
            await hosts.close()

    answers = asyncio.run(ask())
    assert answers["web1"] == 1 and "ZeroDivisionError" in str(answers["web1-plain"])
