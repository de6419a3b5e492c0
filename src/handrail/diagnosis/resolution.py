"""These checks work out why names do not resolve."""

from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import critical, note, warning
from handrail.diagnosis.privileges import AS_LOGIN
from handrail.diagnosis.wording import some
from handrail.facts.resolver import RESOLVER


async def resolution(ask: Collector, complained: bool) -> Findings:
    """A host may do without DNS, so its absence counts only once a program has complained."""
    found = await ask.one(RESOLVER, AS_LOGIN)
    servers = some(found.servers) or "(none)"
    settings = f"/etc/resolv.conf: nameserver {servers}; /etc/nsswitch.conf: {found.sources}"
    if found.silent is None and found.servers:
        ask.gap("whether the name servers answer", "bash is not installed.")
    if found.silent:
        dead = len(found.silent) == len(found.servers)
        slowed = "Lookups are slowed by a name server that does not answer"
        title = f"{'No name server answers' if dead else slowed}: {some(found.silent)}"
        step = "Correct /etc/resolv.conf, or restore the server."
        yield (critical if dead else warning)(
            "name-server-silent", ",".join(found.silent), title, [settings], step
        )
    if found.dead_link:
        title = "/etc/resolv.conf is a dangling link"
        step = "Start what writes that file, or replace the link."
        yield critical("link-dangling", "/etc/resolv.conf", title, [f"it leads to {found.dead_link}"], step)
    if found.file_mode is not None and not found.file_mode & 4:
        title = f"Only root can read /etc/resolv.conf (mode {found.file_mode:04o})"
        yield critical("resolv-conf-unreadable", "", title, [], "chmod 644 /etc/resolv.conf")
    if found.sources and "files" not in found.sources.split() and "resolve" not in found.sources.split():
        title = "/etc/nsswitch.conf does not use /etc/hosts"
        yield warning("nsswitch-without-files", "", title, [settings], "Put files first on its hosts: line.")
    if not found.knows_localhost:
        step = "Check /etc/hosts: its mode, and its line for 127.0.0.1."
        yield critical("localhost-unresolved", "", "The name localhost does not resolve", [settings], step)
    if found.servers and found.sources and not {"dns", "resolve"} & set(found.sources.split()):
        title = "/etc/nsswitch.conf does not use DNS for host names"
        yield (critical if complained else note)("nsswitch-without-dns", "", title, [settings])
    elif complained and not found.silent:
        title = "Names do not resolve" + ("" if found.servers else ": no name server is set")
        step = "Check the name itself, then /etc/hosts and /etc/resolv.conf."
        yield warning("names-unresolved", "", title, [settings], step)
