"""The server logs to stderr, and to server.log and server.json, which are rotated at midnight."""

import json
import logging
import sys
from io import TextIOWrapper
from logging.handlers import TimedRotatingFileHandler
from pathlib import Path
from typing import Any

from handrail.masking import MASK, Mask, contains_mask
from handrail.masking.configured import masker
from handrail.script import SCRIPT_ARGUMENTS
from handrail.server.replies import cleaned
from handrail.settings import Settings
from handrail.text import clip, one_line, visible

CREDENTIAL_ARGUMENTS = ("token", "nonce", "key")  # whoever has one could use it
ARGUMENT_BYTES = 500


class _Masking(logging.Formatter):
    """Every record, a library's too, is masked before quoting can disguise a secret."""

    def __init__(self, mask: Mask) -> None:
        super().__init__()
        self._mask = mask

    def entry(self, record: logging.LogRecord) -> dict[str, Any]:
        """A record's entry is worked out once, for all handlers."""
        if "entry" not in vars(record):
            args = cleaned(record.args, self._mask)
            record.args = args if isinstance(args, dict) else tuple(args or ())
            texts = {"message": record.getMessage()}
            if record.exc_info:
                texts["exception"] = self.formatException(record.exc_info)
            record.entry = {
                "timestamp": self.formatTime(record),
                "level": record.levelname,
                "logger": record.name,
                **{name: self._mask(text) for name, text in texts.items()},
            }
        entry: dict[str, Any] = vars(record)["entry"]
        return entry


class _Line(_Masking):
    def format(self, record: logging.LogRecord) -> str:
        entry = self.entry(record)
        line = f"{entry['timestamp']} {entry['level']} {entry['logger']}: {one_line(entry['message'])}"
        # Indented, so that an error's text cannot pass for a record.
        return "\n  ".join([line, *visible(entry.get("exception", "")).splitlines()])


class _JsonLine(_Masking):
    def format(self, record: logging.LogRecord) -> str:
        entry = self.entry(record)
        facts = record.args if isinstance(record.args, dict) else {}
        return json.dumps(facts | entry, default=lambda value: self._mask(str(value)))


class _PrivateFile(TimedRotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        if not (path := Path(self.baseFilename)).exists():
            path.touch(0o600)
        return super()._open()


def start_logging(settings: Settings, to_stderr: bool) -> None:
    """A log that cannot be written, as on a full disk, does not stop the server."""
    root, mask = logging.getLogger(), masker(settings)
    logging.getLogger("handrail").setLevel(settings.log_level)  # libraries log URLs and headers below WARNING
    logging.raiseExceptions = False
    logging.captureWarnings(True)
    sys.excepthook = lambda *error: root.critical("handrail failed", exc_info=error)
    terminal = logging.StreamHandler(sys.stderr)
    terminal.setFormatter(_Line(mask))
    terminal.setLevel(logging.NOTSET if to_stderr else logging.WARNING)
    root.addHandler(terminal)
    try:
        settings.log_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, formatter in (("server.log", _Line(mask)), ("server.json", _JsonLine(mask))):
            file = _PrivateFile(
                settings.log_dir / name, "midnight", backupCount=settings.log_retention_days, encoding="utf-8"
            )
            file.setFormatter(formatter)
            root.addHandler(file)
    except OSError as error:
        root.warning("no log files in %s: %s", settings.log_dir, error.strerror)


def log_call(log: logging.Logger, facts: dict[str, Any], record: str) -> None:
    """No mask finds every secret in a script, so the log only points to the audit record that has it."""
    pointer = f"(see `handrail log {record}`)" if record else "(left out)"
    arguments = {
        name: pointer if name in SCRIPT_ARGUMENTS else value for name, value in facts["arguments"].items()
    }
    message = "%(tool)s %(arguments)s by %(caller)s: %(outcome)s in %(ms)s ms"
    log.info(message, facts | {"arguments": arguments, "record": record})


def loggable(arguments: dict[str, Any], mask: Mask) -> dict[str, Any]:
    def shown(name: str, value: Any) -> Any:
        if name in CREDENTIAL_ARGUMENTS or name == "id":
            return f"{str(value)[: 8 if name in ('token', 'id') else 0]}…"
        if isinstance(value, bool | int | float | None):
            return value
        if contains_mask(mask(f"{name}=x1y2z3")):  # the name says that it is a secret
            return MASK
        return clip(mask(str(value).encode(errors="replace").decode()), ARGUMENT_BYTES)

    return {name[:80]: shown(name, value) for name, value in list(arguments.items())[:20]}
