"""These facts cover installed packages, as rpm and dpkg record them. None writes a cache or uses the network."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from shlex import quote

from handrail.facts.fact import Fact, failure, text_lines
from handrail.hosts import Output

Package = dict[str, str]  # in the order in which it is shown; `Package` and `Version` are always there

VERIFY_SECONDS = 15
DIFFERENCES = {
    **{"S": "size", "M": "mode", "5": "content", "D": "device", "L": "link target"},
    **{"U": "owner", "G": "group", "T": "mtime", "P": "capabilities"},
}
_VERIFIED = re.compile(r"^(missing|[SM5DLUGTP.?]{8,9}) +(?:([a-z]) )?(/.*?)(?: \(([^/]*)\))?$", re.MULTILINE)


@dataclass(frozen=True)
class ModifiedFile:
    path: str
    what: str | None  # None: this login could not read the file
    config: bool


@dataclass(frozen=True)
class Manager:
    """These are the questions that one package manager answers, each about a name or a path."""

    owners: Callable[[str], Fact[list[str]]]
    installed: Callable[[str], Fact[list[Package]]]
    similar: Callable[[str], Fact[list[str]]]
    origin: Callable[[str], Fact[list[str]]]
    changes: Callable[[str], Fact[list[ModifiedFile]]]


def parse_changes(output: Output) -> list[ModifiedFile]:
    """rpm and dpkg share the format. dpkg marks with `?` all that it never checks."""
    changes = []
    for flags, kind, path, remark in _VERIFIED.findall(output.text):
        what = flags if flags == "missing" else ", ".join(DIFFERENCES[f] for f in flags if f in DIFFERENCES)
        unread = "denied" in remark or (not what and "?" in flags)
        if unread or what:
            changes.append(ModifiedFile(path, None if unread else what, kind == "c"))
    if output.code and not changes:
        raise failure(output)
    return changes


def _parse_packages(output: Output) -> list[Package]:
    """This parses paragraphs of `Name: value` lines. Exit code 1 is also how both say that there is no such package."""
    broken = re.search(r"^(?:dpkg-query: )?error(?!: file .*: No such file)", output.error, re.MULTILINE)
    if output.code and broken:
        raise failure(output)
    paragraphs = (re.findall(r"^([A-Z]\w+): (.+)", text, re.MULTILINE) for text in output.text.split("\n\n"))
    packages = [{name: value for name, value in fields if value != "(none)"} for fields in paragraphs]
    return [each for each in packages if "Version" in each and "not-installed" not in each.get("State", "")]


def _names(output: Output) -> list[str]:
    return list(dict.fromkeys(package["Package"] for package in _parse_packages(output)))


def _spellings(path: str) -> str:
    """This shell sets "$@" to the path as packages may know it: with links resolved, and on either side of /usr."""
    return f"""path={quote(path.rstrip("/") or "/")}; set --
for known in "$path" "$(readlink -m -- "${{path%/*}}/")/${{path##*/}}" "$(readlink -m -- "$path")"; do
    set -- "$@" "$known"; [ "${{known#/usr}}" -ef "$known" ] && set -- "$@" "${{known#/usr}}"
done
"""


_query = partial(Fact, codes=(0, 1))


def _verify(command: str) -> Fact[list[ModifiedFile]]:
    return Fact("which files changed", f"timeout {VERIFY_SECONDS} {command}", parse_changes, codes=range(100))


# rpm

_RPM_NAME = r"Package: %{NAME}\nVersion: %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n"
_RPM_FORMAT = (
    _RPM_NAME
    + r"Architecture: %{ARCH}\nSummary: %{SUMMARY}\nInstalled: %{INSTALLTIME:date}\nVendor: %{VENDOR}\n"
    r"Source: %{SOURCERPM}\nSignature: %|RSAHEADER?{%{RSAHEADER:pgpsig}}:{%|DSAHEADER?{%{DSAHEADER:pgpsig}}|}|\n"
)
_RPM_OWNER = f"""for known; do rpm -qf --qf '{_RPM_NAME}\\n' -- "$known" && break; done"""
_RPM_SHOW = f"rpm -q --qf '{_RPM_FORMAT}\\n' --"
_RPM_LIST = f"rpm -qa --nodigest --nosignature --qf '{_RPM_NAME}\\n' --"
# What dnf 4 (RHEL 8, 9 and 10) calls from_repo. dnf itself would write its log, and its plugins may call out.
_DNF_HISTORY = """
import os, sqlite3, sys
path = "/var/lib/dnf/history.sqlite"
mode = "mode=ro&readonly_shm=1" if os.path.exists(path + "-shm") else "immutable=1"
history = sqlite3.connect("file:{}?{}".format(path, mode), uri=True)
for package in sys.stdin:
    row = history.execute(
        "SELECT repoid FROM trans_item JOIN rpm USING (item_id) JOIN repo ON repo_id = repo.id"
        " WHERE name = ? AND version = ? AND rpm.release = ? AND arch = ? AND action NOT IN (3, 5, 7, 8, 10)"
        " ORDER BY trans_item.id DESC", package.split()).fetchone()
    print("{}-{}-{}.{}:".format(*package.split()), "repository " + row[0] if row else "not in the history of dnf")
"""


def _rpm_origin(name: str) -> Fact[list[str]]:
    script = f"""[ -e /var/lib/dnf/history.sqlite ] || {{ echo 'dnf has no history in /var/lib/dnf' >&2; exit 1; }}
found=$(rpm -q --qf '%{{NAME}} %{{VERSION}} %{{RELEASE}} %{{ARCH}}\\n' -- {quote(name)}) || exit 0
python=/usr/libexec/platform-python; [ -x $python ] || python=python3
echo "$found" | $python -I -S -c {quote(_DNF_HISTORY)}"""
    return Fact("the origin", script, text_lines)


RPM = Manager(
    owners=lambda path: _query("the owner", _spellings(path) + _RPM_OWNER, _names),
    installed=lambda name: _query("the package", f"{_RPM_SHOW} {quote(name)}", _parse_packages),
    similar=lambda name: _query("similar names", f"{_RPM_LIST} {quote(f'*{name}*')}", _names),
    origin=_rpm_origin,
    # Packages can bring scripts.
    changes=lambda name: _verify(f"rpm -V --nodeps --noscripts -- {quote(name)}"),
)

# dpkg

_DPKG_SHOW = (
    r"dpkg-query -W -f '"
    r"Package: ${binary:Package}\nVersion: ${Version}\nArchitecture: ${Architecture}\nSummary: ${binary:Summary}\n"
    r"State: ${Status}\nMaintainer: ${Maintainer}\nSource: ${source:Package}\n\n' --"
)


def _dpkg_owners(path: str) -> Fact[list[str]]:
    def parse(output: Output) -> list[str]:
        _parse_packages(output)  # raises if the database could not be read
        lines = re.findall(r"^(?!diversion |local diversion )(.+?): /", output.text, re.MULTILINE)
        return [name for line in lines for name in line.split(", ")]

    script = (
        r"""for known; do dpkg-query -S -- "$(printf %s "$known" | sed 's/[][*?\\]/\\&/g')" && break; done"""
    )
    return Fact("the owner", _spellings(path) + script, parse, codes=(0, 1))


def _apt_origin(name: str) -> Fact[list[str]]:
    """As root, apt would write its cache afresh."""
    script = f"""[ -w /var/cache/apt ] && set -- -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
apt-cache "$@" -o APT::Cmd::Pattern-Only=true policy -- {quote(name)}"""

    def parse(output: Output) -> list[str]:
        lines = [" ".join(line.split()) for line in output.text.splitlines()[1:]]
        return [re.sub(r"://[^/ ]*@", "://", line) for line in lines if not line.startswith("Installed:")]

    return Fact("the origin", script, parse, ("apt-cache",))


DPKG = Manager(
    owners=_dpkg_owners,
    installed=lambda name: _query("the package", f"{_DPKG_SHOW} {quote(name)}", _parse_packages),
    similar=lambda name: _query("similar names", f"{_DPKG_SHOW} {quote(f'*{name}*')}", _names),
    origin=_apt_origin,
    changes=lambda name: _verify(f"dpkg --verify -- {quote(name)}"),
)

# Either program may be installed without a database, which rpm would then create.
MANAGERS = Fact(
    "the package manager",
    """command -v dpkg-query >/dev/null && [ -s /var/lib/dpkg/status ] && echo dpkg
command -v rpm >/dev/null && database=$(rpm -E %_dbpath) && for file in rpmdb.sqlite Packages Packages.db; do
    [ -e "$database/$file" ] && echo rpm && break
done; exit 0""",
    lambda output: [{"dpkg": DPKG, "rpm": RPM}[name] for name in output.text.split()],
)
