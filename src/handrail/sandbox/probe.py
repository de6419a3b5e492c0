"""A backend is trusted on a host only once a harmless write and a socket were seen to fail under it."""

from dataclasses import dataclass

from handrail.errors import HandrailError, HostError
from handrail.hosts import Command, Host, System, system_of
from handrail.sandbox.backends.backend import Backend
from handrail.sandbox.backends.landlock import LANDLOCK
from handrail.sandbox.backends.namespace import NAMESPACE
from handrail.sandbox.backends.systemd import SYSTEMD
from handrail.sandbox.launch import Launch, script_file
from handrail.sandbox.profile import Profile
from handrail.script import Script
from handrail.verdict import Need


@dataclass(frozen=True)
class Sandbox:
    system: System
    backends: tuple[Backend, ...] = ()  # those seen to hold, best first
    failures: tuple[tuple[Backend, str], ...] = ()  # the others, each with its last line of errors

    @property
    def why_none(self) -> str:
        failures = "; ".join(f"{backend.name}: {error}" for backend, error in self.failures)
        return failures or "it lacks bash, or setpriv, or both python3 and systemd with sudo"

    @property
    def has_units(self) -> bool:
        return SYSTEMD in self.backends

    def backend_for(self, profile: Profile) -> Backend:
        if not self.backends:
            raise HandrailError(f"This host offers no read-only sandbox: {self.why_none}.")
        if self.system.root and not profile.proved and NAMESPACE in self.backends:
            return NAMESPACE
        beyond_landlock = profile.needs & {Need.PROCESSES, Need.ROOT, Need.OVERLAY}
        if Need.MOUNTS in profile.needs and not beyond_landlock and LANDLOCK in self.backends:
            return LANDLOCK
        return self.backends[0]


async def sandbox_of(host: Host) -> Sandbox:
    return await host.cached(probe_sandbox)


async def probe_sandbox(host: Host) -> Sandbox:
    system = await system_of(host)
    best_first = (SYSTEMD, NAMESPACE, LANDLOCK) if system.root else (LANDLOCK, NAMESPACE)
    tried, canaries = [backend for backend in best_first if backend.available(system)], []
    if not (tried and system.bash) or (system.root and not system.setpriv):
        return Sandbox(system)
    for backend in tried:
        launch = Launch(system, min(10, host.settings.command_timeout))
        backend.confine(launch, Profile(), in_unit=backend is SYSTEMD)
        canary = Script(f"NAME={launch.name}\n{script_file('canary.bash')}")
        canaries.append(Command(launch.command(canary), relayed=True))
    results = dict(zip(tried, await host.run(*canaries), strict=True))
    if any(result.code is None for result in results.values()):
        raise HostError(f"{host.name} did not start a sandbox in time. Check its load, and systemd.")
    held = tuple(backend for backend in tried if results[backend].text == "holds\n")
    failures = tuple((b, results[b].error.rpartition("\n")[2] or "failed") for b in tried if b not in held)
    return Sandbox(system, held, failures)
