"""The web server that shows the bus's estimates in a browser."""

import asyncio
import socket
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
from aiohttp import WSMsgType, web

from midsag.core.errors import MidsagError
from midsag.models.card import ModelCard
from midsag.tract.anatomy import Anatomy
from midsag.tract.head_outline import HEAD_OUTLINE_JSON
from midsag.wire.messages import Message, Roster
from midsag_services.security.access import Access
from midsag_services.viewer import metrics
from midsag_services.viewer.access_middleware import add_headers, create_access_middleware, is_owner
from midsag_services.viewer.feed import Feed, encode_greeting

PAGES_DIRECTORY = Path(__file__).with_name("pages")
# Not left to `mimetypes`, which on Windows may call a module text/plain.
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
MAX_WAIT = 0.1  # seconds between batches when no fused estimate comes
IDLE_TIMEOUT_S = 60  # seconds before an idle browser is disconnected; its page reconnects on resume
ROSTER_TIMEOUT_S = 2


def _list_files() -> dict[str, Path]:
    """By URL path. Each page's HTML is at the root, and other files are under their directory."""
    return {
        path.name if path.suffix == ".html" else path.relative_to(PAGES_DIRECTORY).as_posix(): path
        for path in PAGES_DIRECTORY.rglob("*")
        if path.suffix in CONTENT_TYPES
    }


class DisplayedModel(NamedTuple):
    card: ModelCard
    anatomy: Anatomy
    greeting: bytes


class Browser(NamedTuple):
    request: web.Request
    feed: Feed
    ready: asyncio.Event  # there is a new estimate to send


class Viewer:
    """A stage that serves the page from its own thread, while it is open as a context manager."""

    inputs = (
        "estimate@*",
        "coils.measured",
        "face.view",
        "bus.roster",
    )

    def __init__(
        self,
        card: ModelCard,
        anatomy: Anatomy,
        host: str,
        port: int,
        other_names: Sequence[str] = (),
        add_routes: Callable[[web.Application], None] = lambda app: None,
    ) -> None:
        self.host = host
        self.port = port
        self.access = Access.create_for_listener(host, other_names)
        self._app = web.Application(middlewares=[create_access_middleware(self.access)])
        add_routes(self._app)
        self.show_model(card, anatomy)
        self._files = _list_files()
        self._roster: Roster | None = None
        self._roster_time = 0.0
        # Replaced, never changed, because the runner's thread reads it.
        self._browsers: tuple[Browser, ...] = ()

    def __enter__(self) -> Self:
        listener = self._create_listener()
        self.port = listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="viewer", daemon=True)
        self._thread.start()
        self._run_coroutine(self._start_server(listener))
        return self

    def __exit__(self, *exception: object) -> None:
        self._run_coroutine(self._stop_server())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def has_browsers(self) -> bool:
        return bool(self._browsers)

    @property
    def _current_roster(self) -> Roster | None:
        return self._roster if time.monotonic() < self._roster_time + ROSTER_TIMEOUT_S else None

    def show_model(self, card: ModelCard, anatomy: Anatomy) -> None:
        """Change the model. Each browser receives a new greeting instead of its next batch."""
        self._displayed = DisplayedModel(card, anatomy, encode_greeting(card, anatomy))

    def process(self, message: Message) -> list[Message]:
        if isinstance(message, Roster):
            self._roster, self._roster_time = message, time.monotonic()
        for _, feed, ready in self._browsers:
            feed.put_message(message)
            if message.topic == "estimate.fused" and not message.stream and not ready.is_set():
                self._loop.call_soon_threadsafe(ready.set)
        return []

    def _create_listener(self) -> socket.socket:
        processes = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        if not 0 <= self.port <= 65535:
            raise MidsagError(f"There is no port {self.port}. Choose one up to 65535 with --port.")
        try:
            return socket.create_server((self.host, self.port), family=processes)
        except OSError as error:
            cause = (error.strerror or "unknown host").partition(" (")[0].rstrip(".")
            raise MidsagError(
                f"The viewer cannot listen on {self.host}, port {self.port}: {cause}. Choose another port with --port."
            ) from error

    def _run_coroutine(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start_server(self, listener: socket.socket) -> None:
        app = self._app
        app.on_response_prepare.append(add_headers)
        app.router.add_get("/healthz", self._handle_health)
        app.router.add_get("/metrics", self._handle_metrics)
        app.router.add_get("/about", self._handle_about)
        app.router.add_get("/live", self._handle_live)
        app.router.add_get("/common/head-outline.js", self._serve_head_outline)
        app.router.add_get("/{name:.*}", self._serve_file)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await self._runner.setup()
        await web.SockSite(self._runner, listener, ssl_context=self.access.tls).start()

    async def _stop_server(self) -> None:
        # A closing handshake would block on an unresponsive browser.
        for request, _, _ in self._browsers:
            if request.transport:
                request.transport.abort()
        await self._runner.cleanup()

    async def _handle_health(self, request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _handle_about(self, request: web.Request) -> web.Response:
        roster = self._current_roster
        about = {"card": self._displayed.card, "services": roster.services if roster else ()}
        return web.Response(body=msgspec.json.encode(about, enc_hook=float), content_type="application/json")

    async def _handle_metrics(self, request: web.Request) -> web.Response:
        if not (roster := self._current_roster):
            raise web.HTTPServiceUnavailable(text="The viewer does not hear the bus.\n")
        with_text = not (self.access.own_account_only or self.access.token) or await is_owner(request)
        body = metrics.format_metrics(roster.services, with_text).encode()
        return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def _serve_head_outline(self, request: web.Request) -> web.Response:
        """As a script, since older browsers cannot import JSON."""
        return web.Response(text=f"export default {HEAD_OUTLINE_JSON}", content_type=CONTENT_TYPES[".js"])

    async def _serve_file(self, request: web.Request) -> web.Response:
        path = self._files.get(request.match_info["name"] or "index.html")
        if path is None:
            raise web.HTTPNotFound
        return web.Response(body=path.read_bytes(), content_type=CONTENT_TYPES[path.suffix], charset="utf-8")

    async def _handle_live(self, request: web.Request) -> web.WebSocketResponse:
        connection = web.WebSocketResponse(compress=False, max_msg_size=1024, receive_timeout=IDLE_TIMEOUT_S)
        await connection.prepare(request)
        with suppress(ConnectionError, TimeoutError):
            while await self._send_batches(request, connection, self._displayed):
                pass
        return connection

    async def _send_batches(
        self, request: web.Request, connection: web.WebSocketResponse, shown: DisplayedModel
    ) -> bool:
        """Send one batch per request, so that no backlog builds for a slow browser. True if the model changed."""
        feed, ready = Feed(shown.card.channels, shown.anatomy), asyncio.Event()
        if roster := self._current_roster:
            feed.put_message(roster)
        self._browsers += (Browser(request, feed, ready),)
        try:
            await connection.send_frame(shown.greeting, WSMsgType.TEXT)
            async for _ in connection:
                timer = self._loop.call_later(MAX_WAIT, ready.set)
                await ready.wait()
                timer.cancel()
                ready.clear()
                if shown is not self._displayed:
                    return True
                await connection.send_frame(feed.take_batch(), WSMsgType.TEXT)
        finally:
            self._browsers = tuple(other for other in self._browsers if other.feed is not feed)
        return False
