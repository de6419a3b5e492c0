"""These facts cover what a host is: its system, its state since boot, and its hardware."""

import re
from dataclasses import dataclass

from handrail.facts import pseudofiles
from handrail.facts.fact import ANY_CODE, Fact, failure
from handrail.hosts import Output

_OS_RELEASE = ("/etc/os-release", "/usr/lib/os-release")
_ENFORCE, _SELINUX_CONFIG = "/sys/fs/selinux/enforce", "/etc/selinux/config"
_DMI = "/sys/class/dmi/id"
_DMI_FIELDS = (
    "sys_vendor product_name product_version product_serial board_name bios_vendor bios_version bios_date"
)


@dataclass(frozen=True, slots=True)
class System:
    hostname: str
    release: dict[str, str]  # os-release
    kernel: str
    architecture: str
    uptime: float  # seconds
    boot_time: str  # in the host's zone
    zone: str
    selinux: str


def _parse_system(output: Output) -> System:
    machine, booted, rest = output.text.split("\n", 2)
    hostname, kernel, architecture = machine.rsplit(" ", 2)
    boot_time, _, zone = booted.partition("|")
    files = pseudofiles.parse(rest)
    release = pseudofiles.pairs(next((files[path] for path in _OS_RELEASE if path in files), []), "=")
    return System(
        hostname=hostname,
        release={key: re.sub(r"\\(.)", r"\1", value.strip("\"'")) for key, value in release.items()},
        kernel=kernel,
        architecture=architecture,
        uptime=float(files["/proc/uptime"][0].split()[0]),
        boot_time=boot_time,
        zone=zone,
        selinux=_selinux(files),
    )


def _selinux(files: dict[str, list[str]]) -> str:
    now = {"1": "enforcing", "0": "permissive"}.get("".join(files.get(_ENFORCE, ())), "disabled")
    at_boot = pseudofiles.pairs(files.get(_SELINUX_CONFIG, []), "=").get("SELINUX", now).strip("\"'").lower()
    return now if at_boot == now else f"{now} ({_SELINUX_CONFIG} says {at_boot})"


def _parse_virtualisation(output: Output) -> str:
    if not output.stdout:
        raise failure(output)
    return output.text.strip()


def _parse_reboot(output: Output) -> str:
    """This returns why a reboot is pending; empty if nothing shows that."""
    running, *found = output.text.split("\n")
    if "requested" in found:
        return "an update asked for it (/run/reboot-required)"
    if "container" in found:
        return ""
    image = re.compile(r"/boot/vmlinuz-(\d+\.\d.*)|/lib/modules/(\d+\.\d.*)/vmlinuz")
    installed = [match[1] or match[2] for match in map(image.fullmatch, found) if match]
    alike = (name for name in installed if _flavour(name) == _flavour(running))
    newest = max(alike, key=_numbers, default=running)
    return f"kernel {newest} is installed" if _numbers(newest) > _numbers(running) else ""


def _numbers(version: str) -> list[int]:
    """These come before the release's tag: 5.14.0-427.13.1.el9_4 is newer than 5.14.0-427.el9."""
    return [int(number) for number in re.findall(r"\d+", re.split(r"[a-z]", version)[0])]


def _flavour(version: str) -> list[str]:
    """A flavour is el, rt, debug, cloud or the like. Another flavour is not an update."""
    return re.findall(r"[a-z]+", version)


def _parse_clock(output: Output) -> str:
    daemon, _, said = output.text.strip().partition(" ")
    if daemon == "none":
        return "no time daemon is running"
    if daemon == "chronyd" and len(fields := said.split(",")) > 4:
        if fields[-1] == "Not synchronised":
            return "not synchronised (chronyd)"
        if fields[0] == "7F7F0101":  # the `local` directive
            return "not synchronised (chronyd follows only the host's own clock)"
        return f"synchronised with {fields[1]}, {abs(float(fields[4])):.3f} s off (chronyd)"
    said = said.rpartition("\n")[2]  # after chronyc's complaint
    if said not in ("yes", "no"):
        raise failure(output)
    return f"{'synchronised' if said == 'yes' else 'not synchronised'} ({daemon})"


def _parse_dmi(output: Output) -> dict[str, str]:
    files = pseudofiles.parse(output.text)
    return {path.rpartition("/")[2]: lines[0].strip() for path, lines in files.items() if lines[0].strip()}


def _printed_by(program: str, subject: str) -> Fact[list[str]]:
    def parse(output: Output) -> list[str]:
        if output.stderr and not output.stdout:  # with no such bus, it only ends with code 1
            raise failure(output)
        return output.text.splitlines()

    return Fact(subject, f"exec {program}", parse, (program,), ANY_CODE)


SYSTEM = Fact(
    "the system",
    """LC_ALL=C; uname -nrm; read -r uptime _ </proc/uptime; date -d "-$uptime seconds" '+%F %T|%Z (%z)'\n"""
    + pseudofiles.read(f"/proc/uptime {' '.join(_OS_RELEASE)} {_ENFORCE} {_SELINUX_CONFIG}", "^[^#]"),
    _parse_system,
    codes=ANY_CODE,
)
VIRTUALISATION = Fact(
    "virtualisation",
    """read -r kind 2>/dev/null </run/systemd/container && echo "$kind" || exec systemd-detect-virt""",
    _parse_virtualisation,
    ("systemd-detect-virt",),
    ANY_CODE,
)
PENDING_REBOOT = Fact(
    "whether a reboot is pending",
    """read -r kernel </proc/sys/kernel/osrelease; printf '%s\\n' "$kernel" /boot/vmlinuz-* /lib/modules/*/vmlinuz
    [ ! -e /run/reboot-required ] || echo requested; [ ! -e /run/systemd/container ] || echo container""",
    _parse_reboot,
)
# timedatectl comes last: it starts a service, which takes long and writes to the journal.
CLOCK = Fact(
    "the clock's state",
    """running() { for unit; do [ -L /run/systemd/units/invocation:$unit.service ] && return; done; }
    if running chronyd chronyd-restricted chrony; then
        printf 'chronyd '; timeout 1 chronyc -c tracking || timedatectl show --value -p NTPSynchronized
    elif running systemd-timesyncd; then
        [ -e /run/systemd/timesync/synchronized ] && echo timesyncd yes || echo timesyncd no
    elif running ntpd ntp ntpsec openntpd phc2sys timemaster || [ ! -d /run/systemd/units ]; then
        printf 'kernel '; timedatectl show --value -p NTPSynchronized
    else echo none; fi""",
    _parse_clock,
    codes=range(128),
)
DMI = Fact(
    "the DMI data",
    pseudofiles.read(" ".join(f"{_DMI}/{name}" for name in _DMI_FIELDS.split())),
    _parse_dmi,
    codes=ANY_CODE,
)
LSCPU = _printed_by("lscpu", "the processors")
LSPCI = _printed_by("lspci", "the PCI devices")
LSUSB = _printed_by("lsusb", "the USB devices")
