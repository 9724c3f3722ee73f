"""A batch of events, with the two commonest kinds in flat columns.

Additions and removals of links are nearly all of a large stream. In columns, the engine reads them
without touching a Python object, and another process can hand them over as a few blocks of bytes.
End 2i of a batch is the `u` of event i, and end 2i + 1 is its `v`.
"""

from __future__ import annotations

from array import array
from typing import Any

from cutline.graph.columns import floats, underlying
from cutline.graph.ids import IdTable
from cutline.model.errors import InputError
from cutline.model.events import Event, Invalid, LinkAdd, LinkRemove
from cutline.model.times import parse_time

# The bits of a kind. An event that is not in the columns has none.
ADDS, REMOVES, WEIGHED, STAMPED = 1, 2, 4, 8
_KEYS = IdTable()  # every table gives an id the same key, in this process and its forks


class EventColumns:
    """The columns that most streams never need stay empty until an event does."""

    def __init__(self, events: list[Any]) -> None:
        self.events = events  # after a transfer, None for each that is in the columns
        self.kinds = array("b", [0]) * len(events)
        self.keys = array("q", [0]) * (2 * len(events))
        self.weights = floats(len(events))
        self.details = floats(0)  # the time, the request bytes and the response bytes
        self.names: list[Any] = []  # by end, where the key is only a hash
        for index in range(len(events)):
            event = events[index]
            if type(event) is LinkAdd or type(event) is LinkRemove:
                self._enter(index, event)

    def __reduce__(self) -> tuple[Any, ...]:
        others = {i: self.events[i] for i in range(len(self.events)) if not self.kinds[i]}
        columns: list[Any] = [self.kinds, self.keys, self.weights, self.details]
        return EventColumns, ([],), (others, self.names, *map(underlying, columns))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        others, self.names, self.kinds, self.keys, self.weights, self.details = state
        self.events = [None] * len(self.kinds)
        for index, event in others.items():
            self.events[index] = event

    def is_link(self, index: int) -> bool:
        return self.kinds[index] != 0

    def adds(self, index: int) -> bool:
        return self.kinds[index] & ADDS != 0

    def has_weight(self, index: int) -> bool:
        return self.kinds[index] & WEIGHED != 0

    def time(self, index: int) -> float | None:
        return self.details[3 * index] if self.kinds[index] & STAMPED else None

    def request_bytes(self, index: int) -> float:
        return self.details[3 * index + 1] if len(self.details) else 0.0

    def response_bytes(self, index: int) -> float:
        return self.details[3 * index + 2] if len(self.details) else 0.0

    def name(self, end: int) -> str:
        key = self.keys[end]
        return _KEYS.name_of(key) if key > 0 else self.names[end]

    def slot(self, end: int, table: IdTable) -> int:
        """Of the vertex, or -1."""
        key = self.keys[end]
        return table.guess(key) if key > 0 else table.find_keyed(self.names[end], key)

    def event(self, index: int) -> Event | Invalid:
        """After a transfer, a link's ids are text and its time is a number."""
        event: Event | Invalid | None = self.events[index]
        if event is not None:
            return event
        u, v, weight = self.name(2 * index), self.name(2 * index + 1), self.weights[index]
        if self.adds(index):
            request, response = self.request_bytes(index), self.response_bytes(index)
            return LinkAdd(u, v, weight, request, response, ts=self.time(index))
        return LinkRemove(u, v, weight if self.has_weight(index) else None, ts=self.time(index))

    def reject(self, index: int, cause: str) -> None:
        self.events[index] = Invalid(cause)
        self.kinds[index] = 0

    def _enter(self, index: int, event: Any) -> None:
        kind, ts, weight = REMOVES, event.ts, event.weight
        if ts is not None:
            try:
                self._set_detail(3 * index, parse_time(ts) if type(ts) is str else ts)
            except InputError:
                return  # the machine rejects it in its turn
        if type(event) is LinkAdd:
            kind, request, response = ADDS, event.request_bytes, event.response_bytes
            if request or response:
                self._set_detail(3 * index + 1, request)
                self._set_detail(3 * index + 2, response)
        if weight is not None:
            self.weights[index] = weight
        self.kinds[index] = kind | WEIGHED * (weight is not None) | STAMPED * (ts is not None)
        self._set_end(2 * index, event.u)
        self._set_end(2 * index + 1, event.v)

    def _set_detail(self, place: int, value: float) -> None:
        if not len(self.details):
            self.details = floats(3 * len(self.events))
        self.details[place] = value

    def _set_end(self, end: int, name: str | int) -> None:
        text = name if isinstance(name, str) else str(name)
        self.keys[end] = _KEYS.key_of(text)
        if self.keys[end] < 0:
            if not self.names:
                self.names = [None] * (2 * len(self.events))
            self.names[end] = text
