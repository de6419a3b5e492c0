"""A destination says where an inventory leads a host's name. Every part of it has been checked."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Destination:
    """What is left out is the SSH config's choice."""

    address: str
    port: int | None = None
    user: str | None = None
    key: Path | None = None
    options: tuple[str, ...] = ()  # such as `HostKeyAlias=web1`
    jump: "Destination | None" = None  # the last jump host, which may have one of its own
