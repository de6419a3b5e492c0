"""These commands are for a program on the host, which runs them with no server connected."""

import asyncio
import subprocess

from handrail.gate.analysis import Analyzer
from handrail.hosts import Hosts, system_of
from handrail.sandbox import Profile, change_command, read_command
from handrail.script import Script
from handrail.settings import Settings


def run_alone(site, make):
    """The commands are made over a connection that is closed before a plain `sh` gets them."""

    async def made():
        hosts = Hosts(Settings(ssh_config=site.host.ssh_config))
        try:
            return await make(hosts.get(site.login))
        finally:
            await hosts.close()

    ssh = ["ssh", "-F", site.host.ssh_config, "web1-root" if site.privileged else site.login, "sh"]
    done = [subprocess.run(ssh, input=text, capture_output=True, text=True) for text in asyncio.run(made())]
    assert not any("sudo" in each.stderr for each in done)
    return [(each.returncode, each.stdout, each.stderr) for each in done]


def test_a_read_is_confined_and_succeeds_only_if_it_ran_to_its_end(site):
    scripts = (
        "echo out; echo a:1 >&2",
        "exit 3",
        "touch /srv/open/new",
        "sleep 60",
        "kill -TERM $$; sleep 1",
    )

    async def make(host):
        return [await read_command(host, Script(text), Profile(proved=True), 2) for text in scripts]

    good, failed, *stopped = run_alone(site, make)
    assert (good, failed) == ((0, "out\n", "a:1\n"), (3, "", ""))
    assert all(code for code, _, _ in stopped) and not site.host.exists("/srv/open/new")


def test_a_change_is_strict_and_is_not_cut_off_by_its_reader(site):
    script = Script("seq 30000 | tee /srv/open/all | head -1; id -un; false; echo on", readonly=False)

    async def make(host):
        return [change_command(await system_of(host), script, Analyzer().effects(script))]

    assert run_alone(site, make) == [(1, "1\nroot\n" if site.privileged else "1\nplain\n", "")]
    assert site.host.run("tail -1 /srv/open/all; rm /srv/open/all") == "30000"
