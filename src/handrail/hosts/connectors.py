"""Each way to reach a host is a `Connector`, which opens and closes the shells of one connection."""

import asyncio
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from handrail.errors import ConnectionLostError, HostError
from handrail.hosts import ssh
from handrail.hosts.shell import LIFELINE, SYSTEM_PATH, Shell
from handrail.settings import Settings

LOCAL_VARIABLES = ("HOME", "USER", "LOGNAME", "TZ")  # not the server's keys
log = logging.getLogger(__name__)


class Connector:
    name: str
    argv: Sequence[str]  # starts a process whose stdin, stdout and stderr are those of a shell on the host
    env: Mapping[str, str]

    async def open_shell(self) -> Shell:
        try:
            shell = await Shell.start(self.argv, self.env)
        except OSError as error:
            raise HostError(f"Could not start {self.argv[0]}: {error.strerror}.") from None
        try:
            await shell.greet()
        except ConnectionLostError:
            raise self.failure(shell.stderr_tail) from None
        except asyncio.CancelledError:
            shell.kill()
            raise
        log.info("opened a shell on %s", self.name)
        return shell

    def close_shell(self, shell: Shell) -> None:
        shell.close()

    def failure(self, stderr: str) -> HostError:
        return HostError(f"Could not start a shell on {self.name}: {stderr or 'it ended at once'}.")


class LocalConnector(Connector):
    def __init__(self, name: str) -> None:
        self.name, self.argv = name, ["sh", "-c", LIFELINE]
        self.env = {"PATH": SYSTEM_PATH, **{k: v for k, v in os.environ.items() if k in LOCAL_VARIABLES}}


class SshConnector(Connector):
    def __init__(self, name: str, identity: ssh.Identity, socket: Path | None, settings: Settings) -> None:
        self.name, self.env = name, ssh.environment(settings)
        self.argv = ssh.command_line(name, identity, socket, settings)

    def close_shell(self, shell: Shell) -> None:
        shell.kill()  # an `ssh` that carries other shells would stay

    def failure(self, stderr: str) -> HostError:
        return ssh.connection_failure(self.name, stderr)
