"""Callers log in with Google or GitHub through fastmcp's OAuth proxy, which the `oauth` extra installs."""

import logging

import fastmcp
from fastmcp.server.auth import OAuthProxy, TokenVerificationError
from fastmcp.server.auth.providers.github import GitHubProvider
from fastmcp.server.auth.providers.google import GoogleProvider

from handrail.errors import HandrailError
from handrail.server.http.tokens import Claims, IssuerDownError, RefusedError, Verifier
from handrail.settings import OAuthClient, Settings

CACHE_SECONDS = 60  # for which the provider's word on a token holds; GitHub limits how often it is asked


class ProxiedTokens(Verifier):
    """Clients get tokens of this server's own making, and never the provider's."""

    def __init__(self, settings: Settings, base_url: str) -> None:
        library = logging.getLogger("fastmcp")  # it would write to stderr by itself, unmasked
        library.handlers, library.propagate = [], True
        library.setLevel(logging.WARNING)
        fastmcp.settings.home = settings.state_dir  # where it keeps the provider's tokens, encrypted

        google = settings.auth.provider == "google"
        self.issuer = "https://accounts.google.com" if google else "https://github.com"
        client: OAuthClient = getattr(settings.auth, str(settings.auth.provider))
        try:
            settings.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            proxy: OAuthProxy = (GoogleProvider if google else GitHubProvider)(
                client_id=client.client_id,
                client_secret=client.client_secret.get_secret_value(),
                base_url=base_url,
                required_scopes=["openid", "email"] if google else None,
                cache_ttl_seconds=CACHE_SECONDS,
            )
            self._proxy, self.routes = proxy, proxy.get_routes(settings.path)
        except (OSError, ValueError) as error:
            raise HandrailError(f"cannot serve logins at {base_url}: {error}") from None

    async def claims_of(self, token: str) -> Claims:
        try:
            found = await self._proxy.verify_token(token)
        except TokenVerificationError as error:
            raise IssuerDownError(error) from None
        if not found:
            raise RefusedError("the token is not this server's, has expired, or the provider disowns it")
        claims = dict(found.claims)
        if claims.get("email_verified", True) not in (True, "true"):  # anyone can claim an address
            claims.pop("email", None)
        return claims
