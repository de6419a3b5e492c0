"""The host's own journal names each change, for those who never see the server's audit log."""

import contextlib
import os
import socket

from handrail.remote.changes.stores import Job


def tell_journal(job: Job, event: str) -> None:
    """Unlike syslog(3), this cannot hang on a journal that has. 13 is user.notice."""
    line = f"<13>handrail: change {os.path.basename(job.folder)} {event}"
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
        journal.settimeout(1)
        journal.sendto(line.encode(errors="replace"), "/dev/log")
