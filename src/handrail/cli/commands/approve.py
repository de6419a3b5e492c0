"""Allow or deny the scripts that are waiting for a person.

It shows each request whole and asks. Then the assistant repeats its call, and the script runs.
At a terminal, it also asks for any sudo password that a running server lacks.

examples:
  handrail approve             go through every waiting request
  handrail approve 3f9a1c2e    just this one
  handrail approve --list
"""

import argparse
import contextlib
import getpass
import sys

from handrail.cli.terminal import ask_here
from handrail.errors import HandrailError
from handrail.hosts.password_socket import send_password, wanted_passwords
from handrail.settings import Settings
from handrail.store.approvals import Approvals
from handrail.store.database import Database
from handrail.store.request import State
from handrail.text import one_line

SAID = {
    True: "Approved for one run. Tell the assistant to repeat its call.",
    False: "Denied.",
    None: "Left waiting.",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", default="", metavar="ID", help="as the assistant gave it")
    parser.add_argument("--list", action="store_true", help="only list the waiting requests")


def run(args: argparse.Namespace, settings: Settings) -> int:
    approvals = Approvals(Database(settings.state_dir))
    waiting = [r for r in approvals.having(State.WAITING) if r.route and r.token.startswith(args.id.lower())]
    if not waiting:
        if args.id:
            raise HandrailError(
                f"no request {args.id} is waiting in {settings.state_dir}: it has been answered, has expired, "
                "or the assistant has not asked yet"
            )
        print("No request is waiting.")
    for request in waiting:
        if args.list:
            print(request.id, request.hosts, one_line(request.action.description), sep="  ")
        else:
            print(f"{SAID[ask_here(approvals, request, sys.stdout)]}\n")
    if sys.stdin.isatty() and not (args.id or args.list):
        ask_for_passwords(settings)
    return 0


def ask_for_passwords(settings: Settings) -> None:
    for wanted in wanted_passwords(settings.state_dir):
        login = one_line(f"{wanted.user} on {', '.join(wanted.hosts)}")
        with contextlib.suppress(EOFError):
            if password := getpass.getpass(f"sudo password for {login} (Enter to skip): "):
                for host in wanted.hosts:
                    why_not = one_line(send_password(wanted, host, password))
                    print(f"{host}: {why_not or 'root works. Tell the assistant to repeat its call'}.")
