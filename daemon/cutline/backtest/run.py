"""One policy over the whole trace, and what it paid."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from msgspec.structs import asdict, replace

from cutline.backtest.mover import Mover, Moving
from cutline.backtest.placement import Batch, EnginePlacement, HashedPlacement, ReportedPlacement
from cutline.backtest.policies import Kind, Policy
from cutline.backtest.trace import Trace
from cutline.engine import queries
from cutline.engine.in_flight_caps import held_by_caps
from cutline.engine.machine import Machine, plan_inline
from cutline.engine.replay import replay
from cutline.model.reports import Charges

MOST_POINTS = 200

_PLACEMENTS = {Kind.HASHING: HashedPlacement, Kind.PRESENT: ReportedPlacement}


class Scenario(NamedTuple):
    """What all runs share. Each is billed at `penalty`, whatever its own engine is told."""

    trace: Trace
    penalty: float
    moving: Moving


class Point(NamedTuple):
    """The bill after so many events of the trace, and whether a cap held moves back then."""

    events: int
    time: float | None
    bill: Charges
    is_held: bool


@dataclass(frozen=True, slots=True)
class Run:
    """`unmet` counts what stays broken at the end, by rule, with the drains that do not end."""

    policy: Policy
    history: list[Point]
    cut_ratio: float
    unmet: dict[str, int]

    @property
    def bill(self) -> Charges:
        return self.history[-1].bill

    @property
    def breaches(self) -> int:
        return sum(self.unmet.values())

    @property
    def held_share(self) -> float:
        return sum(point.is_held for point in self.history) / len(self.history)


def run_policy(scenario: Scenario, policy: Policy) -> Run:
    """The bill ends with the last event, since a later move could never be repaid."""
    waits = policy.settings.moves in ("ack", "manual")
    machine = Machine(replace(policy.settings, moves="ack" if waits else "auto"), plan_inline)
    placement = _PLACEMENTS.get(policy.kind, EnginePlacement)(machine)
    movers = [Mover(machine, scenario.moving)] if waits and policy.settings.repartition else []
    history: list[Point] = []

    def batches() -> Iterator[Batch]:
        for events, point_at in _with_points(scenario.trace):
            yield from placement.batches(events)
            if point_at is not None:
                bill = _bill(machine, placement.reported_moves, scenario.penalty)
                history.append(Point(point_at, machine.time, bill, bool(held_by_caps(machine))))

    replay(machine, batches(), movers, settle=False)
    cut_ratio = queries.status(machine).cut_ratio
    if _unmet(machine):  # its repairs may only be under way
        replay(machine, [], movers)
    return Run(policy, history, cut_ratio, _unmet(machine))


def _with_points(trace: Trace) -> Iterator[tuple[Batch, int | None]]:
    """The events in slices. One that ends at a point of the history comes with the count so far."""
    spacing, done = ceil(trace.events / MOST_POINTS), 0
    for chunk in trace.chunks():
        events = list(chunk.events)
        while events:
            room = spacing - done % spacing
            some, events = events[:room], events[room:]
            done += len(some)
            yield some, done if len(some) == room or done == trace.events else None


def _bill(machine: Machine, reported_moves: float, penalty: float) -> Charges:
    bill = queries.bill(machine)
    moves = bill.moves + reported_moves
    total = bill.remote + penalty * moves
    return Charges(traffic=bill.traffic, remote=bill.remote, moves=moves, total=total)


def _unmet(machine: Machine) -> dict[str, int]:
    status = queries.status(machine)
    state = machine.state
    drains = [part for part in state.limits.draining if state.actual.unbound_on(part)]
    broken = asdict(status.unmet) | {"drains": drains, "blocked": []}
    return {rule: it if isinstance(it, int) else len(it) for rule, it in broken.items() if it}
