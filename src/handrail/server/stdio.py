"""This module serves one client on stdin and stdout."""

import asyncio
import contextlib
import os
import select
import signal
import stat
import sys
from collections.abc import Callable

import anyio
from mcp.server.stdio import stdio_server
from pydantic_core import from_json

from handrail.server.app import App

GRACE = 1  # seconds for unanswered requests, once the client has closed its end
CHUNK = 1 << 18


async def serve(app: App) -> None:
    from_file = stat.S_ISREG(os.fstat(0).st_mode)
    stream = StdioStream(os.dup(0), os.dup(1), app.settings.command_timeout if from_file else GRACE)
    _divert_standard_streams()
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stream.hang_up)
    async with stdio_server(stream, stream) as (incoming, outgoing):
        await app.server.run(incoming, outgoing, app.server.create_initialization_options())


def _divert_standard_streams() -> None:
    """From here on, a stray print goes to stderr, and a stray read takes no request."""
    with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
        os.dup2(2 if sys.stderr else nothing.fileno(), 1)


class StdioStream(anyio.AsyncFile[str]):
    """This stream reads requests and writes answers on the event loop.

    The SDK's own files pass through a thread three times a call, and a thread that waits for input cannot be
    told to stop. The descriptors stay blocking, as a terminal shares that mode with other programs.
    """

    def __init__(self, incoming: int, outgoing: int, grace: float) -> None:
        super().__init__(os.fdopen(incoming))
        self._incoming, self._outgoing, self._grace = incoming, outgoing, grace
        self._buffer = bytearray()
        self._unanswered: set[str] = set()
        self._ended = self._hung_up = False
        self._readable, self._writable, self._settled = asyncio.Event(), asyncio.Event(), asyncio.Event()

    def hang_up(self) -> None:
        """Reading ends now, and nothing more waits to be written."""
        self._hung_up = True
        for event in (self._readable, self._writable, self._settled):
            event.set()

    async def readline(self) -> str:
        searched = 0
        while not (end := self._buffer.find(b"\n", searched) + 1) and not (self._ended or self._hung_up):
            searched = len(self._buffer)
            await self._fill()
        if self._hung_up or not self._buffer:
            return await self._finish()
        line = self._buffer[: end or None].decode("utf-8-sig", errors="replace")
        del self._buffer[: end or None]
        self._track(line, arriving=True)
        return line or "\n"

    async def write(self, text: str) -> int:
        data, loop = memoryview(text.encode()), asyncio.get_running_loop()
        try:
            while (data := data[self._write_some(data) :]) and not self._hung_up:
                await self._wait(self._outgoing, self._writable, loop.add_writer, loop.remove_writer)
        except OSError:  # nobody reads any more
            self.hang_up()
        self._track(text, arriving=False)
        return len(text)

    async def flush(self) -> None:
        """Nothing is held back."""

    async def _fill(self) -> None:
        if not select.select([self._incoming], [], [], 0)[0]:  # a file is always ready, and cannot be awaited
            loop = asyncio.get_running_loop()
            await self._wait(self._incoming, self._readable, loop.add_reader, loop.remove_reader)
        if not self._hung_up:
            try:
                chunk = os.read(self._incoming, CHUNK)
            except OSError:  # a reset socket, or a terminal that is gone
                chunk = b""
            self._buffer += chunk
            self._ended = not chunk

    def _write_some(self, data: memoryview) -> int:
        blocking = os.get_blocking(self._outgoing)
        os.set_blocking(self._outgoing, False)
        try:
            return os.write(self._outgoing, data)
        except BlockingIOError:
            return 0
        finally:
            os.set_blocking(self._outgoing, blocking)

    async def _wait(
        self, descriptor: int, ready: asyncio.Event, watch: Callable[..., None], forget: Callable[[int], bool]
    ) -> None:
        watch(descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            forget(descriptor)
            ready.clear()

    def _track(self, line: str, arriving: bool) -> None:
        """A message with a method is a request, and one without is an answer."""
        with contextlib.suppress(ValueError, LookupError, TypeError):
            message = from_json(line)
            if arriving and "method" in message:
                self._unanswered.add(str(message["id"]))
            elif not arriving and "method" not in message:
                self._unanswered.discard(str(message["id"]))
        if self._ended and not self._unanswered:
            self._settled.set()

    async def _finish(self) -> str:
        """The SDK cancels every call when its input ends, so `handrail <requests` would answer none."""
        if self._unanswered:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._settled.wait(), self._grace)
        self.hang_up()
        return ""
