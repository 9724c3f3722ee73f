"""Events that were put in columns before they reached the machine, as by another process."""

from collections.abc import Iterator, Sequence
from typing import overload

from cutline.engine.apply.event_columns import EventColumns
from cutline.model.events import Event, Invalid


class PackedEvents(Sequence[Event | Invalid]):
    """Reads like the list. One machine may apply it, and marks in it what it rejects."""

    def __init__(self, events: Sequence[Event | Invalid]) -> None:
        self.columns = EventColumns(list(events))

    def __len__(self) -> int:
        return len(self.columns.events)

    def __iter__(self) -> Iterator[Event | Invalid]:
        return map(self.columns.event, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Event | Invalid: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Event | Invalid]: ...
    def __getitem__(self, index: int | slice) -> Event | Invalid | Sequence[Event | Invalid]:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return self.columns.event(chosen)
        return self if chosen == range(len(self)) else list(map(self.columns.event, chosen))
