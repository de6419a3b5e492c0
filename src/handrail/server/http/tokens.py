"""A verifier finds who a bearer token stands for, by its signature or by asking its issuer."""

import asyncio
import logging
import math
import time
from abc import ABC, abstractmethod
from typing import Any
from urllib.parse import quote

import httpx2
import jwt
from mcp.server.auth.provider import AccessToken
from pydantic import AnyHttpUrl

from handrail import settings
from handrail.server.http.listener import checked_url

Claims = dict[str, Any]

CLOCK_SKEW = 30  # seconds, as are the next four
FETCH_TIMEOUT = 10
KEYS_FRESH = 300
KEYS_USABLE = 3600  # while the issuer is down, which may be the outage in hand
REFETCH_GAP = 5  # tokens that name unknown keys must not flood the issuer
KEY_TYPES = {
    **{f"{family}{bits}": "RSA" for family in ("RS", "PS") for bits in (256, 384, 512)},
    **{f"ES{bits}": "EC" for bits in (256, 384, 512)},
    "EdDSA": "OKP",
}

log = logging.getLogger(__name__)


class IssuerDownError(Exception):
    """The token may be good, so the client should keep it and try again."""


class RefusedError(Exception):
    pass


class Verifier(ABC):
    issuer: str

    @abstractmethod
    async def claims_of(self, token: str) -> Claims:
        """This returns the token's claims, and raises unless it is valid now for this server."""

    async def verify_token(self, token: str) -> AccessToken | None:
        """The subject of the answer is the caller's name, which also owns their sessions."""
        try:
            claims = await self.claims_of(token)
            name = f"{_subject(claims)}@{self.issuer}"
        except RefusedError as error:
            log.warning("refused a caller: %s", str(error)[:500])
            return None
        return AccessToken(token=token, client_id="", scopes=[], subject=name, claims=claims)


def _subject(claims: Claims) -> str:
    for name, prefix in (("sub", ""), ("username", "username:")):
        if isinstance(value := claims.get(name), str) and value:
            return prefix + quote(value, safe="@|", errors="surrogatepass")
    raise RefusedError("the token names no subject")


def _check_audience(claims: Claims, audience: str | None, own_urls: list[str]) -> None:
    """A token must name the configured audience or, if there is none, this server's URL (RFC 8707)."""
    named = claims.get("aud")
    names = named if isinstance(named, list) else [named]
    is_ours = audience in names if audience else {*map(_canonical, names)} & {*map(_canonical, own_urls)}
    if not is_ours:
        found = f"the token's audience is {named!r}" if named else "the token names no audience"
        raise RefusedError(f"{found}, and this server's is {audience or own_urls[0]!r}")


def _canonical(url: object) -> str:
    """The case of a URL's scheme and host, a default port and a final slash make no difference."""
    try:
        return str(AnyHttpUrl(str(url))).removesuffix("/")
    except ValueError:
        return str(url)


async def _fetch(client: httpx2.AsyncClient, seconds: float, method: str, url: str, **more: Any) -> Claims:
    try:
        async with asyncio.timeout(seconds):
            answer = (await client.request(method, url, timeout=None, **more)).raise_for_status().json()
    except (httpx2.HTTPError, TimeoutError, ValueError) as error:
        raise IssuerDownError(f"{url}: {str(error) or type(error).__name__}") from None
    if not isinstance(answer, dict):
        raise IssuerDownError(f"{url}: the answer is not a JSON object")
    return answer


class SignedTokens(Verifier):
    def __init__(self, config: settings.Jwt, own_urls: list[str]) -> None:
        self.issuer = checked_url("auth.jwt.issuer", config.issuer)
        self._url = checked_url("auth.jwt.jwks-uri", config.jwks_uri)
        self._audience, self._own_urls = config.audience, own_urls
        self._client, self._fetching = httpx2.AsyncClient(), asyncio.Lock()
        self._keys: list[Claims] = []
        self._fetched = self._tried = -math.inf

    async def claims_of(self, token: str) -> Claims:
        try:
            header = jwt.get_unverified_header(token)
            if (algorithm := str(header.get("alg"))) not in KEY_TYPES:
                raise RefusedError(f"the token's algorithm is {algorithm!r}, which uses no public key")
            claims = self._decode(token, algorithm, await self._keys_for(header.get("kid"), algorithm))
        except (jwt.PyJWTError, ValueError, TypeError) as error:
            raise RefusedError(error) from None
        _check_audience(claims, self._audience, self._own_urls)
        return claims

    def _decode(self, token: str, algorithm: str, keys: list[Claims]) -> Claims:
        for key in keys:
            try:
                return jwt.decode(
                    token,
                    jwt.PyJWK(key, algorithm).key,
                    [algorithm],
                    {"require": ["exp", "iss", "sub"], "verify_aud": False},
                    issuer=[self.issuer],
                    leeway=CLOCK_SKEW,
                )
            except jwt.InvalidSignatureError:
                continue
        raise RefusedError("none of the issuer's keys signed the token")

    async def _keys_for(self, name: str | None, algorithm: str) -> list[Claims]:
        def fitting() -> list[Claims]:
            return [
                key
                for key in self._keys
                if name in (None, key.get("kid"))
                and (key.get("kty"), key.get("use", "sig")) == (KEY_TYPES[algorithm], "sig")
                and key.get("alg", algorithm) == algorithm
            ]

        age = time.monotonic() - self._fetched
        if not fitting() or age > KEYS_USABLE or (age > KEYS_FRESH and not self._fetching.locked()):
            await self._refresh()
        if time.monotonic() - self._fetched > KEYS_USABLE:
            raise IssuerDownError(f"no keys from {self._url}")
        return fitting()

    async def _refresh(self) -> None:
        async with self._fetching:
            if time.monotonic() - self._tried < REFETCH_GAP:
                return
            try:
                keys = (await _fetch(self._client, FETCH_TIMEOUT, "GET", self._url)).get("keys")
                if not isinstance(keys, list):
                    raise IssuerDownError(f"{self._url} is not a JWK set")
                self._keys, self._fetched = [key for key in keys if isinstance(key, dict)], time.monotonic()
            except IssuerDownError as error:
                log.warning("could not fetch the issuer's keys: %s", error)
            self._tried = time.monotonic()


class IntrospectedTokens(Verifier):
    """The issuer is asked about each request's token (RFC 7662), so a revoked token stops at once."""

    def __init__(self, config: settings.Introspection, own_urls: list[str]) -> None:
        self.issuer = checked_url("auth.introspection.issuer", config.issuer)
        self._url = checked_url("auth.introspection.introspection-url", config.introspection_url)
        self._seconds, self._audience, self._own_urls = config.timeout_seconds, config.audience, own_urls
        self._client = httpx2.AsyncClient(auth=(config.client_id, config.client_secret.get_secret_value()))

    async def claims_of(self, token: str) -> Claims:
        form = {"token": token, "token_type_hint": "access_token"}
        claims, now = await _fetch(self._client, self._seconds, "POST", self._url, data=form), time.time()
        if claims.get("active") is not True:
            raise RefusedError("the issuer says that the token is not active")
        if any("refresh" in str(claims.get(name)).lower() for name in ("token_type", "token_use", "typ")):
            raise RefusedError("it is a refresh token")
        if str(claims.get("iss", self.issuer)).rstrip("/") != self.issuer.rstrip("/"):
            raise RefusedError(f"the token's issuer is {claims['iss']!r}")
        start, end = claims.get("nbf", now), claims.get("exp", now)
        numbers = isinstance(start, int | float) and isinstance(end, int | float)
        if not (numbers and start - CLOCK_SKEW <= now <= end + CLOCK_SKEW):
            raise RefusedError("the token has expired, or is not valid yet")
        _check_audience(claims, self._audience, self._own_urls)
        return claims
