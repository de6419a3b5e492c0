"""These tools show the hosts that a caller can name."""

from fnmatch import fnmatch

from handrail.hosts import LOCALHOST
from handrail.hosts.names import configured_names
from handrail.server import reply_size
from handrail.server.call import Call
from handrail.server.toolkit import tool


@tool("fixed")
async def list_hosts(call: Call, pattern: str = "*") -> str:
    """The host names in the SSH config that you may use, narrowed by a glob. It connects to none."""
    every = dict.fromkeys([LOCALHOST, *configured_names(call.settings)])
    names = [name for name in every if fnmatch(name, pattern or "*") and call.may_reach(name)]
    scope = "" if pattern in ("", "*") else ", of those that match"
    heading = f"Hosts that you may use{scope}: {len(names):,}."
    if call.settings.host_mode != "local-only":
        heading += " A name or address that the SSH config does not spell out may work too."
    return reply_size.table(heading, "", names, len(names), "Narrow them with `pattern`, such as web*.")
