"""These facts cover network interfaces, routes and name servers."""

import json
import re
from dataclasses import dataclass
from typing import Any

from handrail.facts import pseudofiles
from handrail.facts.fact import ANY_CODE, Fact, failure
from handrail.hosts import Output

MAX_ROUTES = 2000  # a router can have a million
_COUNTED = ("bytes", "packets", "errors", "dropped")
_RESOLVERS = ("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf")
_AUTOMATIC = re.compile(r"table local|^(local|broadcast|multicast|anycast) |^(fe80::/64|ff00::/8|::1) ")


@dataclass(frozen=True, slots=True)
class Traffic:
    bytes: int
    packets: int
    errors: int
    dropped: int


@dataclass(frozen=True, slots=True)
class Interface:
    name: str
    state: str
    flags: tuple[str, ...]
    mtu: int
    mac: str
    master: str  # its bond or bridge
    addresses: tuple[str, ...]
    received: Traffic | None
    sent: Traffic | None


def _parse_interfaces(output: Output) -> list[Interface]:
    links = json.loads(output.stdout.decode(errors="replace"), strict=False)
    return [_interface(link) for link in links if link]


def _interface(link: dict[str, Any]) -> Interface:
    counters = link.get("stats64") or link.get("stats")
    return Interface(
        name=link["ifname"],
        state=link.get("operstate", "UNKNOWN"),
        flags=tuple(link["flags"]),
        mtu=link["mtu"],
        mac=link.get("address", "") if link.get("link_type") != "loopback" else "",
        master=link.get("master", ""),
        addresses=tuple(_address(found) for found in link.get("addr_info", ()) if "local" in found),
        received=Traffic(*(int(counters["rx"][name]) for name in _COUNTED)) if counters else None,
        sent=Traffic(*(int(counters["tx"][name]) for name in _COUNTED)) if counters else None,
    )


def _address(found: dict[str, Any]) -> str:
    remarks = "".join(f" {flag}" for flag in ("dynamic", "tentative", "dadfailed") if found.get(flag))
    return f"{found['local']}/{found['prefixlen']}{remarks}"


def _parse_routes(output: Output) -> list[str]:
    """Default routes come first, and those that the kernel adds for every address are left out."""
    if output.stderr and not output.stdout:
        raise failure(output)
    routes = (" ".join(line.replace("\\", " ").split()) for line in output.text.splitlines())
    return sorted((r for r in routes if not _AUTOMATIC.search(r)), key=lambda r: not r.startswith("default"))


def _parse_resolvers(output: Output) -> dict[str, list[str]]:
    files = pseudofiles.parse(output.text)
    return {path: [" ".join(line.split()) for line in lines] for path, lines in files.items()}


INTERFACES = Fact(
    "the interfaces", "exec ip -json -stats address", _parse_interfaces, ("ip",), limit=32 << 20
)
ROUTES = Fact(
    "the routes", f"ip -oneline route show table all | head -n {MAX_ROUTES}", _parse_routes, ("ip",)
)
RESOLVERS = Fact(
    "the name servers",
    pseudofiles.read(" ".join(_RESOLVERS), "^(nameserver|search|domain|options)"),
    _parse_resolvers,
    codes=ANY_CODE,
)
