"""Decides which intended moves start, and which are given up, under `--moves ack` and `manual`.

A move starts only if the rules hold however it and the others in flight end. One that cannot start
is parked at what is in its way, and looked at again when a move ends there.

A move takes room at both ends, so two full parts cannot simply trade, nor can two replicas. When
nothing can start and nothing is in flight, one vertex makes a detour through a third part. If there
is none, the intents are dropped: no rule is broken, and nothing waits for ever.
"""

from __future__ import annotations

from collections import OrderedDict, deque
from math import inf

from cutline.engine.apply.journal import Journal
from cutline.engine.state.groups import Spread
from cutline.engine.state.pending_moves import PendingMoves, Site
from cutline.engine.state.rate_limit import RateLimit
from cutline.engine.state.rules import Rules
from cutline.engine.state.state import State
from cutline.model.decisions import IntentDropped, Move, MoveCancelled

LOOK_AHEAD = 16  # a vertex that still cannot start does not hold up this many behind it
MOST_STOPOVERS_TRIED = 100_000


class Dispatcher:
    def __init__(
        self,
        state: State,
        rules: Rules,
        journal: Journal,
        pending: PendingMoves,
        rate_limit: RateLimit,
    ) -> None:
        self.state = state
        self.journal = journal
        self.pending = pending
        self.rate_limit = rate_limit
        self.rules = rules
        self.parked: dict[Site, deque[int]] = {}
        self.edits_seen = -1
        self.stalled_at = (0, 0, 0)  # how things stood when nothing could start

    def next_timeout(self) -> float:
        oldest = next(iter(self.pending.in_flight.values()), None)
        return oldest.started + self.state.settings.move_timeout if oldest else inf

    def time_out(self) -> None:
        while self.next_timeout() <= self.state.clock.elapsed:
            move = next(iter(self.pending.in_flight.values())).move
            self.journal.decide(MoveCancelled(0, 0, move.seq, move.id, "timeout"))

    def dispatch(self) -> None:
        pending, dirty = self.pending, self.state.dirty
        if not pending.queues:
            self.parked.clear()
            return
        if self.edits_seen != dirty.part_changes + dirty.group_changes:
            self.edits_seen = dirty.part_changes + dirty.group_changes
            self._unpark_all()
        self._start_what_can()
        progress = dirty.loosenings, self.state.actual.changes, len(pending.queue_of)
        if self._is_stalled() and (self.stalled_at != progress or not pending.proposals):
            self.stalled_at = progress
            self._unpark_all()
            self._start_what_can()
            if self._is_stalled() and not self._force() and not pending.proposals:
                self._break_deadlock()

    def _is_stalled(self) -> bool:
        return bool(self.pending.queues) and not self.pending.in_flight and self._has_slot()

    def _has_slot(self) -> bool:
        below_cap = len(self.pending.in_flight) < self.state.settings.max_in_flight
        return below_cap and self.rate_limit.allowance() > 0

    def _unpark_all(self) -> None:
        self.parked.clear()
        self.pending.ready = OrderedDict.fromkeys(self.pending.queue_of)

    def _start_what_can(self) -> None:
        pending = self.pending
        while pending.freed and self._has_slot():
            site = next(iter(pending.freed))
            self._wake(site)
            if self._has_slot():
                pending.freed.pop(site, None)
        while pending.ready and self._has_slot():
            self._start_or_park(pending.ready.popitem(last=False)[0])

    def _wake(self, site: Site) -> None:
        waiting = self.parked.get(site, deque())
        patience = min(LOOK_AHEAD, len(waiting))
        while waiting and patience and self._has_slot() and not self._is_busy(site):
            patience -= self._start_or_park(waiting.popleft()) == site

    def _is_busy(self, site: Site) -> bool:
        if isinstance(site, int):
            part, most = self.state.parts.table[site], self.state.settings.max_in_flight_per_part
            return part is not None and self.pending.per_part[part.name] >= most
        return 0 <= site.max_moving <= len(site.moving)

    def _start_or_park(self, vertex: int) -> Site | None:
        """Returns where it is parked, if it is."""
        if vertex not in self.pending.queue_of:
            return None
        intent = self.pending.intents[vertex]
        if not self.rules.still_allows(vertex):
            self.journal.decide(IntentDropped(0, 0, intent.id, "superseded"))
            return None
        site = self._obstacle(vertex)
        if site is None:
            self._start(vertex, self.pending.queue_of[vertex][1], intent.round)
        else:
            self.parked.setdefault(site, deque()).append(vertex)
        return site

    def _obstacle(self, vertex: int) -> Site | None:
        rules, ends = self.rules, self.pending.queue_of[vertex]
        for part in ends:
            if self._is_busy(part):
                return part
        if rules.group_is_busy(vertex):
            return self.state.groups.of[vertex]
        rules.focus_on_start(vertex)
        if rules.may_start(ends[1]):
            return None
        return self.state.groups.of[vertex] if rules.breached_spreads(ends[1]) else ends[1]

    def _force(self) -> bool:
        """Starts a move that outranks what is in its way, unless a detour would clear that."""
        pending, rules = self.pending, self.rules
        for vertex, (_, target) in pending.queue_of.items():
            rules.focus_on_start(vertex)
            if not rules.group_is_busy(vertex) and rules.may_force(target):
                if not self._make_detour():
                    self._start(vertex, target, pending.intents[vertex].round)
                return True
        return False

    def _break_deadlock(self) -> None:
        if not self._make_detour():
            for vertex in list(self.pending.queue_of):
                name = self.pending.intents[vertex].id
                self.journal.decide(IntentDropped(0, 0, name, "blocked"))

    def _make_detour(self) -> bool:
        state, pending, rules = self.state, self.pending, self.rules
        wanted: set[int] = set()  # parts that a move waits to enter
        breached: set[Spread] = set()  # and the rules that one waits for
        for vertex, (_, target) in pending.queue_of.items():
            rules.focus_on_start(vertex)
            breached.update(rules.breached_spreads(target))
            if not rules.has_room_now(target) or not rules.breached_spreads(target):
                wanted.add(target)
        tried = 0
        for vertex, (source, _) in pending.queue_of.items():
            group = state.groups.of.get(vertex)
            spreads = [spread for spread in group.ruled if spread in breached] if group else []
            first_leg = state.parts[source].name == pending.intents[vertex].source
            if first_leg and (spreads or source in wanted) and not rules.group_is_busy(vertex):
                if (stop := self._stopover(vertex, source, spreads)) is not None:
                    # A round of its own, since the detour is one move more than was budgeted.
                    self._start(vertex, stop, self.journal.rounds + 1)
                    return True
                tried += state.limits.size
                if tried > MOST_STOPOVERS_TRIED:
                    break
        return False

    def _stopover(self, vertex: int, source: int, spreads: list[Spread]) -> int | None:
        """A part to wait on, where the vertex is out of the way by each of the spreads too."""
        self.rules.focus_on_start(vertex)
        values = [spread.label.value_of for spread in spreads]
        for part in range(self.state.limits.size):
            is_clear = part != source and self.rules.may_start(part)
            if is_clear and all(value[part] != value[source] for value in values):
                return part
        return None

    def _start(self, vertex: int, target: int, number: int) -> None:
        parts, intent = self.state.parts, self.pending.intents[vertex]
        ends = parts[self.state.actual.part_of(vertex)].name, parts[target].name
        self.journal.decide(Move(0, 0, number, intent.id, *ends, intent.reason, pending=True))
