"""Where each vertex has been: for explanations, and to stop vertices from bouncing."""

from __future__ import annotations

from array import array
from collections import deque

from cutline.engine.state.snapshot import SnapshotReader, SnapshotWriter
from cutline.graph.columns import grown, ints
from cutline.model.decisions import Intent, Move, MoveCancelled

# Why a vertex is where it is. Snapshots store the positions, so only append to this.
CAUSES = ("placed", "reported", "cut", "balance", "conflict", "drain", "pin", "manual")
CAUSE_NUMBERS = {cause: number for number, cause in enumerate(CAUSES)}
RECENT_MOVES = 10_000
BOUNCE_MEMORY = 20_000  # events after which a vertex's moves are forgiven
MOST_BOUNCES = 2**20
COLUMNS = {"cause": "i", "since": "q", "came_from": "i", "bounces": "i"}

Recent = list[Move | Intent | MoveCancelled]


class History:
    def __init__(self) -> None:
        self.cause = ints(0)
        self.since = array("q")  # the event count when the vertex came to its part
        self.came_from = ints(0)
        self.bounces = ints(0)
        self.recent: deque[Move | Intent | MoveCancelled] = deque(maxlen=RECENT_MOVES)

    def reserve_vertices(self, capacity: int) -> None:
        self.cause = grown(self.cause, capacity, 0)
        self.since = grown(self.since, capacity, 0)
        self.came_from = grown(self.came_from, capacity, -1)
        self.bounces = grown(self.bounces, capacity, 0)

    def arrived(self, vertex: int, source: int, target: int, cause: str, at: int) -> None:
        if source < 0 or not self.moved_lately(vertex, at):
            self.bounces[vertex] = 0
        if cause == "cut":
            if target == self.came_from[vertex]:
                self.bounces[vertex] *= 2
            self.bounces[vertex] = min(self.bounces[vertex] + 1, MOST_BOUNCES)
        self.cause[vertex] = CAUSE_NUMBERS[cause]
        self.since[vertex] = at
        self.came_from[vertex] = source

    def undoes_move(self, vertex: int, part: int) -> bool:
        """Whether the engine moved the vertex from that part to where it is."""
        was_moved = CAUSES[self.cause[vertex]] not in ("placed", "reported")
        return was_moved and self.came_from[vertex] == part

    def price_factor(self, vertex: int, at: int) -> float:
        """A factor on the price of a move. Each recent move adds 1, and a return doubles it."""
        return 1 + self.bounces[vertex] if self.moved_lately(vertex, at) else 1

    def moved_lately(self, vertex: int, at: int) -> bool:
        # A young graph changes fast, so its moves are forgiven sooner.
        return at - self.since[vertex] <= min(BOUNCE_MEMORY, at // 4)

    def save(self, out: SnapshotWriter, vertices: int) -> None:
        out.header["recent_moves"] = list(self.recent)
        for name in COLUMNS:
            out.column(name, getattr(self, name), vertices)

    def load(self, saved: SnapshotReader) -> None:
        self.recent.extend(saved.field("recent_moves", Recent))
        for name, typecode in COLUMNS.items():
            setattr(self, name, saved.column(name, typecode))
