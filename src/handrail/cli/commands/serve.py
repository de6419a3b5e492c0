"""An MCP server for investigating and repairing Linux hosts, where a person approves every change.

With no command it serves MCP. Each setting is also a variable: --log-dir is LINUX_MCP_LOG_DIR.

examples:
  handrail                   the fixed read-only tools, on stdio
  handrail --toolset both    guarded scripts as well
  handrail --transport http --policy-path policy.yaml
"""

import argparse
import asyncio
import gc
import os

from handrail.settings import Settings


def arguments(parser: argparse.ArgumentParser) -> None:
    """This command has no arguments besides the settings."""


def run(args: argparse.Namespace, settings: Settings) -> int:
    from handrail.server.app import App
    from handrail.server.logs import start_logging

    if settings.transport == "stdio":
        from handrail.server.stdio import serve
    else:
        from handrail.server.http.site import serve

    # In the journal, one caller could read the calls of another.
    start_logging(settings, to_stderr=not (settings.auth.provider and "JOURNAL_STREAM" in os.environ))
    app = App(settings)
    gc.freeze()
    gc.enable()
    asyncio.run(serve(app))
    return 0
