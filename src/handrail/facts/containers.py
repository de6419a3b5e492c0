"""These facts cover the containers of Podman and Docker that root manages. Their environment never leaves the host."""

import json
import shlex
from dataclasses import dataclass
from datetime import datetime

from handrail.facts.fact import Fact, text_lines
from handrail.hosts import Output

MOST = 100
# Asking docker would start a daemon that waits behind its socket, and podman would make a store.
ENGINES = Fact(
    "the container engines",
    """for list in /var/lib/containers/storage/*-containers/*/ /run/containers/storage/*-containers/*/; do
        [ -d "$list" ] && { echo podman; break; }
    done; [ ! -e /run/docker.pid ] || echo docker""",
    text_lines,
    reveals=(),
)
_FIELDS = (
    "Name",
    "State",
    "RestartCount",
    "HostConfig.RestartPolicy",
    "HostConfig.Memory",
    "HostConfig.PortBindings",
    "Mounts",
    "MountLabel",
    "Config.Image",
)


@dataclass(frozen=True)
class Container:
    engine: str
    name: str
    image: str
    status: str  # running, exited, restarting, paused...
    exit_code: int
    error: str  # the engine's own, if it could not start it
    out_of_memory: bool
    memory_limit: int
    started: float
    ended: float
    restarts: int
    should_run: bool  # by its restart policy
    failed_check: str | None  # what its health check last printed, if it is unhealthy
    ports: list[str]
    volumes: dict[str, str]  # the host's directory for each of its own
    confined: bool  # by SELinux


def containers(engine: str) -> Fact[list[Container]]:
    form = "[" + ",".join(f"{{{{json .{field}}}}}" for field in _FIELDS) + "]"
    script = f"""ids=$({engine} ps -aq) || exit; [ -z "$ids" ] ||
        {engine} container inspect --format '{form}' $(echo "$ids" | head -n {MOST})"""

    def parse(output: Output) -> list[Container]:
        return [_container(engine, line) for line in output.text.splitlines() if line]

    return Fact(f"{engine}'s containers", script, parse, (engine,), reveals=("units",))


def container_log(container: Container) -> Fact[list[str]]:
    """This reads the end of what it printed since it last started."""
    since = f"--since {container.started - 1:.0f}" if container.started > 0 else ""
    script = f"{container.engine} logs --tail 60 {since} -- {shlex.quote(container.name)} 2>&1"
    return Fact(f"the log of {container.name}", script, text_lines, (container.engine,))


def _container(engine: str, line: str) -> Container:
    name, state, restarts, policy, memory, ports, mounts, label, image = json.loads(line)
    health = state.get("Health") or state.get("Healthcheck") or {}  # Podman 3 has the second
    last_check = (health.get("Log") or [{}])[-1].get("Output", "").strip()
    return Container(
        engine=engine,
        name=name.lstrip("/"),
        image=image,
        status=state["Status"],
        exit_code=state["ExitCode"],
        error=state.get("Error", ""),
        out_of_memory=state["OOMKilled"],
        memory_limit=memory,
        started=datetime.fromisoformat(state["StartedAt"]).timestamp(),
        ended=datetime.fromisoformat(state["FinishedAt"]).timestamp(),
        restarts=restarts,
        should_run=(policy or {}).get("Name") in ("always", "unless-stopped", "on-failure"),
        failed_check=last_check if health.get("Status") == "unhealthy" else None,
        ports=[
            f"{outer['HostIp'] or '*'}:{outer['HostPort']} -> {inner}"
            for inner, bound in (ports or {}).items()
            for outer in bound or ()
        ],
        volumes={mount["Destination"]: mount["Source"] for mount in mounts or () if mount["Type"] == "bind"},
        confined=bool(label),
    )
