"""This runs an approved change within its time, out of reach of the connection's end."""

import os
import sys

from handrail.remote.confinement.process_tree import become_rest_of_command_line, start, wait


def main(timeout: int, in_unit: bool) -> None:
    """A unit is stopped by systemd, so there a TERM is a stray, such as the script's own `pkill python`."""
    if os.getpgrp() != os.getpid():
        os.setsid()
    child = start()
    if not child:
        become_rest_of_command_line()
    sys.exit(wait(child, timeout, stop_on_term=not in_unit))
