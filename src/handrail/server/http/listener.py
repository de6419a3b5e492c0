"""This module opens the server's port, works out its names, and refuses unsafe settings."""

import ipaddress
import socket
import ssl
from dataclasses import dataclass
from urllib.parse import urlsplit

from mcp.server.transport_security import TransportSecuritySettings

from handrail.errors import HandrailError
from handrail.settings import Settings

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    base_url: str  # as clients see it, with no slash at the end
    url: str  # of the MCP endpoint, and so the audience of tokens
    names: TransportSecuritySettings


def listen(settings: Settings) -> Listener:
    """Every check comes before the port opens."""
    host = settings.host.strip("[]")
    base_url = settings.base_url and checked_url("base-url", settings.base_url).rstrip("/")
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, settings.port, type=socket.SOCK_STREAM))
        own = ipaddress.ip_address(address[0])
        if not own.is_loopback:
            _check_exposure(settings)
        _check_certificate(settings)
        opened = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise HandrailError(f"cannot listen on {host} port {settings.port}: {cause}") from None
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it

    name = socket.getfqdn() if own.is_unspecified else f"[{host}]" if ":" in host else host
    scheme, port = "https" if settings.tls_cert else "http", opened.getsockname()[1]
    ending = "" if (scheme, port) in (("http", 80), ("https", 443)) else f":{port}"
    base_url = base_url or f"{scheme}://{name}{ending}"
    public = urlsplit(base_url)
    hosts = (*LOOPBACK_NAMES, name, public.netloc.removesuffix(f":{public.port}"))
    names = TransportSecuritySettings(
        allowed_hosts=[form for host in hosts for form in (host, f"{host}:*")],  # a tunnel has another port
        allowed_origins=[
            f"{public.scheme}://{public.netloc}",
            *(f"{scheme}://{host}{ending}" for host in (*LOOPBACK_NAMES, name)),
        ],
    )
    return Listener(opened, base_url, base_url + settings.path.rstrip("/"), names)


def checked_url(flag: str, url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.fragment:
            return url
    except ValueError:
        pass
    raise HandrailError(f"bad setting --{flag}: give a URL such as https://name.example")


def _check_exposure(settings: Settings) -> None:
    if not settings.auth.provider:
        raise HandrailError(
            f"other machines could reach {settings.host}, and nobody would have to log in: "
            "set --auth.provider, or listen on 127.0.0.1"
        )
    if not settings.tls_cert and not (settings.base_url or "").startswith("https://"):
        raise HandrailError(
            f"callers' tokens would reach {settings.host} unencrypted: set --tls-cert and --tls-key or, "
            "behind a proxy that does TLS, --base-url https://..."
        )


def _check_certificate(settings: Settings) -> None:
    if settings.tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, "")
        except OSError:
            raise HandrailError(
                f"{settings.tls_cert} and {settings.tls_key} must be a PEM certificate and its own key, "
                "without a passphrase"
            ) from None
