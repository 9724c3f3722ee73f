"""The table of vertices: ids, and what is known about each, by slot. Freed slots are reused."""

from __future__ import annotations

from array import array

from msgspec import msgpack

from cutline.engine.state.snapshot import SnapshotReader, SnapshotWriter
from cutline.graph.columns import floats, grown, ints
from cutline.graph.ids import IdTable
from cutline.graph.sums import Sums


class Vertices:
    def __init__(self) -> None:
        self.slots = IdTable()
        self.ids = self.slots.names
        self.hosts: list[str | None] = []
        self.free: list[int] = []
        self.pins: dict[int, int] = {}
        self.bound: set[int] = set()  # these live and die with their parts
        self.births = 0
        self.born = array("q")  # tells a slot's present vertex from those before it
        self.move_cost = floats(0)
        self.move_cost_sum = Sums(1)
        self.is_changed = ints(0)
        self.changed = ints(0)  # slots whose links or rules changed since the last plan

    def reserve(self, capacity: int) -> None:
        self.born = grown(self.born, capacity, 0)
        self.move_cost = grown(self.move_cost, capacity, 0.0)
        self.is_changed = grown(self.is_changed, capacity, 0)

    def is_full(self) -> bool:
        return not self.free and len(self.ids) == len(self.born)

    def id_of(self, vertex: int) -> str:
        name = self.ids[vertex]
        assert name is not None
        return name

    def add(self, name: str) -> int:
        if self.free:
            vertex = self.free.pop()
        else:
            vertex = len(self.ids)
            self.ids.append(None)
            self.hosts.append(None)
        self.slots.enter(name, vertex)
        self.births += 1
        self.born[vertex] = self.births
        self.set_move_cost(vertex, 1.0)
        return vertex

    def remove(self, vertex: int) -> None:
        self.slots.remove(self.id_of(vertex))
        self.hosts[vertex] = None
        self.pins.pop(vertex, None)
        self.bound.discard(vertex)
        self.set_move_cost(vertex, 0.0)
        self.free.append(vertex)

    def is_pinned(self, vertex: int) -> bool:
        return len(self.pins) > 0 and vertex in self.pins

    def is_bound(self, vertex: int) -> bool:
        return len(self.bound) > 0 and vertex in self.bound

    def existed_at(self, vertex: int, births: int) -> bool:
        """Whether the slot still holds the vertex that it held after so many births."""
        return self.ids[vertex] is not None and self.born[vertex] <= births

    def move_cost_of(self, vertex: int) -> float:
        return self.move_cost[vertex]

    def total_move_cost(self) -> float:
        return self.move_cost_sum.value[0]

    def set_move_cost(self, vertex: int, cost: float) -> None:
        self.move_cost_sum.add(0, -self.move_cost[vertex])
        self.move_cost_sum.add(0, cost)
        self.move_cost[vertex] = cost

    def mark_changed(self, vertex: int) -> None:
        if not self.is_changed[vertex]:
            self.is_changed[vertex] = 1
            self.changed.append(vertex)

    def take_changed(self) -> array[int]:
        changed, self.changed = self.changed, ints(0)
        for vertex in changed:
            self.is_changed[vertex] = 0
        return changed

    def save(self, out: SnapshotWriter) -> None:
        out.header.update(pins=self.pins, free_vertices=self.free, bound=sorted(self.bound))
        out.sections.update(ids=msgpack.encode(self.ids), hosts=msgpack.encode(self.hosts))
        out.column("move_costs", self.move_cost, len(self.ids))

    def load(self, saved: SnapshotReader) -> None:
        """Fills an empty table."""
        self.pins = saved.field("pins", dict[int, int])
        self.bound.update(saved.newer_field("bound", list[int], []))
        self.ids.extend(msgpack.decode(saved.sections["ids"]))
        self.hosts = msgpack.decode(saved.sections["hosts"])
        self.reserve(len(self.ids))
        costs = saved.column("move_costs", "d")
        for vertex in range(len(self.ids)):
            name = self.ids[vertex]
            if name is None:
                self.free.append(vertex)
            else:
                self.slots.enter(name, vertex)
                self.set_move_cost(vertex, costs[vertex])
        self.free = saved.newer_field("free_vertices", list[int], self.free)
