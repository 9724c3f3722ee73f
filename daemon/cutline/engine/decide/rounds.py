"""A round in the making: moves are tried on the intended layout, then undone or decided."""

from __future__ import annotations

from cutline.engine.apply.journal import Journal
from cutline.engine.decide.placement import Affinity
from cutline.engine.state.rate_limit import UNLIMITED, RateLimit
from cutline.engine.state.state import State
from cutline.model.decisions import Intent, Move, Proposal, Reason

SMALLEST_DEFAULT_BUDGET = 32


class Rounds:
    def __init__(self, state: State, journal: Journal, rate_limit: RateLimit) -> None:
        self.state = state
        self.journal = journal
        self.rate_limit = rate_limit
        self.reason: Reason = "cut"
        self.room = 0
        self.cost_room = 0.0
        self.spent = 0.0
        self.affinity = Affinity(state)
        self.gained = 0.0  # the saving that the moves are expected to make, under a penalty
        self.gained_before: list[float] = []
        self.moved: list[int] = []
        self.sources: list[int] = []

    def budget(self) -> int:
        """The most moves that a round can hold."""
        settings = self.state.settings
        tenth = -(-len(self.state.vertices.slots) // 10)
        budget = settings.max_moves or max(SMALLEST_DEFAULT_BUDGET, tenth)
        return min(budget, settings.moves_per_minute or UNLIMITED)

    def begin(self, reason: Reason) -> None:
        self.reason = reason
        self.room = self.budget()
        if not self.state.holds_room:  # otherwise the rate limit is kept as moves are dispatched
            self.room = min(self.room, self.rate_limit.allowance())
        self.cost_room = self.state.most_move_cost
        self.spent = 0.0

    def size(self) -> int:
        return len(self.moved)

    def is_spent(self) -> bool:
        """Whether the rate limit allows no more moves for now, in this round or the next."""
        if self.state.holds_room or self.state.settings.moves_per_minute is None:
            return False
        return self.rate_limit.allowance() <= len(self.moved)

    def has_room(self, moves: int, cost: float) -> bool:
        return len(self.moved) + moves <= self.room and self.spent + cost <= self.cost_room

    def make_room(self, moves: int, cost: float) -> bool:
        """A repair runs on into a further round when this one is full. A cut round does not."""
        if not self.has_room(moves, cost) and self.reason != "cut" and self.moved:
            self.end()
            self.begin(self.reason)
        return self.has_room(moves, cost)

    def take(self, vertex: int, target: int) -> bool:
        """Tries a move, unless the budget or the rate limit forbids it."""
        cost = self.state.vertices.move_cost[vertex]
        if not self.has_room(1, cost):
            is_taken = self.state.holds_room and vertex in self.moved  # it has one intent at a time
            if not self.make_room(1, cost) or is_taken:
                return False
        self.moved.append(vertex)
        self.sources.append(self.state.intended.part[vertex])
        self.spent += cost
        self.gained_before.append(self.gained)
        if self.state.forecast is not None:
            self.affinity.gather(vertex)
            self.gained += self.affinity.to(target) - self.affinity.to(self.affinity.home)
        self.state.intended.move(vertex, target)
        return True

    def undo(self, size: int) -> None:
        """Takes back the moves after the first `size`."""
        while len(self.moved) > size:
            vertex, self.gained = self.moved.pop(), self.gained_before.pop()
            self.spent -= self.state.vertices.move_cost[vertex]
            self.state.intended.move(vertex, self.sources.pop())

    def end(self) -> int:
        """Decides the moves that were taken, and returns how many there are."""
        state, mode = self.state, self.state.settings.moves
        origins: dict[int, int] = {}
        for index in range(len(self.moved)):
            origins.setdefault(self.moved[index], self.sources[index])
        self.moved, self.sources, self.gained_before, self.gained = [], [], [], 0.0
        kind = Move if mode == "auto" else Intent
        number, count, parts = self.journal.rounds + 1, 0, state.parts.table
        for vertex, source in origins.items():
            target = state.intended.part[vertex]
            if target != source:
                name, here, there = state.vertices.id_of(vertex), parts[source], parts[target]
                assert here is not None and there is not None
                self.journal.decide(kind(0, 0, number, name, here.name, there.name, self.reason))
                count += 1
        if count and mode == "manual":
            self.journal.decide(Proposal(0, 0, number, count))
        return count
