"""Long reads of the engine, done in a forked child so that the daemon goes on answering.

The child sees the state as it was at the fork, at no cost but the pages that the daemon then
changes. It keeps no descriptor but its own channel and any that it is told to `keep`, so it holds
no lock and no port, and it never touches the store or the event loop.
"""

import asyncio
import os
import signal
import traceback
from collections.abc import AsyncGenerator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from cutline.model.errors import CutlineError, InputError
from cutline.model.processes import fork

Producer = Callable[[], Iterable[bytes]]


class ChildError(CutlineError):
    """A child process could not start, or ended before its work did."""


async def in_child(produce: Producer, keep: int | None = None) -> AsyncGenerator[bytes, None]:
    """Yields what `produce` yields, and passes on its InputError.

    The fork happens at the first step, before any wait.
    """
    try:
        pid, channel = fork(partial(_serve, produce, [] if keep is None else [keep]))
    except OSError as error:
        raise ChildError(f"cannot start a child process: {error}") from None
    loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1)
    try:
        while (piece := await loop.run_in_executor(thread, _receive, channel)) is not None:
            yield piece
    finally:
        os.kill(pid, signal.SIGKILL)
        # After the last read, which must not find its descriptor given to another file.
        thread.submit(channel.close)
        thread.submit(os.waitpid, pid, 0)
        thread.shutdown(wait=False)


def _serve(produce: Producer, kept: list[int], channel: Connection) -> None:
    try:
        signal.set_wakeup_fd(-1)
        _close_all_but([channel.fileno(), *kept])
        try:
            for piece in produce():
                channel.send(piece)
            channel.send(None)
        except InputError as error:
            channel.send(error)
    except Exception as error:
        if not isinstance(error, ConnectionError):
            os.write(2, traceback.format_exc().encode())


def _close_all_but(kept: list[int]) -> None:
    start = 3
    for descriptor in sorted(kept):
        os.closerange(start, descriptor)
        start = descriptor + 1
    # Not up to the limit on open files, which may be 2**63 - 1.
    highest = max(int(path.name) for path in Path("/dev/fd").iterdir())
    os.closerange(start, highest + 1)


def _receive(channel: Connection) -> bytes | None:
    try:
        piece: bytes | InputError | None = channel.recv()
    except (EOFError, OSError):
        raise ChildError("a child process ended before its work did") from None
    if isinstance(piece, InputError):
        raise piece
    return piece
