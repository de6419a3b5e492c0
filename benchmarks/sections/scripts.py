"""validate_script and then run_script, where the peer's gatekeeper model answers at once."""

from benchmarks.rig import ROUTES, report
from benchmarks.rig.relay import Relay
from tests.gate.mock_model import KEY, MockModel

SCRIPT = {"script": "df -i", "script_type": "bash", "description": "Show inode usage.", "readonly": True}


async def measure(rig):
    with MockModel() as model:
        rows = [
            [size, *[report.cell(await _race(rig, size, route, model)) for route in rig.options.routes]]
            for size in rig.options.hosts
        ]
    rows.append(["Goal", *["2x"] * len(rig.options.routes)])
    return report.table(["Host, ms: handrail / peer", *(ROUTES[route] for route in rig.options.routes)], rows)


async def _race(rig, size, route, model):
    host = rig.host(size)
    with Relay(model.server_address, listen=host.gateway) as doorway:  # a host has a loopback of its own
        address, port = doorway.address if route == "local" else model.server_address
        async with rig.pair(
            host, route, {"LINUX_MCP_TOOLSET": "both", **gatekeeper_at(address, port)}
        ) as pair:
            return await rig.race(f"df -i, {size}, {route}", pair, _validate_and_run)


def gatekeeper_at(address, port):
    return {
        "LINUX_MCP_GATEKEEPER__PROVIDER": "openai",
        "LINUX_MCP_GATEKEEPER__MODEL": "mock",
        "LINUX_MCP_GATEKEEPER__OPENAI__BASE_URL": f"http://{address}:{port}/v1",
        "OPENAI_API_KEY": KEY,
    }


async def _validate_and_run(server):
    verdict = await server.call("validate_script", "run_script", host=server.target, **SCRIPT)
    await server.call("run_script", "IUse%", token=verdict.structured_content["token"])
