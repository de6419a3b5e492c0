"""The approved script runs here, with its output kept on the host, until it ends, times out or is stopped."""

import contextlib
import os
import select
import signal
import subprocess
import time
from typing import IO, Any, Dict, Iterable, List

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
        ending = "exited"
        while self.code is None:
            self._pump()
            why = self.code is None and why_end(self.job, time.monotonic() > self.deadline, os.getpid())
            if why:
                ending = why
                self._terminate()
        self._pump(0.01)
        for stream in self.streams:
            stream.take()  # only to learn whether it has ended
            stream.close()
        call("prctl", CHILD_SUBREAPER, 0, 0, 0, 0)
        self.job.discard("reserve")  # the script may have filled the disk
        self._save_output()
        return {"ending": ending, "code": self.code}

    def _terminate(self) -> None:
        signal_all(descendants(os.getpid()), signal.SIGTERM)
        patience = time.monotonic() + TERM_SECONDS
        while descendants(os.getpid()) and time.monotonic() < patience:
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


def why_end(job: Job, overdue: bool, top: int) -> str:
    """A package manager is left to finish, even past the timeout, unless a person has said otherwise."""
    order = job.read("stop")
    if not (order or overdue):
        return ""
    busy = sorted(PACKAGE_MANAGERS.intersection(descendants(top).values()))
    if order == "now" or not busy:
        return "stopped" if order else "timed-out"
    if order:
        job.write("transaction", busy[0], durable=False)
        job.discard("stop")
    return ""


def await_orphan(job: Job, deadline: float, shell: int, birth: str) -> None:
    """A script may outlive its supervisor. The next one must not judge the host until that has ended."""
    while birth and birth_of(shell) == birth:
        if why_end(job, time.time() > deadline, shell):
            births = {pid: birth_of(pid) for pid in (shell, *descendants(shell))}
            signal_all(births, signal.SIGTERM)
            time.sleep(TERM_SECONDS)
            signal_all([pid for pid in births if birth_of(pid) == births[pid]], signal.SIGKILL)
            return
        time.sleep(TICK)


def birth_of(pid: int) -> str:
    """The time at which a live process started tells it from a later one with its number."""
    with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", errors="replace") as file:
        fields = file.read().rpartition(")")[2].split()
        return "" if fields[0] == "Z" else fields[19]
    return ""


def signal_all(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def shell_input(job: Job, command: str) -> IO[bytes]:
    """A command reaches its shell in a file with no name, never in an argument that `ps` would show."""
    file = open(job.path("input"), "w+b")  # noqa: SIM115
    job.discard("input")
    file.write(command.encode(errors="surrogateescape"))
    file.seek(0)
    return file


def descendants(top: int) -> Dict[int, str]:
    """This returns the name of each live process below one."""
    children: Dict[int, List[Any]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", errors="replace") as file:
            name, _, rest = file.read().partition("(")[2].rpartition(")")
            if rest and rest.split()[0] != "Z":
                children.setdefault(int(rest.split()[1]), []).append((int(pid), name))
    found, pending = {}, [top]
    while pending:
        for child, name in children.pop(pending.pop(), ()):
            found[child] = name
            pending.append(child)
    return found
