"""This is the only way to a file's content: it refuses credentials and the server's secrets, by any route."""

import os
import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

from handrail.facts.fact import Fact, Unavailable, failure
from handrail.gate.credentials import is_credential
from handrail.hosts import Output
from handrail.settings import Settings

T = TypeVar("T")

_PROCESS_SECRETS = re.compile(r"/\d+/(environ|mem)$")  # wherever a proc is mounted
# Regular files by their mode, but a read blocks, and takes the lines away from their real reader.
_STREAMS = ("/proc/kmsg", "/sys/kernel/tracing/trace_pipe", "/sys/kernel/debug/tracing/trace_pipe")
_NOT_REGULAR, _SECRET = 90, 91
_REFUSAL = "it holds credentials, or this server's own keys or state, so handrail does not show it."


@dataclass(frozen=True)
class ProtectedFiles:
    """The server's own paths are refused on every host, since any name may lead back to its machine."""

    own: tuple[str, ...]

    @classmethod
    def of(cls, settings: Settings, more_keys: Iterable[Path] = ()) -> Self:
        paths = (settings.state_dir, settings.ssh_key_path, settings.tls_key, *more_keys)
        forms = (form(path) for path in paths if path for form in (os.path.abspath, os.path.realpath))
        return cls(tuple(dict.fromkeys(forms)))

    def refuses(self, path: str) -> bool:
        """This judges by name alone: links are not followed."""
        path = "/" + os.path.normpath(path).lstrip("/")
        own = any(f"{path}/".startswith(f"{secret}/") for secret in self.own)
        return own or is_credential(path) or bool(_PROCESS_SECRETS.search(path))

    def reading(self, path: str, reader: str, parse: Callable[[Output], T], limit: int) -> Fact[T]:
        """`reader` is a script with the file as its stdin. `parse` gets its output, which is not masked.

        The file is opened once, and the kernel names what was opened, so no link can change in between.
        """

        def checked(output: Output) -> T:
            opened, _, content = output.stdout.partition(b"\0")
            if output.code == _SECRET or self.refuses(os.fsdecode(opened).removesuffix(" (deleted)") or "/"):
                raise Unavailable("permission", _REFUSAL)
            if output.code == _NOT_REGULAR and output.stdout:
                raise Unavailable("failed", f"it is a {output.text.strip()}, not a regular file.")
            if output.code or output.stderr or not opened.startswith(b"/"):
                words = output.stderr.strip().rpartition(b": ")[2]  # without the shell's own name and line
                raise failure(replace(output, stderr=words))
            return parse(replace(output, stdout=content))

        script = f"exit {_SECRET}" if self.refuses(path) else self._opening(path) + reader
        return Fact(path, script, checked, codes=range(_SECRET + 1), limit=limit + 4097)

    def _opening(self, path: str) -> str:
        """`-ef` finds hard links and bind mounts too."""
        return f"""LC_ALL=C; file={shlex.quote(path)}
[ -f "$file" ] || {{ stat -L -c %F -- "$file"; exit {_NOT_REGULAR}; }}
exec <"$file" || exit; opened=/proc/self/fd/0
[ -f $opened ] || {{ stat -L -c %F $opened; exit {_NOT_REGULAR}; }}
for other in {" ".join(_STREAMS)}; do [ $opened -ef $other ] && echo stream && exit {_NOT_REGULAR}; done
for other in /etc/shadow /etc/gshadow {shlex.join(self.own)}; do [ $opened -ef "$other" ] && exit {_SECRET}; done
readlink -z $opened || exit
"""
