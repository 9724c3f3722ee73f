"""What every trace reader gives: events in chunks, each event with the place that it came from."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from cutline.model.dropped_fields import DroppedFields
from cutline.model.events import Event, Invalid

CHUNK_EVENTS = 1000

Numbered = tuple[int, Event | Invalid]  # an event, after the number of its line


class Chunk(NamedTuple):
    """Consecutive events of a file. Event i came from the line, or other `unit`, `origins[i]`."""

    events: Sequence[Event | Invalid]
    origins: Sequence[int]
    unit: str = "line"
    dropped: DroppedFields | None = None

    def place(self, index: int) -> str:
        return f"{self.unit} {self.origins[index]}"


def in_chunks(numbered: Iterable[Numbered]) -> Iterator[Chunk]:
    stream = iter(numbered)
    while batch := list(islice(stream, CHUNK_EVENTS)):
        origins, events = zip(*batch, strict=True)
        yield Chunk(list(events), origins)
