"""These limits keep one caller from using up the connections and sessions of all."""

from collections import Counter, defaultdict

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SESSION = "mcp-session-id"
MAX_SESSIONS = 64  # a caller; clients often leave theirs open, so the one longest unused is ended


class CallerLimits:
    def __init__(self, app: ASGIApp, calls: int) -> None:
        self._app = app
        # Each call may have an answer to its question under way, and each session a stream.
        self._most = 2 * calls + MAX_SESSIONS
        self._open: Counter[str] = Counter()
        self._sessions: defaultdict[str, dict[str, None]] = defaultdict(dict)  # by last use

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = scope["user"].access_token.subject if "user" in scope else ""
        if self._open[caller] >= self._most:
            refusal = PlainTextResponse("You have too many requests open.", 429, {"Retry-After": "1"})
            return await refusal(scope, receive, send)

        async def watch(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] < 400:
                await self._note(caller, scope, Headers(raw=message["headers"]).get(SESSION))
            await send(message)

        self._open[caller] += 1
        try:
            await self._app(scope, receive, watch)
        finally:
            self._open -= Counter([caller])

    async def _note(self, caller: str, scope: Scope, session: str | None) -> None:
        if not session:
            return
        sessions = self._sessions[caller]
        sessions.pop(session, None)
        if scope["method"] != "DELETE":
            sessions[session] = None
        if len(sessions) > MAX_SESSIONS:
            del sessions[oldest := next(iter(sessions))]
            headers = [(b"host", Headers(scope=scope)["host"].encode()), (SESSION.encode(), oldest.encode())]
            await self._app({**scope, "method": "DELETE", "headers": headers}, _no_body, _ignore)


async def _no_body() -> Message:
    return {"type": "http.request"}


async def _ignore(message: Message) -> None:
    pass
