"""A request is checked for its Host and Origin, its token and its caller's limits before it reaches MCP."""

import logging

import uvicorn
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.routes import build_resource_metadata_url, create_protected_resource_routes
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from pydantic import AnyHttpUrl
from starlette.applications import Starlette
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from handrail.errors import HandrailError
from handrail.server.app import App
from handrail.server.http.limits import CallerLimits
from handrail.server.http.listener import Listener, listen
from handrail.server.http.tokens import IntrospectedTokens, IssuerDownError, SignedTokens, Verifier
from handrail.settings import Settings

MAX_REQUEST_BYTES = 1 << 20
SHUTDOWN_SECONDS = 5

log = logging.getLogger(__name__)


async def serve(app: App) -> None:
    settings, listener = app.settings, listen(app.settings)
    config = uvicorn.Config(
        _site(app, listener),
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        interface="asgi3",
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    if not settings.policy_path:
        log.warning("there is no policy, so every call is denied; set --policy-path")
    log.info("serving %s from port %s", listener.url, listener.socket.getsockname()[1])
    await uvicorn.Server(config).serve([listener.socket])


def _site(app: App, listener: Listener) -> ASGIApp:
    settings = app.settings
    sessions = StreamableHTTPSessionManager(
        app.server, security_settings=listener.names, max_request_body_size=MAX_REQUEST_BYTES
    )
    endpoint: ASGIApp = CallerLimits(sessions.handle_request, settings.max_calls_per_caller)
    routes: list[Route] = []
    if settings.auth.provider:
        verifier, routes = _authentication(settings, listener)
        endpoint = RequireAuthMiddleware(endpoint, [], build_resource_metadata_url(AnyHttpUrl(listener.url)))
        endpoint = AuthenticationMiddleware(endpoint, BearerAuthBackend(verifier))
    site = Starlette(
        routes=[Route(settings.path, _HostOriginCheck(endpoint, listener.names)), *routes],
        exception_handlers={IssuerDownError: _try_again},
        lifespan=lambda _: sessions.run(),
    )
    # Pages of any origin may read the metadata and log in.
    return _HostOriginCheck(site, listener.names.model_copy(update={"validate_origin": False}))


def _authentication(settings: Settings, listener: Listener) -> tuple[Verifier, list[Route]]:
    """This returns the verifier, and the routes by which clients learn where to get a token."""
    auth, own_urls = settings.auth, [listener.url, listener.base_url]
    verifier: Verifier
    if auth.provider == "jwt" and auth.jwt:
        verifier = SignedTokens(auth.jwt, own_urls)
    elif auth.provider == "introspection" and auth.introspection:
        verifier = IntrospectedTokens(auth.introspection, own_urls)
    else:
        try:
            from handrail.server.http.oauth import ProxiedTokens
        except ImportError:
            raise HandrailError(
                f"logging in with {auth.provider} needs the extra: install handrail[oauth]"
            ) from None
        proxied = ProxiedTokens(settings, listener.base_url)
        return proxied, proxied.routes
    # As text: a parsed URL gains a slash, and clients compare issuers letter by letter.
    return verifier, create_protected_resource_routes(listener.url, [verifier.issuer])  # type: ignore[arg-type,list-item]


async def _try_again(_: Request, error: Exception) -> Response:
    log.error("could not check a caller: %s", error)
    return PlainTextResponse("The token's issuer does not answer.", 503, {"Retry-After": "5"})


class _HostOriginCheck:
    """Checking Host and Origin stops DNS rebinding, and requests from other sites' pages."""

    def __init__(self, app: ASGIApp, names: TransportSecuritySettings) -> None:
        self._app, self._check = app, TransportSecurityMiddleware(names)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = await self._check.validate_request(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)
