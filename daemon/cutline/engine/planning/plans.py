"""Asks for a plan when one is due, and plays it out in bounded rounds.

For the cut, `Drift` says when. Under a move penalty `Reviews` does, and judges each plan; and the
rounds that no plan needs go to the local search.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from math import inf

from cutline.engine.apply.billing import Billing
from cutline.engine.apply.journal import Journal
from cutline.engine.decide.balance import Balancer
from cutline.engine.decide.local_search import LocalSearch
from cutline.engine.decide.prices import move_price
from cutline.engine.decide.rounds import Rounds
from cutline.engine.planning.drift import Drift, Trigger
from cutline.engine.planning.extraction import ProblemBuilder
from cutline.engine.planning.headroom import add_forecasts
from cutline.engine.planning.reviews import Reviews, looking_far
from cutline.engine.planning.transience import Transience
from cutline.engine.planning.validation import Validator
from cutline.engine.state.pending_moves import PendingMoves
from cutline.engine.state.state import State
from cutline.graph.columns import floats
from cutline.partition.problem import MoveGroup, Plan, PlanRequest, Problem

# To be called before the machine's next input. It changes nothing, so a forked child may call it.
LazyRequest = Callable[[], PlanRequest]


class Plans:
    """One plan at a time: it is out with the planner, then queued, then done."""

    def __init__(
        self,
        state: State,
        journal: Journal,
        rounds: Rounds,
        balancer: Balancer,
        search: LocalSearch,
        billing: Billing,
        pending: PendingMoves,
    ) -> None:
        self.state = state
        self.journal = journal
        self.rounds = rounds
        self.balancer = balancer
        self.search = search
        self.billing = billing
        self.reviews: Reviews | None = None
        self.problem: Problem | None = None  # of the plan that is out for review
        self.pending = pending
        self.drift = Drift(state)
        self.transience = Transience(state)
        self.validator: Validator | None = None
        self.is_out = False
        self.births = 0  # the count of vertices ever added, at the last plan
        self.queue: deque[MoveGroup] = deque()
        self.last_round_at = -(2**31)
        self.last_price = 0.0

    def request(self, quiet: bool, may_share: bool = False) -> PlanRequest | None:
        request = self.lazy_request(quiet, may_share)
        return request() if callable(request) else request

    def lazy_request(self, quiet: bool, may_share: bool = True) -> PlanRequest | LazyRequest | None:
        """Leaves a copy of the whole graph to the caller, unless a review needs that copy too."""
        state = self.state
        if self.is_out or not self._may_move() or not self._has_choice():
            return None
        if (trigger := self._trigger(quiet)) is None:
            return None
        self.queue.clear()
        surcharge = 1.0 if quiet else self.transience.surcharge(self.journal.at)
        price = surcharge * self._price()
        self.drift.requested(trigger, self.journal.at, surcharge)
        builder = ProblemBuilder(state, self.balancer.rules, self.journal.at)
        changed, region = state.vertices.take_changed(), trigger.region
        births, self.births = self.births, state.vertices.births
        part_price = 0.0
        if state.settings.pack:  # freeing a part is worth more than any cut and any moves
            stake = state.objective(state.intended) + state.total_weight()
            part_price = 1 + 2 * stake + price * state.vertices.total_move_cost()

        def build() -> PlanRequest:
            newcomers = builder.newcomers(changed, births) if region is None and not quiet else {}
            with self._heeding_target(), self.reviews.asking() if self.reviews else nullcontext():
                if region is None:
                    problem = builder.whole(may_share and not newcomers)  # headroom adds links
                else:
                    problem = builder.around(changed, region)
            if self.reviews:
                self.problem = problem
                self._leave_bursts(problem)
            if newcomers:
                self._keep_headroom(problem, newcomers)
            if state.settings.pack:
                problem.part_prices = floats(problem.parts, part_price)
            return PlanRequest(
                problem=problem,
                price=price,
                effort=trigger.effort,
                work=trigger.work,
                max_group=self._largest_group(),
                aim=None if quiet or self.reviews else self._moves_in_time(),
                seed=(state.settings.seed + self.drift.memory.plans) % 2**31,
            )

        request: PlanRequest | LazyRequest = build
        if region is None and not self.reviews:
            builder.take_every_slot()
        else:
            request = build()
        self.validator = Validator(
            state, self.rounds, self.balancer, builder.slots, builder.homes()
        )
        self.validator.part_price = part_price
        self.is_out = True
        return request

    def receive(self, plan: Plan) -> None:
        if self.is_out and self.validator is not None:
            self.is_out = False
            if self.reviews and self.problem:
                plan = self._review(self.reviews, plan, self.problem)
            self.queue = deque(plan)
            self.validator.expect(plan)
            self._finish_if_done()

    def abandon(self) -> None:
        if self.is_out:
            self.is_out, self.validator = False, None
            self.drift.failed()
            if self.reviews:
                self.reviews.failed()

    def play(self, quiet: bool, enough: float) -> bool:
        """Plays a round, to about `enough` moves, if it may. Says whether anything advanced."""
        if self.state.settings.moves == "manual":  # a person approves each round
            enough = inf
        too_soon = enough <= 0 or (self.journal.at < self.next_round_at() and not quiet)
        forecast, validator = self.state.forecast, None if self.is_out else self.validator
        if (validator is None and forecast is None) or too_soon or not self._may_move():
            return False
        waiting = len(self.queue)
        self.balancer.price = move_price(self.state)
        self.rounds.begin("cut")
        if validator is not None:
            if validator.is_outdated():
                self.queue.clear()
            with self._heeding_target(), looking_far(forecast):
                self._fill_round(validator, enough)
        if forecast is not None and not self.queue:
            with self._heeding_target():
                self.search.run(forecast, self.balancer.price)
        if moves := self.rounds.end():
            self.last_round_at = self.journal.at
        if validator is not None:
            self._finish_if_done()
        return len(self.queue) < waiting or moves > 0

    def next_round_at(self) -> int:
        return self.last_round_at + self.state.settings.round_gap

    @contextmanager
    def _heeding_target(self) -> Iterator[None]:
        """Within this, the vertices that the target names stay where they are."""
        self.balancer.rules.heeds_target = True
        yield
        self.balancer.rules.heeds_target = False

    def _trigger(self, quiet: bool) -> Trigger | None:
        if (forecast := self.state.forecast) is not None:
            if self.reviews is None or self.reviews.forecast is not forecast:
                self.reviews = Reviews(self.state, forecast, self.billing)
            return self.reviews.due(quiet) if self.validator is None else None
        self.reviews = None
        if self.validator is None:
            return self.drift.due(quiet)
        return None if quiet else self.drift.overtaken(self.validator.gained)

    def _price(self) -> float:
        """A plan for flows can remove most of the cut, and so of the price. Its follow-ups keep
        the price that it had: they are for finishing it, and not for chasing ever smaller gains.
        """
        state = self.state
        is_follow_up = state.forecast is None and state.dirty.changes == self.drift.changes_planned
        if not (is_follow_up and state.flows.by_ends):
            self.last_price = move_price(state)
        return self.last_price

    def _leave_bursts(self, problem: Problem) -> None:
        """A plan looks past them, and would undo the local moves that have yet to repay."""
        fixed = bytearray(problem.fixed or b"")
        for vertex in self.search.moved_at:
            fixed[vertex] = 1
        problem.fixed = bytes(fixed)

    def _review(self, reviews: Reviews, plan: Plan, problem: Problem) -> Plan:
        self.problem = None
        if reviews.forecast is not self.state.forecast:  # the penalty has been lifted since
            return []
        is_made = reviews.judge(plan, problem)
        self.journal.reviews.append(outcome := reviews.outcome(self.journal.at))
        reviews.forecast.adopt(outcome)
        return plan if is_made else []

    def _keep_headroom(self, problem: Problem, newcomers: dict[int, float]) -> None:
        plain = problem.objective == "min-cut" and problem.resources == 1 and problem.kinds is None
        if plain and problem.flows is None and not self.state.settings.pack:
            used = [self.state.intended.load_on(part, 0) for part in range(problem.parts)]
            add_forecasts(problem, newcomers, used)

    def _fill_round(self, validator: Validator, enough: float) -> None:
        rounds, budget = self.rounds, self.rounds.budget()
        while self.queue and rounds.size() < enough:
            group = self.queue[0]
            size, cost = len(group.vertices), validator.cost_of(group)
            if rounds.has_room(size, cost):
                validator.attempt(group, self.balancer.price)
            elif size <= budget and cost <= rounds.cost_room:
                return  # it will fit a later round
            self.queue.popleft()

    def _finish_if_done(self) -> None:
        if self.validator is not None and not self.queue:
            self.drift.finished(self.validator.gained)
            self.validator = None

    def _may_move(self) -> bool:
        state = self.state
        # Bursts do not wait, so under a penalty only moves that have yet to start hold others up.
        unsettled = len(self.pending.intents)
        if state.forecast is not None:
            unsettled -= len(self.pending.in_flight)
        busy = state.paused or state.dirty.reporting or unsettled > 0
        target = state.target
        is_overruled = target.size > 0 and (
            target.is_underway or target.size == len(state.vertices.slots)
        )
        return state.settings.repartition and not busy and not is_overruled

    def _has_choice(self) -> bool:
        state = self.state
        matters = state.total_weight() or state.intended.violations or state.settings.pack
        return bool(matters) and state.limits.open_count > 1 and state.intended.placed > 0

    def _moves_in_time(self) -> int:
        """The moves that can be played before about 2% of the links have changed."""
        rounds = self.state.links.count // (50 * self.state.settings.round_gap)
        return self._largest_group() * max(1, rounds)

    def _largest_group(self) -> int:
        state, budget = self.state, self.rounds.budget()
        most_cost, total_cost = state.settings.max_move_cost, state.vertices.total_move_cost()
        if most_cost is None or total_cost <= 0:
            return budget
        return max(1, int(min(budget, most_cost * len(state.vertices.slots) / total_cost)))
