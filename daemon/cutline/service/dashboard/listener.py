"""The read-only listener of `serve --http`: the metrics, the probes and the live page.

It has no login, so it answers only to a Host that a foreign web page cannot point at it: an IP
address, localhost, this machine's name, or the name that it was told to listen on.
"""

import asyncio
import ipaddress
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from urllib.parse import urlsplit

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from cutline.engine import queries
from cutline.model.errors import InputError, quoted
from cutline.model.listening import start_site
from cutline.protocol.commits import Commit
from cutline.protocol.queries import Document, QueryError
from cutline.service.dashboard.history import SPANS, History, Sample
from cutline.service.dashboard.history_file import HistoryFile
from cutline.service.dashboard.page import render_page
from cutline.service.dashboard.view import build_view, describe_vertex
from cutline.service.http import json_response, running
from cutline.service.metrics import Metrics
from cutline.service.replica import Replica

log = structlog.get_logger()

_SAMPLE_SECONDS = 0.5
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",  # the page holds the rest of its policy
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def parse_address(address: str, name: str = "setting 'http'") -> tuple[str, int]:
    """HOST:PORT, with an IPv6 address in brackets. A port alone is on the loopback address."""
    text = f":{address}" if address.isdecimal() else address.removeprefix("http://")
    with suppress(ValueError):
        url = urlsplit(f"//{text}")
        host = url.hostname or "127.0.0.1"
        if url.port is not None and url.netloc == text.removesuffix("/") and "@" not in text:
            return host.encode("idna").decode(), url.port
    raise InputError(f"{name} must be HOST:PORT, as 127.0.0.1:9464, not {quoted(address)}")


@asynccontextmanager
async def listen(
    address: str,
    replica: Replica,
    status: Callable[[], Document],
    metrics: Metrics,
    query: Handler,
    file: HistoryFile,
) -> AsyncIterator[None]:
    """Serves until the block ends. `query` is the socket's handler of read-only queries."""
    host, port = parse_address(address)
    dashboard = _Dashboard(replica, status, host, file)
    app = web.Application(middlewares=[dashboard.check_host])
    app.on_response_prepare.append(_add_headers)
    routes = {"/metrics": metrics.respond, "/healthz": query, "/readyz": query}
    routes |= {"/": dashboard.page, "/view": dashboard.view, "/vertex": dashboard.vertex}
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    async with running(app) as runner, AsyncExitStack() as stack:
        _announce(*await start_site(runner, host, port))
        stack.callback(dashboard.save)
        stack.callback(asyncio.create_task(dashboard.keep_history()).cancel)
        yield


class _Dashboard:
    def __init__(
        self, replica: Replica, status: Callable[[], Document], host: str, file: HistoryFile
    ) -> None:
        self._replica, self._status, self._file = replica, status, file
        self._names = {"localhost", host, socket.gethostname().lower()}
        self._page = render_page()
        self._view: Document | None = None  # shared by all viewers until the next sample
        self._role = replica.role
        self._history = file.load() or History(replica.head.epoch)
        self._history.mark_restart(time.time())
        self._sample()
        self._observe(Commit())  # for drains that are under way
        replica.observers.append(self._observe)
        replica.on_role.append(self._mark_role)

    async def keep_history(self) -> None:
        while True:
            await self._replica.committed()
            started = time.process_time()
            self._sample()
            self._file.save_if_due(self._history, self._replica.head.log_end)
            # With thousands of parts a status is slow, and sampling must not crowd out events.
            await asyncio.sleep(max(_SAMPLE_SECONDS, 50 * (time.process_time() - started)))

    def save(self) -> None:
        self._file.save(self._history)

    def _sample(self) -> None:
        if self._history.epoch != self._replica.head.epoch:
            self._history = History(self._replica.head.epoch)
        self._history.add(Sample.of(queries.status(self._replica.machine), time.time()))
        self._view = None

    def _observe(self, commit: Commit) -> None:
        self._history.notes.observe(self._replica.machine, commit.steps, time.time())

    def _mark_role(self) -> None:
        if self._role != self._replica.role:
            self._role = self._replica.role
            kind = "took over" if self._role == "leader" else "stepped down"
            self._history.mark(kind, time.time())

    @web.middleware
    async def check_host(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.headers.get("Host", "")
        if not self._is_ours(given):
            hint = "use its IP address, or give that name in --http"
            raise QueryError(421, f"this listener is not {quoted(given)}; {hint}")
        return await handler(request)

    async def page(self, _: web.Request) -> web.Response:
        return web.Response(body=self._page, content_type="text/html", charset="utf-8")

    async def view(self, request: web.Request) -> web.Response:
        span = request.query.get("span", "5m")
        if span not in SPANS:
            raise InputError(f"'span' must be one of {', '.join(SPANS)}")
        await self._replica.committed()
        notes, (samples, marks) = self._history.notes, self._history.within(span)
        self._view = self._view or build_view(self._replica.machine, self._status(), notes)
        return json_response(self._view | {"samples": samples, "marks": marks})

    async def vertex(self, request: web.Request) -> web.Response:
        """The id is a parameter, since a browser would resolve an id of ".." in a path."""
        await self._replica.committed()
        return json_response(describe_vertex(self._replica.machine, request.query.get("id", "")))

    def _is_ours(self, header: str) -> bool:
        try:
            name = urlsplit(f"//{header}").hostname or ""
            if name.removesuffix(".") not in self._names:
                ipaddress.ip_address(name)
        except ValueError:
            return False
        return True


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _announce(host: str, port: int) -> None:
    url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    log.info("serving the page and the metrics", url=url)
    if not ipaddress.ip_address(host).is_loopback:
        log.warning("whoever can reach the page can read ids and loads, with no login", url=url)
