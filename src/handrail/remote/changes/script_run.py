"""The approved script runs here, with its output kept on the host, until it ends, times out or is stopped."""

import contextlib
import os
import select
import signal
import subprocess
import time
from typing import IO, Any, Dict, List

from handrail.remote.changes.stores import Job
from handrail.remote.confinement.kernel import call
from handrail.remote.confinement.process_tree import CHILD_SUBREAPER, kill_all

KEPT_BYTES = 64 << 10  # of the head of each stream, and again of its tail
TERM_SECONDS = 5  # between TERM and KILL
TICK = 0.25
PACKAGE_MANAGERS = {"dpkg", "apt", "apt-get", "aptitude", "rpm", "dnf", "dnf-3", "dnf5", "yum", "microdnf"}


class Stream:
    def __init__(self) -> None:
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        self.data, self.left_out, self.ended = b"", 0, False

    def take(self) -> None:
        with contextlib.suppress(BlockingIOError):
            chunk = os.read(self.reader, 1 << 20)
            self.ended, self.data = not chunk, self.data + chunk
        excess = len(self.data) - 2 * KEPT_BYTES
        if excess > 0:
            self.data, self.left_out = (
                self.data[:KEPT_BYTES] + self.data[-KEPT_BYTES:],
                self.left_out + excess,
            )

    def close(self) -> None:
        """A daemon that the script left behind may go on writing, and must not get SIGPIPE."""
        if not self.ended:
            os.set_blocking(self.reader, True)
            with contextlib.suppress(OSError):
                subprocess.Popen(["cat"], stdin=self.reader, start_new_session=True)
        os.close(self.reader)


class ScriptRun:
    def __init__(self, job: Job, command: str, timeout: int) -> None:
        self.job, self.deadline = job, time.monotonic() + timeout
        self.streams = [Stream(), Stream()]
        self.code: "int | None" = None
        self._saved_at = time.monotonic()

        def be_ordinary() -> None:
            with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
                score.write("0")

        call("prctl", CHILD_SUBREAPER, 1, 0, 0, 0)
        with shell_input(job, command) as text:
            out, err = (stream.writer for stream in self.streams)
            self.shell = subprocess.Popen(
                ["sh"], stdin=text, stdout=out, stderr=err, start_new_session=True, preexec_fn=be_ordinary
            )
        for stream in self.streams:
            os.close(stream.writer)

    def wait(self) -> Dict[str, Any]:
        """A package manager is left to finish, even past the timeout, unless a person has said otherwise."""
        ending = "exited"
        while self.code is None:
            self._pump()
            order = self.job.read("stop")
            if self.code is None and (order or time.monotonic() > self.deadline):
                busy = sorted(PACKAGE_MANAGERS.intersection(descendants().values()))
                if order == "now" or not busy:
                    ending = "stopped" if order else "timed-out"
                    self._terminate()
                elif order:
                    self.job.write("transaction", busy[0], durable=False)
                    self.job.discard("stop")
        self._pump(0.01)
        for stream in self.streams:
            stream.take()  # only to learn whether it has ended
            stream.close()
        call("prctl", CHILD_SUBREAPER, 0, 0, 0, 0)
        self.job.discard("reserve")  # the script may have filled the disk
        self._save_output()
        return {"ending": ending, "code": self.code}

    def _terminate(self) -> None:
        for pid in descendants():
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGTERM)
        patience = time.monotonic() + TERM_SECONDS
        while descendants() and time.monotonic() < patience:
            self._pump(0.05)
        kill_all()
        self.code = self.code or 128 + signal.SIGTERM

    def _pump(self, seconds: float = TICK) -> None:
        """This takes in output, and reaps the script and its orphans."""
        readers = [stream.reader for stream in self.streams if not stream.ended]
        select.select(readers, [], [], seconds if readers else 0.005)
        with contextlib.suppress(ChildProcessError):
            pid, status = os.waitpid(-1, os.WNOHANG)
            while pid:
                if pid == self.shell.pid:
                    self.code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
                    self.shell.returncode = self.code
                pid, status = os.waitpid(-1, os.WNOHANG)
        for stream in self.streams:
            stream.take()
        if time.monotonic() > self._saved_at + 2 * TICK:
            self._save_output()

    def _save_output(self) -> None:
        self._saved_at = time.monotonic()
        streams = [[stream.data.decode("latin-1"), stream.left_out] for stream in self.streams]
        with contextlib.suppress(OSError):
            self.job.write("output", streams, durable=False)


def shell_input(job: Job, command: str) -> IO[bytes]:
    """A command reaches its shell in a file with no name, never in an argument that `ps` would show."""
    file = open(job.path("input"), "w+b")  # noqa: SIM115
    job.discard("input")
    file.write(command.encode(errors="surrogateescape"))
    file.seek(0)
    return file


def descendants() -> Dict[int, str]:
    """This returns the name of each live process below this one."""
    children: Dict[int, List[Any]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", errors="replace") as file:
            name, _, rest = file.read().partition("(")[2].rpartition(")")
            if rest and rest.split()[0] != "Z":
                children.setdefault(int(rest.split()[1]), []).append((int(pid), name))
    found, pending = {}, [os.getpid()]
    while pending:
        for child, name in children.pop(pending.pop(), ()):
            found[child] = name
            pending.append(child)
    return found
