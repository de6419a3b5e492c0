"""These facts cover processes, read from /proc, each with the unit that owns it."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from handrail.facts import pseudofiles
from handrail.facts.fact import ANY_CODE, Fact, Unavailable, failure
from handrail.facts.units import unit_of
from handrail.hosts import Output
from handrail.hosts.shell import LIFELINE

TICKS = 100  # a second, in /proc, on every architecture that RHEL and Debian run on
MAX_ARGUMENTS = 1000
_KERNEL_THREAD = 0x200000  # PF_KTHREAD
_LIFELINE = LIFELINE[:24]

# The shell's own session, the uptime, the page size and the memory, without starting a process.
_PRELUDE = """LC_ALL=C; cd /proc || exit
read -r _ _ _ _ _ session _ <self/stat; read -r uptime _ <uptime; read -r _ memory _ <meminfo
while read -r key page _ && [ "$key" != KernelPageSize: ]; do :; done <self/smaps
printf '%s\\0' "$session $uptime $page $memory"
"""
# Prints a count of each state, then the pids of the `most` busiest processes and of the ten largest.
_CHOOSE = r"""
function rank(scores, pids, size, score,    at) {
    at = scores[0] < size ? ++scores[0] : size + 1
    for (; at > 1 && scores[at - 1] < score; at--) { scores[at] = scores[at - 1]; pids[at] = pids[at - 1] }
    scores[at] = score; pids[at] = pid
}
!pid { pid = $1 }
NF > 40 {
    if ($2 !~ /\)$/ || NF != 52) { sub(/.*\) /, ""); $0 = "- - " $0 }
    if ($6 != session) {
        states[$3]++; age = uptime - $22 / 100
        rank(busy, busiest, most, (age > 0 ? int(10 * ($14 + $15) / age) : 0) + $24 / 1e10)
        rank(large, largest, 10, $24 + 0)
    }
    pid = 0
}
END {
    printf "states"; for (state in states) printf ",%s=%d", state, states[state]
    for (at = 1; at <= busy[0]; at++) { chosen[busiest[at]]; if (at <= 10) chosen[largest[at]] }
    for (pid in chosen) printf " %s", pid
}"""
# A record is FILE:TEXT and a NUL, which no name or argument can hold, so none can forge another's record.
_READ = f"grep -saHz -m {MAX_ARGUMENTS} ''"
_USERS = r"""find 1 "$@" -maxdepth 0 -uid 0 -printf '%p/user:root\0' -o -printf '%p/user:%u\0' 2>/dev/null"""
_FILES = """printf '%s/stat\\n' "$@"; printf '%s/cgroup\\n' "$@"; printf '%s/cmdline\\n' "$@" """
_RECORD = re.compile(r"(\d+)/([a-z]+):([^\0]*)\0")


@dataclass(frozen=True, slots=True)
class Process:
    pid: int
    parent: int
    session: int
    name: str
    arguments: tuple[str, ...]  # none for a zombie or a kernel thread. Not masked.
    user: str
    unit: str
    state: str  # one letter: R, S, D, Z, T, I...
    threads: int
    nice: int
    age: float  # seconds
    cpu: float  # percent of one CPU over its whole life, as ps has it
    memory: float  # percent
    rss: int  # bytes
    vsz: int
    kernel: bool

    @property
    def label(self) -> str:
        """This names it without its pid, and so alike on every host."""
        return f"{self.name} in {self.unit}" if self.unit.endswith(".service") else self.name

    @property
    def command(self) -> str:
        """An argument with spaces is quoted, so that masking sees where a secret ends."""
        words = [*self.arguments[:1], *(_quoted(word) for word in self.arguments[1:] if word)]
        return " ".join(words).strip() or f"[{self.name}]"


@dataclass(frozen=True, slots=True)
class Table:
    processes: list[Process]  # busiest first, without handrail's own shells and probes
    states: dict[str, int]  # how many of all the host's processes are in each
    others_hidden: bool  # by /proc's hidepid option


@dataclass(frozen=True, slots=True)
class Details:
    process: Process
    status: dict[str, str]  # /proc/PID/status
    open_files: int | None  # None, like the links, where this login may not look
    max_open_files: str
    executable: str | None
    directory: str | None


def _quoted(word: str) -> str:
    if " " not in word:
        return word
    option = re.match(r"[\w.-]+=|-[a-zA-Z](?! )|", word)
    start, quote = option.end() if option else 0, '"' if "'" in word else "'"
    return f"{word[:start]}{quote}{word[start:]}{quote}"


def busiest(most: int) -> Fact[Table]:
    """This reads at least that many, and the ten that hold the most memory, so that the rest cost little."""
    choose = f"awk -v session=$session -v uptime=$uptime -v most={most} '{_CHOOSE}'"
    script = f"""{_PRELUDE}set -- [0-9]*
        if [ $# -gt {2 * most} ]; then
            set -- $(head -qc 2000 $(printf '%s/stat ' "$@") 2>/dev/null | {choose}); printf '%s\\0' "$1"; shift
        fi
        {_READ} $({_FILES}); {_USERS}"""
    return Fact("the processes", script, _parse_table, ("awk", "find"), ANY_CODE, 32 << 20)


def details(pid: int) -> Fact[Details]:
    script = f"""{_PRELUDE}[ -d {pid} ] || {{ [ -d 1 ] && echo absent >&2 || echo hidden >&2; exit 1; }}
        {_READ} {pid}/stat {pid}/cgroup {pid}/cmdline {pid}/status {pid}/limits
        [ -r {pid}/fd ] && set -- {pid}/fd/* && {{ [ -L "$1" ] || shift; printf '{pid}/files:%s\\0' $#; }}
        find {pid} {pid}/exe {pid}/cwd -maxdepth 0 -type d -printf '%p/user:%u\\0' -o -printf '%p:%l\\0'"""
    return Fact(f"process {pid}", script, _parse_details, ("find",), ANY_CODE, 16 << 20)


def _records(output: Output) -> tuple[list[str], dict[str, dict[str, list[str]]]]:
    header, _, rest = output.text.partition("\0")
    records: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for pid, file, text in _RECORD.findall(rest):
        records[pid][file].append(text)
    return header.split(), records


def _process(files: dict[str, list[str]], header: list[str]) -> Process:
    uptime, page, memory = float(header[1]), int(header[2]) << 10, int(header[3]) << 10
    start, _, rest = files["stat"][0].rpartition(") ")
    pid, _, name = start.partition(" (")
    stat = ["", "", "", *rest.split()]  # numbered as in proc(5)
    age, rss = max(0, uptime - int(stat[22]) / TICKS), int(stat[24]) * page
    return Process(
        pid=int(pid),
        parent=int(stat[4]),
        session=int(stat[6]),
        name=name,
        arguments=tuple(files["cmdline"]),
        user="".join(files["user"][:1]) or "?",
        unit=unit_of("".join(files["cgroup"])),
        state=stat[3],
        threads=int(stat[20]),
        nice=int(stat[19]),
        age=age,
        cpu=100 * (int(stat[14]) + int(stat[15])) / TICKS / age if age else 0,
        memory=100 * rss / memory,
        rss=rss,
        vsz=int(stat[23]),
        kernel=bool(int(stat[9]) & _KERNEL_THREAD),
    )


def _parse_table(output: Output) -> Table:
    header, records = _records(output)
    found = [_process(files, header) for files in records.values() if files["stat"]]
    if not found:
        raise failure(output)
    found = [process for process in found if process.session != int(header[0])]
    counts = re.match(rb"[^\0]*\0states([^\0]*)", output.stdout)
    states = Counter(process.state for process in found)
    if counts:
        pairs = re.findall(rb"(\w)=(\d+)", counts[1])
        states = Counter({state.decode(): int(count) for state, count in pairs})
    shells = {process.session for process in found if _LIFELINE in "".join(process.arguments[2:3])}
    own = {p.pid: p.state for p in found if p.session in shells and p.name in ("sh", "cat") and p.cpu < 50}
    return Table(
        sorted((p for p in found if p.pid not in own), key=lambda p: (-round(p.cpu, 1), -p.rss, p.pid)),
        dict(states - Counter(own.values())),
        others_hidden="1" not in records,
    )


def _parse_details(output: Output) -> Details:
    if output.error == "hidden":
        raise Unavailable("permission", f"either it does not exist or it is another user's. {HIDDEN}")
    header, records = _records(output)
    files = next(iter(records.values()), None)
    if not files or not files["stat"]:
        raise Unavailable("failed", "there is no such process. It may have ended.")
    limit = re.search(r"Max open files +(\S+)", "".join(files["limits"]))
    return Details(
        _process(files, header),
        pseudofiles.pairs("".join(files["status"]).split("\n")),
        open_files=int(files["files"][0]) if files["files"] else None,
        max_open_files=limit[1] if limit else "?",
        executable="".join(files["exe"]) or None,
        directory="".join(files["cwd"]) or None,
    )


HIDDEN = "/proc is mounted with hidepid: connect as root, or add this login to the group in its gid= option."
PROCESSES = Fact(
    "the processes",
    f"{_PRELUDE}set -- [0-9]*; {{ {_FILES}; }} | xargs {_READ}; {_USERS}",
    _parse_table,
    ("find", "xargs"),
    ANY_CODE,
    32 << 20,
)
