"""The state machine: inputs in, steps out. It does no I/O and reads no clock.

Each event is admitted or rejected, then *observed* (`Traffic`, `EventHandlers`), and then the
machine *reacts*: it places new vertices, repairs broken rules, and now and then improves the cut.
Reacting changes lasting state only through decisions (`Journal`, `DecisionHandlers`). So `redo` can
observe the same events and apply the logged decisions, and reach the same state deciding nothing.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from math import inf
from typing import Any, get_args

from cutline.engine.apply.admission import admit
from cutline.engine.apply.billing import Billing
from cutline.engine.apply.decisions import DecisionHandlers
from cutline.engine.apply.event_columns import EventColumns
from cutline.engine.apply.events import EventHandlers
from cutline.engine.apply.packed_events import PackedEvents
from cutline.engine.apply.prefetch import Prefetcher
from cutline.engine.apply.saved_state import SavedState
from cutline.engine.apply.settings import apply_settings
from cutline.engine.apply.traffic import Traffic
from cutline.engine.apply.transactions import Transactions
from cutline.engine.decide.balance import Balancer
from cutline.engine.decide.dispatch import Dispatcher
from cutline.engine.decide.local_search import LocalSearch
from cutline.engine.decide.placement import Chooser, Placer
from cutline.engine.decide.pursuit import Pursuit
from cutline.engine.decide.reconciler import Reconciler
from cutline.engine.decide.repairs import Repairs
from cutline.engine.decide.rounds import Rounds
from cutline.engine.planning.plans import LazyRequest, Plans
from cutline.engine.state.pending_moves import PendingMoves
from cutline.engine.state.rate_limit import RateLimit
from cutline.engine.state.rules import Rules
from cutline.engine.state.snapshot import Saved, SnapshotReader, SnapshotWriter
from cutline.engine.state.state import State
from cutline.model.decisions import Decision
from cutline.model.errors import InputError
from cutline.model.events import REPLIES, Event, Invalid, Transaction
from cutline.model.jobs import JobEvent
from cutline.model.settings import Settings
from cutline.model.steps import Rejection, Review, Step
from cutline.model.times import parse_time
from cutline.partition.problem import Plan, PlanRequest

Planner = Callable[[PlanRequest], Plan]

JOB_EVENTS = frozenset(get_args(JobEvent))


def plan_inline(request: PlanRequest) -> Plan:
    """Plans in this process. The import waits until now, since placing alone does not need it."""
    from cutline.partition.planning import make_plan

    return make_plan(request)


class Machine:
    """With a `planner`, plans are made within `apply`. Without, see `plan_request` and `adopt`.

    With a `stride`, an input plays a plan only until it has made about so many decisions, which
    keeps each call short. `settle` must then be called again while it decides anything, or
    `is_unfinished`.
    """

    def __init__(self, settings: Settings, planner: Planner | None = None) -> None:
        self.planner = planner
        self.stride = inf
        self.state = state = State(settings)
        self.billing = Billing(state)
        self.traffic = Traffic(state, self.billing)
        self.transactions = Transactions(state, self.traffic)
        self.prefetcher = Prefetcher(state)
        self.rate_limit = rate_limit = RateLimit(state)
        self.pending = pending = PendingMoves(state)
        self.rules = rules = Rules(state, pending)
        self.decisions = DecisionHandlers(state, self.traffic, pending, rate_limit)
        self.journal = journal = self.decisions.journal
        self.jobs = self.decisions.jobs
        self.handlers = EventHandlers(state, journal, self.traffic, pending, rules)
        chooser, rounds = Chooser(state, rules), Rounds(state, journal, rate_limit)
        self.chooser = chooser
        balancer = Balancer(state, rules, chooser, rounds)
        dispatcher = Dispatcher(state, rules, journal, pending, rate_limit)
        self.placer = Placer(state, journal, chooser)
        self.repairs = Repairs(state, rules, journal, chooser, rounds, balancer)
        self.reconciler = Reconciler(
            state, journal, self.placer, self.repairs, pending, dispatcher, rate_limit
        )
        search = LocalSearch(state, rules, chooser, rounds)
        self.plans = Plans(state, journal, rounds, balancer, search, self.billing, pending)
        self.pursuit = Pursuit(state, rules, journal, rounds, pending)
        self.alarm = 0.0  # the elapsed time at which the reconciler is next due
        self.next_review = 0  # the event count at which planning is next looked at
        self.is_quiet = False
        self.stray_replies = 0  # since it started: those to no move or round that it has open
        self._configure(settings)

    @property
    def settings(self) -> Settings:
        return self.state.settings

    @property
    def seq(self) -> int:
        return self.journal.seq

    @property
    def events(self) -> int:
        return self.journal.at

    @property
    def time(self) -> float | None:
        return self.state.clock.time if self.state.clock.started else None

    @property
    def is_unfinished(self) -> bool:
        return self.state.target.size > 0 and self.pursuit.is_unfinished

    # Inputs

    def apply(self, events: Iterable[Event | Invalid], now: float | None = None) -> Step:
        """`now` is the wall clock: it stamps events without `ts`, and bounds those with one."""
        if isinstance(events, PackedEvents):
            batch = events.columns
        else:
            events = list(events)
            batch = EventColumns(events)
        step = self._begin()
        self._follow_host_clock(step, now)
        step.now, step.events = now, events
        for index in range(len(batch.events)):
            self.prefetcher.advance(batch, index)
            self.journal.at += 1
            self.is_quiet = False
            try:
                self._observe(batch, index, now)
            except InputError as error:
                batch.reject(index, str(error))
                step.rejections.append(Rejection(index, str(error)))
                self.decisions.counts.rejected += 1
            else:
                self._react()
        return step

    def tick(self, time: float, now: float | None = None) -> Step:
        """Lets event time pass: links and vertices expire, and moves time out."""
        step = self._begin()
        if not self._follow_host_clock(step, now):
            self._advance(time)
            step.time = self.time
        self._reconcile()
        self.jobs.decide()
        if self.is_quiet:
            self._play_out()
        return step

    def settle(self) -> Step:
        """The stream has gone quiet, so rounds need not wait for events."""
        step = self._begin()
        if not self.is_quiet:
            self.is_quiet = self.state.dirty.repairs = True
            self.state.dirty.reporting = False
        self._reconcile()
        self._play_out()
        return step

    def reconfigure(self, settings: Settings) -> Step:
        step = self._begin()
        step.settings = settings
        changes_mode = settings.moves != self.state.settings.moves
        self._configure(settings)
        self.handlers.withdraw_where(lambda _: changes_mode)
        self.handlers.withdraw_barred()
        self._reconcile()
        return step

    def plan_request(self, quiet: bool = False) -> PlanRequest | None:
        return self.plans.request(quiet)

    def lazy_plan_request(self, quiet: bool) -> PlanRequest | LazyRequest | None:
        return self.plans.lazy_request(quiet)

    def adopt(self, plan: Plan) -> Step:
        """Takes the answer to `plan_request`, however much has happened since."""
        step = self._begin()
        self.plans.receive(plan)
        if self.plans.play(self.is_quiet, self.stride):
            self._reconcile()
        return step

    def abandon_plan(self) -> None:
        self.plans.abandon()

    # Recovery

    def snapshot(self) -> dict[str, bytes]:
        out = SnapshotWriter()
        for piece in self._pieces():
            piece.save(out)
        return out.finish()

    @classmethod
    def restore(cls, sections: Mapping[str, bytes], planner: Planner | None = None) -> Machine:
        saved = SnapshotReader(sections)
        machine = cls(saved.field("settings", Settings), planner)
        for piece in machine._pieces():
            piece.load(saved)
        return machine

    def _pieces(self) -> list[Saved]:
        """All that has lasting state, in the order of loading."""
        return [
            SavedState(self.state),
            self.billing,
            self.traffic,
            self.pending,
            self.rate_limit,
            self.journal,
            self.decisions,
            self.jobs,
            self.plans.drift,
        ]

    def redo(self, step: Step) -> None:
        """Applies a logged step again. Nothing is decided."""
        if step.time is not None:
            self._advance(step.time)
        if step.clock_shift:
            self.traffic.shift_clock(step.clock_shift)
        if step.settings is not None:
            self._configure(step.settings)
        decisions, position, now = step.decisions, 0, step.now
        batch, reviews = EventColumns(list(step.events)), deque(step.reviews)
        self.journal.redoing = True
        for index in range(len(batch.events)):
            self.prefetcher.advance(batch, index)
            if reviews:
                self._review_again(reviews)
            self.journal.at += 1
            if type(batch.events[index]) is Invalid:
                self.decisions.counts.rejected += 1
                continue
            self._observe(batch, index, now)
            while position < len(decisions) and decisions[position].at == self.journal.at:
                self._enact_again(decisions[position])
                position += 1
            self.billing.flush()
        for decision in decisions[position:]:
            self._enact_again(decision)
        self._review_again(reviews)
        self.journal.redoing = False
        self.state.dirty.unplaced.clear()
        self.state.dirty.repairs = True

    def _review_again(self, reviews: deque[Review]) -> None:
        while reviews and reviews[0].at <= self.journal.at and self.state.forecast is not None:
            self.state.forecast.adopt(reviews.popleft())

    def _enact_again(self, decision: Decision) -> None:
        self.journal.seq = decision.seq
        self.decisions.enact(decision)

    # The path of one event

    def _observe(self, batch: EventColumns, index: int, now: float | None) -> None:
        """Raises InputError, with nothing changed, to reject the event."""
        if not batch.is_link(index):
            counted = self._observe_other(batch.events[index], now)
        elif batch.adds(index):
            if self._is_near_a_limit():
                self._admit(batch.event(index))
            self._read_clock(batch.time(index), now)
            counted = self.traffic.add(batch, index)
        else:
            self._read_clock(batch.time(index), now)
            counted = self.traffic.remove(batch, index)
        if not counted:
            self.decisions.counts.ignored += 1
            self.stray_replies += type(batch.events[index]) in REPLIES

    def _observe_other(self, event: Any, now: float | None) -> bool:
        kind = type(event)
        if kind is Invalid:
            raise InputError(event.cause)
        ts = event.ts
        if ts is not None:
            ts = parse_time(ts)
        if kind is Transaction:
            if not self.journal.redoing:
                self.transactions.admit(event, self.journal.at)
            self._read_clock(ts, now)
            return self.transactions.add(event, self.journal.at)
        if kind in JOB_EVENTS:
            counted = self.jobs.observe(event, self.state.clock.time_after(ts, now))
            self._read_clock(ts, now)
            if not self.journal.redoing:
                self.jobs.decide()
            return counted
        self._admit(event)
        self._read_clock(ts, now)
        return self.handlers.by_type[kind](event)

    def _is_near_a_limit(self) -> bool:
        crowded = self.state.vertices.slots.count + 2 > self.max_vertices
        return crowded or self.state.links.count >= self.max_links

    def _admit(self, event: Any) -> None:
        if not self.journal.redoing:  # the log holds the verdict
            admit(self.state, event)

    def _read_clock(self, ts: float | None, now: float | None) -> None:
        self.state.dirty.reporting = False
        self.state.clock.read(ts, now)
        self.traffic.age()

    def _react(self) -> None:
        if self.state.dirty.unplaced:
            self.placer.place_new()
        self.billing.flush()
        self._reconcile()
        if self.journal.at >= self.next_review:
            self._review()

    def _reconcile(self) -> None:
        if self.state.dirty.repairs or self.state.clock.elapsed >= self.alarm:
            self.alarm = self.reconciler.run(self.is_quiet, self.stride < inf)

    def _review(self) -> None:
        settings = self.state.settings
        self.next_review = self.journal.at + settings.round_gap
        if settings.repartition:
            self._improve(False)

    def _play_out(self) -> None:
        while self._improve(True):
            pass

    def _improve(self, quiet: bool) -> bool:
        """Plans if it can, plays a round if it may, and says whether either happened."""
        enough, planned = self.stride - len(self.journal.decisions), False
        if not (self.state.target.size and self.pursuit.play(quiet, enough)):
            if self.planner is not None and (request := self.plans.request(quiet, may_share=True)):
                self.plans.receive(self.planner(request))
                planned = True
            if not self.plans.play(quiet, enough):
                return planned
        self.alarm = self.reconciler.run(quiet, self.stride < inf)
        return True

    def _begin(self) -> Step:
        step = Step(time=self.time)
        if step.time is not None:
            self.state.clock.advance(step.time)  # the last event, which may have been late, is over
        self.journal.decisions, self.journal.reviews = step.decisions, step.reviews
        return step

    def _follow_host_clock(self, step: Step, now: float | None) -> bool:
        """Says whether it had to shift event time. The step records that, for `redo`."""
        if now is not None and (shift := self.state.clock.shift_due(now)):
            step.clock_shift = shift
            self.traffic.shift_clock(shift)
        return step.clock_shift != 0

    def _advance(self, time: float) -> None:
        self.state.clock.advance(time)
        self.traffic.age()

    def _configure(self, settings: Settings) -> None:
        if settings.moves != self.state.settings.moves:
            self.billing.align_shadow()
        apply_settings(self.state, settings, self.journal.at)
        self.traffic.configure()
        self.max_vertices, self.max_links = settings.max_vertices, settings.max_links
