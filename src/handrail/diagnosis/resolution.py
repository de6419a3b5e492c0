"""Why names do not resolve."""

from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import critical, note, warning
from handrail.diagnosis.privileges import AS_LOGIN
from handrail.diagnosis.wording import some
from handrail.facts.resolver import RESOLVER


async def resolution(ask: Collector, complained: bool) -> Findings:
    """A host may do without DNS, so its absence counts only once a program has complained."""
    found = await ask.one(RESOLVER, AS_LOGIN)
    settings = (
        f"/etc/resolv.conf: nameserver {some(found.servers) or '(none)'}; /etc/nsswitch.conf: {found.sources}"
    )
    if found.silent is None and found.servers:
        ask.gap("whether the name servers answer", "bash is not installed.")
    if found.silent:
        dead = len(found.silent) == len(found.servers)
        title = (
            "No name server answers" if dead else "Lookups are slowed by a name server that does not answer"
        )
        yield (critical if dead else warning)(
            f"{title}: {some(found.silent)}", [settings], "Correct /etc/resolv.conf, or restore the server."
        )
    if found.dead_link:
        yield critical(
            "/etc/resolv.conf is a dangling link",
            [f"it leads to {found.dead_link}"],
            "Start what writes that file, or replace the link.",
        )
    if found.file_mode is not None and not found.file_mode & 4:
        yield critical(
            f"Only root can read /etc/resolv.conf (mode {found.file_mode:04o})",
            [],
            "chmod 644 /etc/resolv.conf",
        )
    if found.sources and "files" not in found.sources.split() and "resolve" not in found.sources.split():
        yield warning(
            "/etc/nsswitch.conf does not use /etc/hosts", [settings], "Put files first on its hosts: line."
        )
    if not found.knows_localhost:
        yield critical(
            "The name localhost does not resolve",
            [settings],
            "Check /etc/hosts: its mode, and its line for 127.0.0.1.",
        )
    if found.servers and found.sources and not {"dns", "resolve"} & set(found.sources.split()):
        yield (critical if complained else note)(
            "/etc/nsswitch.conf does not use DNS for host names", [settings]
        )
    elif complained and not found.silent:
        title = "Names do not resolve" + ("" if found.servers else ": no name server is set")
        yield warning(title, [settings], "Check the name itself, then /etc/hosts and /etc/resolv.conf.")
