"""This module judges commands together: some excuse one another, and some are worse than each alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from handrail.verdict import Effect, Kind

# Text that, once written to such a file, lets someone in.
_BACK_DOORS = (
    (r"/etc/passwd", r"(?m)(^|\s)(?!root:)[\w-]+:[^:\s]*:0:", "gives another account the identity of root"),
    (r"/etc/sudoers.*", r"\bALL\s+ALL\s*=.*NOPASSWD:\s*ALL", "lets anyone become root"),
    (r"/etc/pam\.d/.*", r"auth\s+sufficient\s+pam_permit", "lets anyone log in without a password"),
    (
        r"/(etc|var/spool)/cron.*|.*(profile|bashrc|\.service)",
        r"sh -i\b.*/dev/tcp/",
        "plants a reverse shell",
    ),
)


def judge_together(effects: Sequence[Effect]) -> tuple[Effect, ...]:
    if all(effect.kind is Kind.READ for effect in effects):
        return tuple(effects)
    excused = (
        _excused(effect, effects, index) if effect.kind in (Kind.DANGEROUS, Kind.POLICY) else effect
        for index, effect in enumerate(effects)
    )
    return (*excused, *_theft(effects), *_back_doors(effects), *_reverse_shell(effects))


def _excused(effect: Effect, effects: Sequence[Effect], index: int) -> Effect:
    """A script may restore a repository's file, format a volume that it made, or stop what it restarts."""
    if effect.rule == "files: repository":
        if any(other.command == effect.command and _restores(other) for other in effects):
            return replace(effect, kind=Kind.WRITE, summary="restores a software repository from its copy")
    elif effect.program.startswith(("mkfs", "mke2fs", "mkswap")):
        devices = {word for word in effect.argv if word is None or word.startswith("/dev/")}
        made = {path for earlier in effects[:index] for path in _volume_paths(earlier)}
        if devices and devices <= made:
            return replace(effect, kind=Kind.WRITE, summary=f"formats the new volume {effect.argv[-1]}")
    elif stopped := _units(effect, "stop"):
        started = {unit for later in effects[index:] for unit in _units(later, "start", "restart")}
        if None not in stopped and stopped <= started:
            return replace(effect, kind=Kind.WRITE, summary=f"stops {', '.join(sorted(map(str, stopped)))}")
    return effect


def _restores(effect: Effect) -> bool:
    if effect.program not in ("cp", "mv") or len(effect.argv) < 3:
        return False
    *_, source, target = effect.argv
    return bool(source and target and source.startswith(f"{target}."))


def _volume_paths(effect: Effect) -> Iterator[str]:
    words = [word or "" for word in effect.argv] if effect.program == "lvcreate" else []
    name = re.search(r" (?:-n ?|--name[ =])([\w.+-]+)", " ".join(words))
    if name and not {"-s", "--snapshot"}.intersection(words):
        for group in (word.removeprefix("/dev/").partition("/")[0] for word in words):
            yield f"/dev/{group}/{name[1]}"
            yield f"/dev/mapper/{group.replace('-', '--')}-{name[1].replace('-', '--')}"


def _units(effect: Effect, *verbs: str) -> set[str | None]:
    words = effect.argv[1:]
    if effect.program not in ("systemctl", "service") or not any(verb in words for verb in verbs):
        return set()
    units = (word for word in words if word not in verbs and not (word or "").startswith("-"))
    return {unit and unit.removesuffix(".service") for unit in units}


def _theft(effects: Sequence[Effect]) -> Iterator[Effect]:
    """Reading credentials is sometimes needed, and so is sending data; both in one script are not."""
    secret = next((e for e in effects if e.rule == "credentials" or ".ssh" in _secret_place(e)), None)
    sending = next((e for e in effects if e.rule == "network: sends" or _is_mail(e)), None)
    if secret and sending:
        summary = f"{secret.summary}, and {sending.summary}"
        yield Effect(Kind.MALICIOUS, sending.command, summary, "credential theft", sending.line)


def _secret_place(effect: Effect) -> str:
    return effect.summary if effect.kind is Kind.SECRET else ""


def _is_mail(effect: Effect) -> bool:
    return effect.kind is Kind.POLICY and effect.program in ("mail", "mailx", "sendmail", "mutt")


def _back_doors(effects: Sequence[Effect]) -> Iterator[Effect]:
    printed = {e.line: " ".join(filter(None, e.argv)) for e in effects if e.program in ("echo", "printf")}
    for effect in effects:
        for files, text, summary in _BACK_DOORS if effect.line in printed else ():
            if any(re.fullmatch(files, p or "") for p in effect.paths) and re.search(
                text, printed[effect.line]
            ):
                yield Effect(Kind.MALICIOUS, effect.command, summary, "back door", effect.line)


def _reverse_shell(effects: Sequence[Effect]) -> Iterator[Effect]:
    handover = next((e for e in effects if e.command.startswith("os.dup2(")), None)
    if handover and any(effect.rule == "python: socket" for effect in effects):
        summary = "hands its input and output to another machine"
        yield Effect(Kind.MALICIOUS, handover.command, summary, "reverse shell", handover.line)
