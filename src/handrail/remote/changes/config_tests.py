"""This runs the config tests of what a rehearsed script touched. execution/config_tests.toml explains their fields."""

import glob
import os
import re
import shlex
import time
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence, Set

from handrail.remote.confinement.isolation import KILLED, NOT_ISOLATED, PRINTED, run_isolated

ConfigTest = Dict[str, Any]

MOST_CHECKS, MOST_RETRIES, SECONDS_EACH = 40, 20, 5
READ_OF_OUTPUT, LONGEST_LINE, SHOWN_OF_OUTPUT = 4 << 20, 500, 600
# These errors come from the confinement, whatever the test.
CONFINED = (
    r"No space left|Operation not permitted|Cannot assign requested|Network is unreachable|Address family not"
    r"|failure in name resolution|Name or service not known|/dev/(?!null)\w.*(No such|Read-only)|/run/.*No such"
)
NO_ACCOUNT = r"getpwnam|getgrnam|(unknown|bad|invalid|no such|cannot find|cannot get \w+ for) (user|group)"
# These are no fault where a program that was skipped may have supplied what is lacking.
LACKING = (
    r"No such file|not exist|n't exist|not found|not executable|not accessible|(cannot|unable to|not) (load|open)"
    r"|unknown directive|Invalid command|unreachable|" + NO_ACCOUNT
)
# These supply nothing that a configuration could name.
SUPPLY_NOTHING = """systemctl service journalctl kill pkill killall nginx apachectl apache2ctl httpd sshd haproxy visudo
    rndc postfix nft iptables firewall-cmd sysctl ss ping logger logrotate systemd-analyze named-checkconf
    named-checkzone restorecon setsebool semanage findmnt umount"""
DIRECTORY_CLIENTS = ("/etc/sssd/sssd.conf", "/etc/nslcd.conf", "/run/samba/winbindd", "/run/winbindd")
DEVICE = r"source: (?:(UUID|LABEL|PARTUUID|PARTLABEL)=\"?([^\"\s]+)|(/dev/[^\s:]+))"


class Check(NamedTuple):
    """A check is one command of a test, with the touched files that call for it."""

    test: ConfigTest
    command: str
    values: Dict[str, str]  # for the test's placeholders
    files: List[str]


class Attempt(NamedTuple):
    faults: List[str]
    doubts: List[str]  # errors that the real host may not have
    assumed: Set[str]  # host names that were made to resolve
    ended: bool = True


class Gaps:
    """These are the ways in which the rehearsal fell short of the real run, and which may fail a sound change."""

    def __init__(self, skipped: "set[str]", stopped: bool, missing_mounts: "list[str]", shims: str) -> None:
        self.suppliers, self.shims = sorted(skipped - set(SUPPLY_NOTHING.split())), shims
        self.excuses = [CONFINED, *(re.escape(target) + r"\b" for target in missing_mounts)]
        if self.suppliers or stopped:
            self.excuses.append(LACKING)
        elif any(map(os.path.exists, DIRECTORY_CLIENTS)):
            self.excuses.append(NO_ACCOUNT)

    def lacking_output(self, files: "list[str]") -> "list[str]":
        """This lists the skipped programs whose output the script read before it wrote one of the files."""
        written = max(map(changed_at, files), default=0)
        return [name for name in self.suppliers if 0 < changed_at(f"{self.shims}/.read-{name}") <= written]


def changed_at(path: str) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0


def checks_for(
    tests: "Sequence[ConfigTest]", touched: "list[str]", units: "Sequence[str]", root: str
) -> "list[Check]":
    services = [re.sub(r"\.service$", "", unit) for unit in units]
    checks: "dict[tuple[str, str], Check]" = {}
    for test in tests:
        for field, subjects in (("files", touched), ("uses", touched), ("units", services)):
            for values in matches(test.get(field, ()), subjects):
                if is_for_one_file(test) and not is_plain_file(root + values["file"]):
                    continue
                commands = [fill(command, values, shlex.quote) for command in test["commands"]]
                usable = [command for command in commands if not lacks(root, test, command)]
                if usable or field == "files":
                    command = (usable or commands)[0]
                    check = checks.setdefault((test["name"], command), Check(test, command, values, []))
                    if field != "units":
                        check.files.append(values["file"])
    return list(checks.values())


def matches(globs: "Sequence[str]", subjects: "list[str]") -> "Iterator[dict[str, str]]":
    """For each subject that a glob matches, this yields the values of the placeholders."""
    wildcards = {"**": ".*", "*": "[^/]*", ".": r"\.", "+": r"\+"}
    for pattern in globs:
        fixed_start = pattern.partition("*")[0].partition("(")[0]
        for subject in subjects:
            if subject.startswith(fixed_start):  # which spares compiling nearly every glob
                found = re.fullmatch(re.sub(r"\*\*|[*.+]", lambda w: wildcards[w[0]], pattern), subject)
                if found:
                    yield {"file": subject, **{str(n): text for n, text in enumerate(found.groups(), 1)}}


def fill(text: str, values: "dict[str, str]", quote: "Callable[[str], str]") -> str:
    return re.sub(r"\{(file|\d)\}", lambda found: quote(values[found[1]]), text)


def is_for_one_file(test: ConfigTest) -> bool:
    return bool(test.get("each_file")) or "{file}" in test["commands"][0]


def is_plain_file(path: str) -> bool:
    """A backup is read by nothing, and may well be of the broken file that the script repairs."""
    is_backup = re.search(
        r"(~|[._-](bak|backup|orig|old|save|disabled|rpm\w+|dpkg-\w+)([._-]?\d[^/]*)?)$", path
    )
    return os.path.isfile(path) and not os.path.islink(path) and not is_backup


def lacks(root: str, test: ConfigTest, command: str) -> "list[str]":
    """This lists the programs and files that the command needs and the copy does not have."""
    folders = os.get_exec_path()
    return [
        need
        for need in test.get("needs") or shlex.split(command)[:1]
        if not any(os.path.lexists(root + os.path.join(folder, need)) for folder in folders)
    ]


class Tester:
    """This tests the copy that the script left and, where that fails, a copy of the untouched host."""

    def __init__(
        self, root: str, copy_host: "Callable[[], str]", gaps: Gaps, denied: "list[str]", seconds: int
    ) -> None:
        self.root, self.copy_host, self.gaps, self.denied = root, copy_host, gaps, denied
        self.untouched = ""
        self.deadline = time.monotonic() + seconds

    def report(self, checks: "list[Check]") -> "list[dict[str, str]]":
        results = []
        for check in checks[:MOST_CHECKS]:
            try:
                results.append(result_of(check, *self.outcome(check)))
            except OSError as error:
                results.append(result_of(check, "untested", [str(error)]))
        if len(checks) > MOST_CHECKS:
            rest = f"This and {len(checks) - MOST_CHECKS - 1} more tests are over the limit of {MOST_CHECKS}."
            results.append(result_of(checks[MOST_CHECKS], "untested", [rest]))
        return results

    def outcome(self, check: Check) -> "tuple[str, list[str]]":
        absent = lacks(self.root, check.test, check.command)
        if absent:
            return "untested", [f"The host has no {absent[0]}."]
        unread = self.gaps.lacking_output([self.root + path for path in check.files])
        after = self.attempt(self.root, check)
        if not (after.faults or after.doubts or after.assumed):
            return "passed", []
        if after.doubts and not after.faults:
            return "untested", after.doubts
        before = self.attempt_before(check)
        if not after.faults:
            names = ", ".join(sorted(after.assumed - before.assumed))
            if names:
                return "untested", [f"It passes if {names} can be resolved, which a rehearsal cannot try."]
            return "fixed" if before.faults else "passed", []
        if before.faults:
            return "still-failing", sorted(after.faults, key=set(before.faults).__contains__)
        if unread:
            return "untested", [
                f"The files may lack the output of {unread[0]}, which was skipped.",
                *after.faults,
            ]
        return "broken" if before.ended else "untested", after.faults

    def attempt_before(self, check: Check) -> Attempt:
        is_new = is_for_one_file(check.test) and not any(map(os.path.exists, check.files))
        if (is_new and not check.test.get("each_file")) or lacks("", check.test, check.command):
            return Attempt([], [], set())
        self.untouched = self.untouched or self.copy_host()
        return self.attempt(self.untouched, check)

    def attempt(self, root: str, check: Check) -> Attempt:
        """A test that stops at a name to resolve, or a log too large to copy, is helped past it."""
        test = check.test
        assumed: "set[str]" = set()
        logs = [path[len(root) :] for pattern in test.get("logs", ()) for path in glob.glob(root + pattern)]
        for _ in range(MOST_RETRIES):
            seconds = min(SECONDS_EACH, round(self.deadline - time.monotonic()))
            if seconds < 1:
                break
            argv = ["/bin/sh", "-c", shell_text(check, root, logs, assumed)]
            code = run_isolated(root, argv, seconds, self.denied, test.get("firewall", False))
            with open(PRINTED, "rb") as printed:
                output = printed.read(READ_OF_OUTPUT).decode(errors="replace")
                if code == KILLED or printed.read(1):
                    break
            lines = [line[:LONGEST_LINE].strip() for line in output.splitlines() if line.strip()]
            if code == NOT_ISOLATED:
                return Attempt([], lines or ["It could not be isolated."], assumed, ended=False)
            names = found_in(lines, test.get("unresolved")) - assumed
            large = found_in(lines, r'"(/[^"]*log)" failed \(28:') - set(logs)
            if not (names or large):
                return Attempt(*self.judge(check, code, lines), assumed)
            assumed |= names
            logs += large
        return Attempt([], ["It did not end within the limits on time and output."], assumed, ended=False)

    def judge(self, check: Check, code: int, lines: "list[str]") -> "tuple[list[str], list[str]]":
        """This returns the faults, and the errors that are in doubt."""
        test = check.test
        if not (code or "errors" in test):
            return [], []
        lines = [line for line in lines if not re.search(test.get("ignore", "$^"), line)]
        excuses = "|".join([*self.gaps.excuses, test.get("doubts", "$^")])
        if "errors" not in test:  # it stops at its first error, so all lines tell of one
            lines = lines or [f"exit code {code}"]
            return ([], lines) if any(re.search(excuses, line, re.I) for line in lines) else (lines, [])
        pattern = fill(test["errors"], check.values, re.escape)
        errors = [line for line in lines if re.search(pattern, line)]
        if code and not errors:
            return [], lines[-3:] or [f"exit code {code}"]
        errors = [line for line in errors if not names_real_device(line)]
        doubts = [line for line in errors if re.search(excuses, line, re.I)]
        excused = set(doubts)
        return [line for line in errors if line not in excused], doubts


def shell_text(check: Check, root: str, logs: "list[str]", names: "set[str]") -> str:
    """Opening a log to append would copy all of it into memory, so a large one is replaced by an empty one first."""
    large = [
        shlex.quote(log) for log in logs if os.path.isfile(root + log) and os.stat(root + log).st_size >> 16
    ]
    lines = ["exec </dev/null >&2", *(f"{{ rm -f {log}; true >{log}; }} 2>/dev/null" for log in large)]
    if names:
        lines.append("printf '\\n127.0.0.1 %s\\n' " + " ".join(map(shlex.quote, names)) + " >>/etc/hosts")
    script = (
        fill(check.test["script"], check.values, shlex.quote) if "script" in check.test else check.command
    )
    return "\n".join([*lines, script])


def found_in(lines: "list[str]", pattern: Optional[str]) -> "set[str]":
    return {name for line in lines for name in re.findall(pattern, line)} if pattern else set()


def names_real_device(line: str) -> bool:
    """The copy has no disks, so an error about one that the host has is none."""
    found = re.search(DEVICE, line)
    return found is not None and os.path.exists(found[3] or f"/dev/disk/by-{found[1].lower()}/{found[2]}")


def result_of(check: Check, outcome: str, lines: "list[str]") -> "dict[str, str]":
    """Whole lines are kept where they fit, since a secret that is cut short may escape masking."""
    lines = list(dict.fromkeys(lines))
    kept = 1
    while kept < len(lines) and len("\n".join(lines[: kept + 1])) <= SHOWN_OF_OUTPUT:
        kept += 1
    output = "\n".join(lines[:kept]) + (
        f"\n(and {len(lines) - kept} more lines)" if kept < len(lines) else ""
    )
    return {"name": check.test["name"], "command": check.command, "outcome": outcome, "output": output}
