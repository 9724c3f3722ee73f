"""Serves an HTTP application on a TCP port."""

import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from cutline.model.errors import CutlineError, quoted


@asynccontextmanager
async def listening(
    app: web.Application,
    host: str,
    port: int,
    tls: ssl.SSLContext | None = None,
    shutdown_timeout: float = 0.25,
    **options: Any,
) -> AsyncIterator[int]:
    """Serves until the block ends, and gives the port. `options` are those of an `AppRunner`."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=shutdown_timeout, **options)
    await runner.setup()
    try:
        yield (await start_site(runner, host, port, tls))[1]
    finally:
        await runner.cleanup()


async def start_site(
    runner: web.AppRunner, host: str, port: int, tls: ssl.SSLContext | None = None
) -> tuple[str, int]:
    """Gives the address that it is bound to."""
    try:
        await web.TCPSite(runner, host, port, ssl_context=tls).start()
    except OSError as error:
        # asyncio's own text repeats the address. A negative number is the resolver's.
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise CutlineError(f"cannot listen on {quoted(f'{host}:{port}')}: {cause}") from None
    return runner.addresses[0][0], runner.addresses[0][1]
