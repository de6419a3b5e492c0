"""These checks examine a service's configuration: what its own test says, what was edited, and its certificates."""

import re
import shlex
from pathlib import PurePosixPath

from handrail.diagnosis import certificates, log_lines
from handrail.diagnosis.apps.catalog import SHIPPED
from handrail.diagnosis.collector import Findings
from handrail.diagnosis.differences import differences
from handrail.diagnosis.findings import Finding, Severity, critical, warning_if
from handrail.diagnosis.privileges import for_config_test
from handrail.diagnosis.registry import check
from handrail.diagnosis.service.evidence import Service
from handrail.diagnosis.storage import answering, inside
from handrail.diagnosis.wording import day, span
from handrail.facts import certificates as facts
from handrail.facts.clock import CLOCK
from handrail.facts.configuration import TestResult
from handrail.facts.edits import edits
from handrail.facts.fact import ANY_CODE, Excerpt, Fact, Unavailable
from handrail.facts.permissions import walks
from handrail.hosts import Output

SYSTEM = ("/usr/sbin", "/usr/bin", "/sbin", "/bin")
WEEK = "7 days ago"
INSTALLING = 300  # seconds after unpacking in which a package's own scripts write its settings
NO_COPY = 125  # the exit code of remote/confinement/config_test.py when it cannot run a test
_PLACE = re.compile(r"/\S+:\d+|line \d+")


@check(service=20)
async def config_test(service: Service) -> Findings:
    """The test runs as root in a throw-away copy of the host's files, so it gets no word that the caller chose."""
    app, program = await service.app(), PurePosixPath(service.programs[0].path if service.programs else "")
    if not (app.test and app.names.fullmatch(program.name) and str(program.parent) in SYSTEM):
        return
    command, option = app.test.replace("{program}", shlex.quote(program.name)), app.test_option
    other = re.search(rf" {option} ?(\S+)", service.programs[0].line) if option else None
    as_root = service.unit["User"] in ("", "root")
    trusted = not other or (as_root and re.fullmatch(r"/etc(/\w[\w.-]*)+", other[1]))
    if "@" in service.name or not trusted:
        reason = "it would run as root, and only a root service's own file under /etc is tested."
        service.ask.gap("its config test", reason)
        return
    if not service.ask.sandboxed:
        service.ask.gap("its config test", "it runs only with root, in the sandbox.")
        return
    command += f" {option} {shlex.quote(other[1])}" if other else ""
    name = command.split()[0]
    script, shipped = f"bash -c {shlex.quote(command)} 2>&1", app.file.parent == SHIPPED
    test = Fact("its config test", script, _test_result, (name,), (*ANY_CODE, NO_COPY, 255))
    channel = for_config_test(name) if shipped else await service.ask.admit(test.subject, command)
    result = await service.ask.one(test, channel)
    lines = "\n".join(each.text or "" for each in result.output).replace("\r", "").splitlines()
    if result.passed:
        service.ask.background["Config test"] = [f"{command} passes"]
    else:
        title = f"{command} fails" + (", so the next reload or restart will" if service.running else "")
        said = _telling(lines) if result.output else ["(it quotes a file that may not be read)"]
        step = f"Correct that, and run {command} again."
        yield critical("config-test-failed", service.name, title, said, step)


def _telling(lines: list[str]) -> list[str]:
    """Errors come before warnings, and those that name a line first. The order of the rest is the program's."""
    faults = [*filter(log_lines.is_fault, lines)] if len(lines) > 4 else []
    chosen = dict.fromkeys([*faults, *filter(_PLACE.search, lines)] if faults else lines)
    ordered = sorted(chosen, key=lambda line: (log_lines.is_warning(line), not _PLACE.search(line)))
    return [*ordered[:5], f"(and {len(ordered) - 5} more)"] if len(ordered) > 6 else ordered


def _test_result(output: Output) -> TestResult:
    lines = output.text.replace("\r", "").splitlines()
    if output.code == NO_COPY and lines:
        raise Unavailable("failed", f"no throw-away copy could be made to run it in: {lines[-1]}")
    path, *others = re.findall(r"/[\w./@+-]+", " ".join(_telling(lines))) or ["/"]
    return TestResult(not output.code, [Excerpt(path, output.text, tuple(others))])


@check(service=150)
async def recent_edits(service: Service) -> Findings:
    ask = service.ask
    scripts = service.scripts if service.trusted else []
    if not (roots := await answering(ask, [*service.config_roots, *service.unit.files, *scripts])):
        return
    packaged = walks(path for path in service.unit.files[:1] if "/lib/" in path)
    ask.prefetch(edits(WEEK, roots), edits(WEEK), packaged)
    named = set(await service.paths())
    found = {edit.path: edit for edit in await ask.one(edits(WEEK)) if edit.path in named}
    own = await ask.one(edits(WEEK, roots))
    found |= {edit.path: edit for edit in own if any(inside(edit.path, root) for root in roots)}
    files = [edit for edit in found.values() if edit.rewritten and edit.kind != "d"]
    installed = [walk.end.changed for walk in (await ask.one(packaged)).values() if walk.end]
    if not (service.down or await service.faults()):
        files = [edit for edit in files if not any(0 <= edit.written - at < INSTALLING for at in installed)]
    latest = sorted(files, key=lambda edit: -edit.written)[:4]
    now, (started, _) = (await ask.one(CLOCK)).now, await service.started()
    loaded, changes = max(started, await service.reloaded()), await differences(ask, latest)
    for edit in latest:
        stale = service.running and edit.written > loaded + 0.1 and edit.path not in service.unit.files
        severity = warning_if(service.down and now - edit.written < 86400 and edit.path not in scripts)
        after = ", after the service last started or reloaded" if stale else ""
        title = f"{edit.path} was edited {span(now - edit.written)} ago{after}"
        yield Finding(severity, "file-edited", edit.path, title, [changes.get(edit.path, "")])


@check(service=30)
async def its_certificates(service: Service) -> Findings:
    ask, named = service.ask, await service.paths() if service.trusted else []
    given = [path for path in named if path.endswith(facts.ENDINGS)]
    lying = [node.path for node in await service.own_files() if node.kind in ("f", "l")]
    roots = [*service.config_roots, *given, *[path for path in lying if path.endswith(facts.ENDINGS)][:20]]
    if not (roots := await answering(ask, roots)):
        return
    read = certificates.readable(ask, await ask.one(facts.certificates(roots, follow_links=True)))
    ask.background["Certificates"] = [
        f"{c.path} {certificates.describe(c)}, until {day(c.ends)}" for c in read
    ]
    for finding in certificates.judge(read, (await ask.one(CLOCK)).now, in_use=given):
        yield finding
    known = list(dict.fromkeys(certificate.path for certificate in read))[:20]
    pairs = {key: path for key in [*named, *lying] if (path := _certificate_of(key, known))}
    for key in await ask.one(facts.strange_keys(list(pairs)[:10], known)) if pairs else ():
        severity = Severity.WARNING if service.running else Severity.CRITICAL
        title = f"The key {key} does not match the certificate {pairs[key]}"
        step = "Install the key that the certificate was issued for, or the certificate of this key."
        yield Finding(severity, "key-mismatch", key, title, ["their public keys differ"], step)


def _certificate_of(key: str, known: list[str]) -> str | None:
    """This returns a key's certificate by its name, such as shop.crt for shop.key or cert.pem beside key.pem."""
    if not (named := re.fullmatch(r"(.*/)([^/]*?)(?:\.key|[-_.]?(?:priv)?key\.pem)", key)):
        return None
    form = rf"{re.escape(named[2])}[-_.]?(?:cert|fullchain)?\.\w+"
    alike = [path for path in known if re.fullmatch(form, PurePosixPath(path).name)]
    return next((path for path in alike if path.startswith(named[1]) or named[2]), None)
