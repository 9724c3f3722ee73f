"""Reads a large trace in a second process, so that decoding it does not hold up the engine."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from select import select

from cutline.engine.apply.packed_events import PackedEvents
from cutline.formats.chunks import Chunk
from cutline.formats.reading import Reading
from cutline.formats.text import Progress, Warn, is_regular_file, name_of
from cutline.formats.traces import read_chunks
from cutline.model.errors import CutlineError
from cutline.model.processes import end_worker, fork_worker, usable_cores

SMALLEST_FILE = 2**20  # bytes; a smaller one is read before a second process would pay
MOST_HELD = 2**24  # bytes that have been read and not yet sent

ChunkReader = Callable[[Progress | None, Warn], Iterator[Chunk]]


@contextmanager
def reading_ahead(path: str, reading: Reading) -> Iterator[ChunkReader]:
    """Gives what `read_chunks` would, in the same order. Enter it before any thread starts."""
    worker = None
    if is_regular_file(path) and Path(path).stat().st_size >= SMALLEST_FILE and usable_cores() > 1:
        with suppress(OSError):  # no more processes are allowed
            worker = fork_worker(partial(_send, path, reading))
    if worker is None:
        yield partial(read_chunks, path, reading)
        return
    try:
        yield partial(_receive, name_of(path), worker[1])
    finally:
        end_worker(*worker)


def _send(path: str, reading: Reading, channel: Connection) -> None:
    """Reads on while the engine is slow, as with new vertices, to be ahead when it is fast."""
    waiting: deque[bytes] = deque()
    position: list[int | None] = [0, None]
    held = 0

    def post(message: object) -> None:
        nonlocal held
        waiting.append(pickle.dumps(message))
        held += len(waiting[-1])
        while waiting and (held > MOST_HELD or select([], [channel], [], 0)[1]):
            held -= len(waiting[0])
            channel.send_bytes(waiting.popleft())

    def note(done: int, size: int | None) -> None:
        position[:] = done, size

    try:
        for chunk in read_chunks(path, reading, note, post):
            post((chunk._replace(events=PackedEvents(chunk.events)), *position))
        post(None)
    except Exception as error:
        post(error)
    for message in waiting:
        channel.send_bytes(message)


def _receive(
    name: str, channel: Connection, progress: Progress | None, warn: Warn
) -> Iterator[Chunk]:
    while True:
        try:
            message = channel.recv()
        except (EOFError, OSError):
            raise CutlineError(f"{name}: the process that was reading it was killed") from None
        match message:
            case None:
                return
            case Exception():
                raise message
            case str():
                warn(message)
            case chunk, done, size:
                if progress:
                    progress(done, size)
                yield chunk
