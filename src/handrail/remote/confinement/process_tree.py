"""These functions keep hold of every process that a script starts."""

import os
import signal
import sys

from handrail.remote.confinement.kernel import call

CHILD_SUBREAPER = 36


def start() -> int:
    """This forks. Orphans of the child will be ours, however they detach."""
    call("prctl", CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})  # until `wait` can act on it
    child = os.fork()
    if not child:
        os.setsid()
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return child


def become_rest_of_command_line() -> None:
    os.execvp(sys.argv[1], sys.argv[1:])


def wait(child: int, timeout: int) -> int:
    """This returns the child's exit code. At the timeout, or on TERM, the whole tree is killed."""

    def stop(*_: object) -> None:
        raise InterruptedError

    try:
        signal.signal(signal.SIGALRM, stop)
        signal.signal(signal.SIGTERM, stop)
        signal.alarm(timeout)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        ended = 0
        while ended != child:
            ended, status = os.wait()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM, signal.SIGTERM})
    except InterruptedError:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM, signal.SIGTERM})
        kill_all()
        return 128 + signal.SIGKILL
    return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)


def kill_all() -> None:
    """Each round's victims leave their children to us, for the next round."""
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            killed = [pid for pid in os.listdir("/proc") if pid.isdigit() and kill_if_ours(int(pid))]
            if not killed:  # what is left became root through sudo
                return
            for pid in killed:
                os.waitpid(int(pid), 0)
    except ChildProcessError:
        return


def kill_if_ours(pid: int) -> bool:
    try:
        with open("/proc/%d/stat" % pid, "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) != os.getpid():
                return False
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return False
    return True
