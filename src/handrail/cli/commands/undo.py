"""Restore the files that a change touched, after showing the reverse diff and asking.

examples:
  handrail log --changes      find the id
  handrail undo c-3f9a1c2e
"""

import argparse

from handrail.settings import Settings
from handrail.store.request import State


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")


def run(args: argparse.Namespace, settings: Settings) -> int:
    from handrail.cli.client import call_tool, local_app, show

    app = local_app(settings, toolset="run_script")
    for request in app.services.approvals.undoing(args.id):  # a person may ask afresh; a model may not
        if request.state is not State.APPROVED:
            app.services.approvals.expire(request)
    return show(call_tool(app, "undo_change", {"id": args.id}, ask=True))
