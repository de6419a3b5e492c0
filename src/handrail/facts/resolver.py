"""These facts cover whether names resolve: the resolver's settings, and whether its servers answer."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from handrail.facts.fact import Fact, patient
from handrail.facts.tagged import section, sections
from handrail.hosts import Output

# Asks for the address of `localhost`, which a server answers by itself. Any answer shows that it is there.
_QUERY = r"hr\1\0\0\1\0\0\0\0\0\0\11localhost\0\0\1\0\1"
_ASK = f"""exec 3<>"/dev/udp/$1/53" || exit
for _ in 1 2; do printf "{_QUERY}" >&3; read -rn1 -t0.7 <&3 && exit; done; false"""
_SERVERS = """awk '$1 == "nameserver" && !seen[$2]++ && n++ < 5 { print $2 }'"""
_SCRIPT = (
    f"servers=$(cat /etc/resolv.conf /run/systemd/resolve/resolv.conf 2>/dev/null | {_SERVERS})\n"
    + section("servers", 'echo "$servers"')
    + section("file", "stat -Lc %a /etc/resolv.conf || readlink /etc/resolv.conf")
    + section("sources", "grep '^hosts:' /etc/nsswitch.conf")
    + section(
        "localhost",
        " || ".join(f"timeout {patient(1)} getent {kind} localhost" for kind in ("hosts", "ahosts")),
    )
    + section("asked", "command -v bash")
    + section(
        "silent", f"for s in $servers; do {{ bash -c {shlex.quote(_ASK)} - $s || echo $s; }} & done; wait"
    )
)


@dataclass(frozen=True)
class Resolver:
    servers: list[str]
    silent: list[str] | None  # None: there is no bash to ask them with
    file_mode: int | None  # of /etc/resolv.conf
    dead_link: str  # where /etc/resolv.conf leads, if that is not there
    sources: str  # the `hosts:` line of nsswitch.conf
    knows_localhost: bool


def _parse(output: Output) -> Resolver:
    found = sections(output)
    mode = int(found["file"], 8) if found["file"].isdecimal() else None
    return Resolver(
        servers=found["servers"].split(),
        silent=sorted(found["silent"].split()) if found["asked"] else None,
        file_mode=mode,
        dead_link=found["file"] if mode is None else "",
        sources=" ".join(found["sources"].partition("#")[0].split()),
        knows_localhost=bool(found["localhost"]),
    )


RESOLVER = Fact("name resolution", _SCRIPT, _parse, requires=("awk",), reveals=())


def pinned(names: Iterable[str]) -> Fact[dict[str, str]]:
    """This reads the line of each name that /etc/hosts has. No query is sent."""
    wanted = set(names)

    def parse(output: Output) -> dict[str, str]:
        lines = (re.sub("#.*", "", line).split() for line in reversed(output.text.splitlines()))
        return {name: " ".join(words) for words in lines for name in wanted.intersection(words[1:])}

    patterns = shlex.join(f"-e{name}" for name in sorted(wanted))
    return Fact("/etc/hosts", f"grep -wF {patterns} /etc/hosts", parse, codes=(0, 1, 2), reveals=())
