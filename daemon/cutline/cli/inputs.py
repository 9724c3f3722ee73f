"""What the commands that read a trace share: progress, rejections and `--from`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from cutline.cli.output import warn
from cutline.cli.read_ahead import reading_ahead
from cutline.engine.replay import Observer
from cutline.formats.chunks import Chunk
from cutline.formats.reading import Reading
from cutline.formats.spellings import ids_in, warn_of_look_alikes
from cutline.formats.text import FilePath, Progress, name_of
from cutline.formats.traces import read_chunks
from cutline.model.dropped_fields import DroppedFields
from cutline.model.errors import InputError, quoted
from cutline.model.events import Event, Invalid
from cutline.model.settings import Settings, build_settings

if TYPE_CHECKING:
    from cutline.engine.machine import Machine

MOST_REJECTIONS_SHOWN = 20
# Gathering ids is slower than the engine, so a replay relies on the engine's own for the rest.
_COMPARED_EVENTS, _COMPARED_IN_REPLAY = 200_000, 5000


@contextmanager
def progress_bar(path: FilePath) -> Iterator[Progress | None]:
    """A callback for `read_chunks` that draws a bar, or None where there is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(name_of(path), total=None)
        yield lambda done, size: bar.update(task, completed=done, total=size)


def read_trace(
    path: FilePath, reading: Reading, progress: Progress | None = None, known: Iterable[str] = ()
) -> Iterator[Chunk]:
    """`read_chunks`, with warnings of dropped fields, of ids that look alike, and of no events."""
    chunks = read_chunks(path, reading, progress, warn)
    return _with_warnings(name_of(path), chunks, known, _COMPARED_EVENTS)


def _with_warnings(
    name: str, chunks: Iterable[Chunk], known: Iterable[str], compared_events: int
) -> Iterator[Chunk]:
    """The ids of the first events are compared at the end, with each other and those `known`."""
    dropped, count = DroppedFields(), 0
    ids: dict[str, None] = {}
    for chunk in chunks:
        for field in dropped.absorb(chunk.dropped):
            warn(f"{name}: the unknown field {quoted(field)} is dropped")
        if count < compared_events:
            ids |= dict.fromkeys(ids_in(chunk.events))
        count += len(chunk.events)
        yield chunk
    if not count:
        warn(f"{name} has no events")
    warn_of_look_alikes(name, chain(ids, known), warn)


class RejectionLog:
    """Prints the first rejections with their places, and counts the rest."""

    def __init__(self, path: FilePath) -> None:
        self.count = 0
        self._name = name_of(path)

    def add(self, place: str, cause: str) -> None:
        self.count += 1
        if self.count <= MOST_REJECTIONS_SHOWN:
            warn(f"{self._name}, {place}: {cause}")

    def close(self) -> None:
        if (hidden := self.count - MOST_REJECTIONS_SHOWN) > 0:
            warn(f"{self._name}: {hidden:,} more were rejected")


class TraceFile(Observer):
    """A file as the batches of a replay. It shows progress and rejections on standard error."""

    def __init__(self, path: str, reading: Reading) -> None:
        self._path, self._reading = path, reading
        self._rejections = RejectionLog(path)
        self.machine: Machine | None = None  # whose vertices are checked for look-alikes

    def batches(self) -> Iterator[Sequence[Event | Invalid]]:
        path = self._path
        with reading_ahead(path, self._reading) as read, progress_bar(path) as progress:
            chunks, known = read(progress, warn), self._vertices()
            for chunk in _with_warnings(name_of(path), chunks, known, _COMPARED_IN_REPLAY):
                self._chunk = chunk
                yield chunk.events
        self._rejections.close()

    def _vertices(self) -> Iterator[str]:
        if self.machine is not None:
            yield from filter(None, self.machine.state.vertices.ids)

    def reject(self, index: int, cause: str) -> None:
        self._rejections.add(self._chunk.place(index), cause)


def starting_point(
    settings: Settings, path: str | None, parts_given: bool
) -> tuple[Settings, dict[str, str]]:
    """The placement of `--from`. Its parts are the ones in use, unless the settings name some."""
    if path is None:
        return settings, {}
    from cutline.formats.placements import read_placement

    placement = read_placement(path)
    if not placement:
        raise InputError(f"{name_of(path)}: no vertex has a part")
    used = sorted(set(placement.values()), key=lambda part: (len(part), part))
    warn_of_look_alikes(name_of(path), used, warn)
    if not parts_given:
        return build_settings(Settings, asdict(settings) | {"parts": used}), placement
    known = set(settings.part_names)
    if stray := next((part for part in used if part not in known), None):
        raise InputError(f"{name_of(path)}: part {quoted(stray)} is not one of --parts")
    return settings, placement
