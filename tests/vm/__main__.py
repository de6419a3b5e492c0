"""Boots a virtual machine for trying things by hand: python -m tests.vm [KIND]"""

import signal
import sys

from tests.vm import VirtualMachine

with VirtualMachine(*sys.argv[1:2]) as host:
    print(f"handrail call --ssh-config {host.ssh_config} get_disk_usage host={host.name}", flush=True)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    signal.sigwait({signal.SIGINT, signal.SIGTERM})
