"""What the engine does of its own accord when the state has changed or a timer is due."""

from __future__ import annotations

from math import inf

from cutline.engine.apply.journal import Journal
from cutline.engine.decide.dispatch import Dispatcher
from cutline.engine.decide.placement import Placer
from cutline.engine.decide.repairs import Repairs
from cutline.engine.decide.replanning import Replanner
from cutline.engine.state.pending_moves import PendingMoves
from cutline.engine.state.rate_limit import RateLimit
from cutline.engine.state.state import State
from cutline.model.decisions import Drained, Remove


class Reconciler:
    def __init__(
        self,
        state: State,
        journal: Journal,
        placer: Placer,
        repairs: Repairs,
        pending: PendingMoves,
        dispatcher: Dispatcher,
        rate_limit: RateLimit,
    ) -> None:
        self.state = state
        self.journal = journal
        self.placer = placer
        self.repairs = repairs
        self.pending = pending
        self.dispatcher = dispatcher
        self.rate_limit = rate_limit
        self.replanner = Replanner(state, dispatcher.rules, journal, pending)

    def run(self, is_quiet: bool, is_brief: bool) -> float:
        """Returns the elapsed time at which it must run again, if nothing changes sooner.

        When quiet, repairs that have failed are tried again; if brief, only so many at a time.
        """
        state = self.state
        self.placer.place_waiting()
        self.dispatcher.time_out()
        next_expiry = self._expire_vertices()
        self.pending.release_backoffs()
        if not state.paused:
            # A run of reports is one cause: half an imported placement always looks unbalanced.
            if state.settings.repartition and not state.dirty.reporting:
                self._repair(is_quiet, is_brief)
            self.dispatcher.dispatch()
        self._announce_drained()
        state.dirty.repairs = state.dirty.reporting or (is_quiet and self.repairs.is_unfinished)
        return min(
            next_expiry,
            self.dispatcher.next_timeout(),
            self.pending.next_release(),
            self.rate_limit.next_release(),
        )

    def _repair(self, is_quiet: bool, is_brief: bool) -> None:
        repairs = self.repairs
        if not self.pending.intents:
            repairs.filled.clear()
        repairs.refills = self.replanner.run() or repairs.refills
        repairs.run(is_quiet, is_brief)
        self.placer.wakes_repairs = repairs.is_blocked

    def _expire_vertices(self) -> float:
        """Returns when the next is due. One that is moving goes when its move has ended."""
        state, ttl, recency = self.state, self.state.settings.vertex_ttl, self.state.vertex_recency
        if ttl is None:
            return inf
        vertex = recency.oldest
        while vertex >= 0 and recency.seen[vertex] + ttl <= state.clock.elapsed:
            newer = recency.newer[vertex]
            if vertex not in self.pending.intents:
                self.journal.decide(Remove(0, 0, state.vertices.id_of(vertex)))
            vertex = newer
        return (recency.seen[vertex] if vertex >= 0 else state.clock.elapsed) + ttl

    def _announce_drained(self) -> None:
        state = self.state
        for part in state.limits.draining:
            name = state.parts[part].name
            # In shadow, nothing has really left the part, and its own assignment must be clear too.
            occupied = state.actual.unbound_on(part) or state.intended.unbound_on(part)
            if not occupied and not self.pending.per_part[name]:
                for vertex in (
                    sorted(state.actual.members(part)) if state.parts[part].retiring else ()
                ):
                    self.journal.decide(Remove(0, 0, state.vertices.id_of(vertex)))  # it is bound
                self.journal.decide(Drained(0, 0, name))
