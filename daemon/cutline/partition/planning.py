"""Plans the moves that repay their price: finds a better assignment, then an order of moves."""

from __future__ import annotations

import math
from array import array
from dataclasses import replace

from cutline.graph.columns import floats, ints
from cutline.graph.csr import Csr, add_scaled
from cutline.partition.confinement import confined
from cutline.partition.constraints import Constraints
from cutline.partition.evolution import Evolution
from cutline.partition.flows.gains import FlowGains
from cutline.partition.flows.search import FlowSearch
from cutline.partition.gains import PartitionedGraph
from cutline.partition.level import Level, prepare
from cutline.partition.move_order import MoveOrder
from cutline.partition.problem import FlowTable, Plan, PlanRequest, Problem
from cutline.partition.tuning import TUNING


def make_plan(request: PlanRequest) -> Plan:
    """Groups of moves, to apply in order. Empty if nothing is worth its price.

    A part that is already past a limit or a floor may stay there, and gets no worse.
    """
    return plan_moves(request, request.problem.vertices)


def plan_moves(request: PlanRequest, allowance: int) -> Plan:
    """A plan of at most `allowance` moves."""
    problem = request.problem
    if problem.vertices == 0 or problem.parts < 2 or problem.home is None:
        return []
    problem = confined(problem) if problem.stepwise and problem.members else problem
    assert problem.home is not None
    level = prepare(problem, request.price)
    level.bounds.loosen(Constraints(level.rules, level.bounds, level.loads, problem.home).used)
    flows = None
    if problem.flows is None:
        target = _target(request, level, problem.home)
    else:
        flows = FlowGains(problem.flows, problem.parts, level.costs.routes, problem.home)
        target = _target_with_flows(request, problem, problem.flows, level)
    prices = floats(problem.vertices)
    add_scaled(prices, problem.move_costs or floats(problem.vertices, 1.0), request.price)
    graph = PartitionedGraph(replace(level, homes=Csr(ints(level.vertices + 1))), problem.home[:])
    real = problem.vertices - problem.forecasts
    order = MoveOrder(graph, flows, target, prices, request.max_group, real, problem.stepwise)
    return order.plan(allowance, request.aim)


def _target(request: PlanRequest, level: Level, home: array[int]) -> array[int]:
    problem, bounds = request.problem, level.bounds
    unlimited = min(bounds.limits) == math.inf and not any(bounds.floors + level.costs.part_prices)
    if level.costs.repel and unlimited and not problem.allowed and not problem.members:
        from cutline.partition.maxcut import improve_max_cut

        return improve_max_cut(problem, price=request.price, seed=request.seed, aim=request.aim)
    work = request.work or TUNING.work.plan_per_item * (problem.vertices + len(problem.weights))
    evolution = Evolution(level, request.seed, work)
    return evolution.improve(evolution.cycles.evaluate(home), request.effort).part


def _target_with_flows(
    request: PlanRequest, problem: Problem, table: FlowTable, level: Level
) -> array[int]:
    """The multilevel search knows only links, so it goes first, with the members held still."""
    assert problem.home is not None
    start = home = problem.home
    work = request.work or TUNING.flows.least_depth * problem.vertices
    if level.links.entries:
        pinned = zip(problem.fixed or bytes(problem.vertices), table.group_of, strict=True)
        fixed = bytes(is_fixed or group >= 0 for is_fixed, group in pinned)
        held = replace(prepare(replace(problem, fixed=fixed), request.price), bounds=level.bounds)
        link_work = min(work, TUNING.plan_work.thorough_depth * level.links.entries / 2)
        start = _target(replace(request, work=link_work), held, home)
    search = FlowSearch(level, table, home, request.price, request.seed)
    return search.improve(start, request.effort, work)
