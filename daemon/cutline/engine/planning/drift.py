"""When to plan.

The *ratio* is the objective over the total weight, and the *baseline* is the lowest ratio since the
last plan. A plan is due when the ratio passes the baseline by `cut_drift`. That alone would get
used to a bad cut, so a *review* also tries a fresh partition whenever enough weight has changed.
Reviews that find nothing come less often. Either kind waits until the work budget allows it.
"""

from msgspec import Struct

from cutline.engine.decide.prices import stake
from cutline.engine.planning.work_budget import WorkBudget
from cutline.engine.state.snapshot import SnapshotReader, SnapshotWriter
from cutline.engine.state.state import State
from cutline.partition.problem import Effort
from cutline.partition.tuning import TUNING

TRIGGERS = TUNING.triggers


class Trigger(Struct, frozen=True):
    name: str
    effort: Effort
    work: float
    region: int | None = None  # plan only around the changes, within so many half-links


class Memory(Struct):
    """What the detector keeps across a restart."""

    baseline: float = 0.0
    plans: int = 0
    last_trigger: str | None = None
    last_trigger_at: int | None = None


def ratio(state: State) -> float:
    total = state.total_weight()
    return state.objective(state.intended) / total if total > 0 else 0.0


class Drift:
    def __init__(self, state: State) -> None:
        self.state = state
        self.memory = Memory()
        self.changes_planned = -1
        self.changes_studied = 0  # at the last thorough review
        self.parts_planned = -1
        self.turnover = 0.0  # the fraction of the weight changed since the last review
        self.before_request = -1, -1, 0.0
        self.ratio_requested = 0.0
        self.back_off = 1
        self.reviewing = False
        self.follow_ups = 0  # plans still allowed on an unchanged graph
        self.was_surcharged = False  # the last plan was, so a quiet graph is owed another

    def drift(self) -> float:
        now, baseline = ratio(self.state), self.memory.baseline
        return (now - baseline) / max(baseline, 1e-3)

    def due(self, quiet: bool) -> Trigger | None:
        state = self.state
        is_owed = quiet and (self.follow_ups or self.was_surcharged)
        if state.dirty.changes == self.changes_planned and not is_owed:
            return None
        if quiet:
            return self._when_quiet()
        now = ratio(state)
        self.memory.baseline = min(self.memory.baseline, now)
        if now == 0 and not state.intended.violations and not state.settings.pack:
            return None
        if self._is_stale():
            return self._if_affordable("review", Effort.GLOBAL)
        if self.drift() > state.settings.cut_drift:
            return self._if_affordable("drift", Effort.LOCAL)
        return None

    def overtaken(self, gain: float) -> Trigger | None:
        """A plan to replace one whose rounds cannot keep up. `gain` is what they have gained."""
        total = self.state.total_weight()
        if self.state.dirty.weight <= TRIGGERS.overtaking_turnover * total:
            return None
        # One that has yet to gain is halfway to something, and is given up only at real harm.
        harm = self.state.objective(self.state.intended) + gain - self.ratio_requested * total
        if gain <= 0 and harm <= TRIGGERS.overtaking_harm * self.ratio_requested * total:
            return None
        return self._if_affordable("drift", Effort.GLOBAL if self._is_stale() else Effort.LOCAL)

    def requested(self, trigger: Trigger, at: int, surcharge: float) -> None:
        state, memory = self.state, self.memory
        self.before_request = self.changes_planned, self.parts_planned, self._turnover()
        self.ratio_requested = ratio(state)
        memory.plans += 1
        memory.last_trigger, memory.last_trigger_at = trigger.name, at
        fresh = state.dirty.changes != self.changes_planned or self.was_surcharged
        self.was_surcharged = surcharge > TRIGGERS.slight_surcharge
        self.follow_ups = TRIGGERS.most_follow_ups if fresh else self.follow_ups - 1
        if trigger.region is not None:
            self.follow_ups = 0
        self.reviewing = trigger.effort is Effort.GLOBAL
        if self.reviewing and self._is_older():
            self.changes_studied = state.dirty.changes
        self.turnover = 0.0 if self.reviewing else self._turnover()
        self.changes_planned, self.parts_planned = state.dirty.changes, state.parts.version
        state.dirty.weight = 0.0

    def finished(self, gain: float) -> None:
        """The plan's last round has been played. It lowered the objective by `gain` in all."""
        self.memory.baseline = ratio(self.state)
        if gain * max(0.1, WorkBudget(self.state).smallness) > TRIGGERS.worthwhile * stake(
            self.state
        ):
            self.back_off = 1
            return
        self.follow_ups = 0
        if self.reviewing:
            self.back_off = min(2 * self.back_off, TRIGGERS.longest_back_off)

    def failed(self) -> None:
        """The planner gave no answer, so the same plan is due again."""
        self.changes_planned, self.parts_planned, self.turnover = self.before_request

    def save(self, out: SnapshotWriter) -> None:
        out.header["drift"] = self.memory

    def load(self, saved: SnapshotReader) -> None:
        self.memory = saved.field("drift", Memory)

    def _if_affordable(self, name: str, effort: Effort) -> Trigger | None:
        state, baseline, work = self.state, self.memory.baseline, WorkBudget(self.state)
        damage = (ratio(state) - baseline) / (baseline + TUNING.plans.objective_floor)
        allowed = work.allowed(state.dirty.changes - self.changes_planned, damage)
        if allowed < work.least:
            return None
        thorough = effort is Effort.GLOBAL and self._is_older()
        return Trigger(name, effort, max(allowed, work.thorough) if thorough else allowed)

    def _is_older(self) -> bool:
        return self.state.dirty.changes >= TRIGGERS.thorough_age * self.changes_studied

    def _when_quiet(self) -> Trigger:
        stale = self._is_stale() or self.was_surcharged
        region = TRIGGERS.region_links * len(self.state.vertices.changed)
        if not stale and 0 < region < self.state.links.count // 4 and not self.state.flows.by_ends:
            return Trigger("quiet", Effort.LOCAL, TUNING.plan_work.small_depth * region, region)
        effort = Effort.GLOBAL if stale else Effort.LOCAL
        work = WorkBudget(self.state)
        # A hasty plan for flows would make moves that a better one must then make again.
        thorough = stale and bool(self.state.flows.by_ends) and self._is_older()
        return Trigger("quiet", effort, work.thorough if thorough else work.quiet)

    def _is_stale(self) -> bool:
        changed = self._turnover() >= TRIGGERS.review_turnover * self.back_off
        return changed or self.parts_planned != self.state.parts.version

    def _turnover(self) -> float:
        total = self.state.total_weight()
        return self.turnover + (self.state.dirty.weight / total if total > 0 else 0.0)
