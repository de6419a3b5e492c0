"""This module writes PCP's metric names and snapshots, as short text."""

from collections.abc import Iterator, Mapping

from handrail.facts.pcp_snapshot import (
    CPU_STATES,
    MEMORY_PARTS,
    MOUNTS,
    NAMES,
    NETWORK_FAULTS,
    SOCKETS,
    STALLS,
    TRAFFIC,
    Snapshot,
)
from handrail.server import reply_size
from handrail.server.reply_size import size

Ranked = Iterator[tuple[float, str]]  # rows, each after the figure that ranks it

LISTING_LINES = 50
INSTANCES_SHOWN = 12
NO_VALUES = "no values"


def listing(metrics: Mapping[str, str], prefix: str | None) -> str:
    """This lists one level below the prefix, and then opens the smallest namespaces while there is room."""
    nodes = _children(prefix or "", list(metrics))
    while closed := {node: _children(node, names) for node, names in nodes.items() if node not in metrics}:
        node = min(closed, key=lambda node: len(nodes[node]) if len(closed[node]) > 1 else 0)
        if len(closed[node]) > 1 and len(nodes) + len(closed[node]) - 1 > LISTING_LINES:
            break
        del nodes[node]
        nodes |= closed[node]
    bare = [node if node in metrics else f"{node}.* ({len(nodes[node])} metrics)" for node in sorted(nodes)]
    rows, notes = [f"{line}: {metrics[line]}" if metrics.get(line) else line for line in bare], []
    if len(reply_size.fitting(rows)) < len(rows):
        rows, notes = bare, ["There is no room for their help. Give a metric as the prefix to see its own."]
    heading = f"Recorded metrics{f' under {prefix}' if prefix else ''}: {len(metrics):,}."
    if closed:
        heading += " Give a namespace as the prefix to open it."
    advice = "run_command can search them: pminfo -t | grep."
    return reply_size.table(heading, "", rows, len(rows), advice, notes)


def _children(node: str, names: list[str]) -> dict[str, list[str]]:
    depth = node.count(".") + 2 if node else 1
    children: dict[str, list[str]] = {}
    for name in names:
        children.setdefault(".".join(name.split(".")[:depth]), []).append(name)
    return children


def summary(snapshot: Snapshot, heading: str) -> str:
    """A metric that has no value is left out, and a subject that has none says so."""
    names = [snapshot.texts[name][""] for name in NAMES if name in snapshot.texts]
    lines = [heading, *([f"System: {', '.join(names)}"] if names else [])]
    lines += [f"{subject}: {', '.join(parts) or NO_VALUES}" for subject, parts in _totals(snapshot).items()]
    for subject, ranked in (
        ("File systems, fullest first", _file_systems),
        ("Disks, busiest first", _disks),
        ("Interfaces, busiest first", _interfaces),
    ):
        rows = [row for _, row in sorted(ranked(snapshot), reverse=True)]
        lines.append(f"{subject}:" if rows else f"{subject}: {NO_VALUES}")
        lines += [f"  {row}" for row in rows[:INSTANCES_SHOWN]]
        if (more := len(rows) - INSTANCES_SHOWN) > 0:
            lines.append(f"  [{more:,} more left out; pcp_query_metrics reads them.]")
    return "\n".join(lines)


def _totals(snapshot: Snapshot) -> dict[str, list[str]]:
    def under(prefix: str, *names: str, instance: str = "") -> list[tuple[str, float]]:
        found = ((name, snapshot.numbers.get(f"{prefix}.{name}", {})) for name in names)
        return [(name, values[instance]) for name, values in found if instance in values]

    def counts(prefix: str, *names: str, times: float = 1) -> list[str]:
        return [f"{name} {value * times:,.0f}" for name, value in under(prefix, *names)]

    cpu = under("kernel.all.cpu", *CPU_STATES)
    cores = sum(share for _, share in cpu)
    shares = [f"{state} {share / cores:.1%}" for state, share in cpu if cores]
    stalls = under("kernel.all.pressure", *STALLS, instance="1 minute")
    memory, uptime = under("mem.util", *MEMORY_PARTS), under("kernel.all", "uptime")
    return {
        "Uptime": [f"{up // 86400:.0f} d {up % 86400 / 3600:.1f} h" for _, up in uptime],
        "Load": [f"{load:.2f} ({span})" for span, (load,) in _each(snapshot, "kernel.all", "load")],
        "CPU": [*shares, f"of {cores:.0f} CPUs"] if cores else [],
        "Tasks": counts("kernel.all", "nprocs", "runnable", "blocked"),
        "Time stalled": [f"{name.partition('.')[0]} {percent:.1f}%" for name, percent in stalls],
        "Memory (used includes cached)": [f"{part} {size(kib * 1024)}" for part, kib in memory],
        "Pages swapped": counts("swap", "pagesin", "pagesout", times=snapshot.seconds),
        "Out of memory": counts("mem.vmstat", "oom_kill", times=snapshot.seconds),
        "Sockets": counts("network.sockstat", *SOCKETS),
        "Network faults": counts("network", *NETWORK_FAULTS, times=snapshot.seconds),
    }


def _each(snapshot: Snapshot, prefix: str, *names: str) -> Iterator[tuple[str, list[float]]]:
    """This returns the instances that have a value for all of these metrics."""
    columns = [snapshot.numbers.get(f"{prefix}.{name}", {}) for name in names]
    for instance in columns[0]:
        if all(instance in column for column in columns):
            yield instance, [column[instance] for column in columns]


def _file_systems(snapshot: Snapshot) -> Ranked:
    files = _each(snapshot, "filesys", "usedfiles", "freefiles")
    inodes = {device: 100 * used / (used + free) for device, (used, free) in files if used + free}
    for device, (full, used, free) in _each(snapshot, "filesys", "full", "used", "free"):
        mount = snapshot.texts.get(MOUNTS, {}).get(device)
        row = f"{f'{mount} ({device})' if mount else device}: {full:.0f}% of {size((used + free) * 1024)}"
        if device in inodes:
            row += f", inodes {inodes[device]:.0f}%"
        yield max(full, inodes.get(device, 0)), row


def _disks(snapshot: Snapshot) -> Ranked:
    for name, (busy, read, written) in _each(snapshot, "disk.dev", "avactive", "read_bytes", "write_bytes"):
        yield busy, f"{name}: busy {busy:.1%}, read {size(read * 1024)}/s, write {size(written * 1024)}/s"


def _interfaces(snapshot: Snapshot) -> Ranked:
    for name, (received, sent, errors, drops) in _each(snapshot, "network.interface", *TRAFFIC):
        faults = f"errors {errors * snapshot.seconds:,.0f}, drops {drops * snapshot.seconds:,.0f}"
        yield received + sent, f"{name}: in {size(received)}/s, out {size(sent)}/s, {faults}"
