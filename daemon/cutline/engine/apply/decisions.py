"""What each decision does to the state. Live and in recovery, decisions take effect only here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from cutline.engine.apply import part_edits, vertex_edits
from cutline.engine.apply.jobs import Jobs
from cutline.engine.apply.journal import Journal
from cutline.engine.apply.traffic import Traffic
from cutline.engine.state.pending_moves import PendingMoves, StartedMove
from cutline.engine.state.rate_limit import RateLimit
from cutline.engine.state.snapshot import SnapshotReader, SnapshotWriter
from cutline.engine.state.state import State
from cutline.model.decisions import (
    Decision,
    Drained,
    Filled,
    Intent,
    IntentDropped,
    Located,
    Move,
    MoveCancelled,
    Moved,
    Place,
    Proposal,
    Reason,
    Remove,
)


class Counts(Struct):
    rejected: int = 0
    ignored: int = 0
    cancelled: int = 0
    moves: dict[Reason, int] = {}


class DecisionHandlers:
    def __init__(
        self, state: State, traffic: Traffic, pending: PendingMoves, rate_limit: RateLimit
    ) -> None:
        self.state = state
        self.traffic = traffic
        self.billing = traffic.billing
        self.pending = pending
        self.rate_limit = rate_limit
        self.journal = Journal(self.enact)
        self.jobs = Jobs(state, self.journal)
        self.counts = Counts()
        self.by_type: dict[type, Callable[[Any], None]] = {
            Remove: self._remove,
            Located: self._located,
            Moved: self._moved,
            MoveCancelled: self._move_cancelled,
            Intent: self._intent,
            IntentDropped: self._intent_dropped,
            Proposal: lambda _: None,  # its intents have said it all
            Drained: self._drained,
            Filled: self._filled,
        }

    def enact(self, decision: Decision) -> None:
        if type(decision) is Place:  # nearly all are of these two kinds
            self._place(decision)
        elif type(decision) is Move:
            self._move(decision)
        else:
            self.by_type.get(type(decision), self.jobs.enact)(decision)

    def save(self, out: SnapshotWriter) -> None:
        out.header["counts"] = self.counts

    def load(self, saved: SnapshotReader) -> None:
        self.counts = saved.field("counts", Counts)

    def _place(self, place: Place) -> None:
        state = self.state
        if place.part is None:
            state.dirty.waiting.add(state.selectors.of.get(self._slot(place.id)))
        else:
            vertex = self._slot(place.id)
            part = self._receiving(place.part, vertex)
            cause = "reported" if place.reported else "placed"
            state.assign(vertex, part)
            state.note_whereabouts(vertex)
            self.billing.relocate(vertex)
            state.history.arrived(vertex, -1, part, cause, place.at)

    def _move(self, move: Move) -> None:
        state, moves = self.state, self.counts.moves
        vertex = self._slot(move.id)
        moves[move.reason] = moves.get(move.reason, 0) + 1
        if move.pending:
            self.pending.start(vertex, StartedMove(move, state.clock.elapsed))
        else:
            self._shift(vertex, move)
            self.billing.move(vertex)
        self._note_start(move)

    def _intent(self, intent: Intent) -> None:
        state = self.state
        vertex = self._slot(intent.id)
        if state.holds_room:
            state.intended.move(vertex, state.parts.index[intent.target])
            self.journal.rounds = intent.round
            self.pending.intend(vertex, intent)
        else:
            self._shift(vertex, intent)
            self.billing.shadow_move(vertex)
            self._note_start(intent)

    def _shift(self, vertex: int, move: Move | Intent) -> None:
        state, index = self.state, self.state.parts.index
        self.billing.flush()
        target = index[move.target]
        state.intended.move(vertex, target)
        self.billing.relocate(vertex)
        state.history.arrived(vertex, index[move.source], target, move.reason, move.at)
        state.target.note_move(vertex, move.target)

    def _note_start(self, move: Move | Intent) -> None:
        if move.round > self.journal.rounds:
            self.journal.rounds = move.round
        self.state.history.recent.append(move)
        self.rate_limit.spend()

    def _moved(self, moved: Moved) -> None:
        state = self.state
        vertex = self._slot(moved.id)
        part = self._receiving(moved.part, vertex)
        reason = self.pending.in_flight[vertex].move.reason
        state.history.arrived(vertex, state.actual.part_of(vertex), part, reason, moved.at)
        state.target.note_move(vertex, moved.part)
        state.actual.move(vertex, part)
        self.billing.relocate(vertex)
        self.billing.move(vertex)
        if state.forecast is not None and (intent := self.pending.intents.get(vertex)):
            state.forecast.observe_delay(1 - intent.at / max(1, moved.at))
        self.pending.finish(vertex)

    def _move_cancelled(self, cancelled: MoveCancelled) -> None:
        self.counts.cancelled += 1
        self.state.history.recent.append(cancelled)
        vertex = self._slot(cancelled.id)
        self.pending.cancel(vertex, backs_off=cancelled.cause != "superseded")

    def _intent_dropped(self, dropped: IntentDropped) -> None:
        vertex = self._slot(dropped.id)
        self.pending.drop(vertex, backs_off=dropped.cause != "superseded")

    def _located(self, located: Located) -> None:
        state = self.state
        vertex = self._slot(located.id)
        part = self._receiving(located.part, vertex)
        source = state.actual.part_of(vertex)
        if not state.shadows and state.history.undoes_move(vertex, part):
            self.pending.note_return(vertex)
        self.pending.note_leaving(vertex, source)
        if state.intended.part_of(vertex) == source and vertex not in self.pending.intents:
            state.intended.move(vertex, part)
        state.actual.move(vertex, part)
        self.billing.relocate(vertex)
        state.history.arrived(vertex, source, part, "reported", located.at)
        state.vertices.mark_changed(vertex)
        state.dirty.mark()
        self.pending.review(vertex)

    def _remove(self, remove: Remove) -> None:
        vertex = self._slot(remove.id)
        self.billing.flush()
        self.pending.forget(vertex)
        vertex_edits.remove_vertex(self.state, vertex)
        self.traffic.add_tombstone(remove.id)

    def _drained(self, drained: Drained) -> None:
        parts = self.state.parts
        index = parts.index[drained.part]
        if parts[index].retiring:
            part_edits.remove_part(self.state, index)
        else:
            parts[index].state = "drained"
            self.state.part_changed(index)

    def _filled(self, filled: Filled) -> None:
        parts = self.state.parts
        parts[parts.index[filled.part]].filling = False
        self.state.part_changed(parts.index[filled.part])

    def _receiving(self, part: str, vertex: int) -> int:
        """The index of the part that the vertex is about to be on."""
        index: int = self.state.parts.index[part]
        if not self.state.limits.accepts(index) and vertex not in self.state.vertices.bound:
            part_edits.note_arrival(self.state, index)
        return index

    def _slot(self, name: str) -> int:
        vertex = self.state.vertices.slots.find(name)
        if vertex < 0:
            raise KeyError(name)
        return vertex
