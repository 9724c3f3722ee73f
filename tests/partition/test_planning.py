import random
from array import array
from operator import le

import networkx as nx
import pytest

from cutline.partition.planning import make_plan
from cutline.partition.problem import Effort, PlanRequest
from tests.support.problems import (
    breaches,
    cost,
    keeps_ties,
    misfits,
    moved,
    problem_of,
    random_problem,
    violations,
    with_rules,
)


def plan_for(problem, price=0.01, effort=Effort.LOCAL, max_group=1000, seed=0, **more):
    request = PlanRequest(
        problem=problem, price=price, effort=effort, max_group=max_group, seed=seed, **more
    )
    return make_plan(request)


def stages(problem, plan):
    """The assignment at home, and after each group."""
    part = list(problem.home)
    yield part[:]
    for group in plan:
        for v, target in zip(group.vertices, group.targets, strict=True):
            part[v] = target
        yield part[:]


def outcome(problem, **options):
    return list(stages(problem, plan_for(problem, **options)))[-1]


@pytest.mark.parametrize("seed", range(500))
def test_every_group_keeps_every_rule_and_states_its_gain(seed):
    rng = random.Random(seed)
    problem = random_problem(seed, rng.choice([1, 5, 30, 90]), rng.choice([2, 3, 7, 20]))
    if seed >= 300:
        problem = with_rules(problem, seed)
    price, most = rng.choice([0, 0.1, 2]), rng.choice([1, 4, 32])
    plan = plan_for(problem, price, rng.choice(list(Effort)), most, seed)
    home, *later = path = list(stages(problem, plan))
    for group, before, after in zip(plan, path, later, strict=False):
        assert 0 < len(group.vertices) <= most
        assert keeps_ties(problem, after)
        assert violations(problem, after) <= violations(problem, before)
        assert all(map(le, *(map(bool, misfits(problem, p)) for p in (after, before))))
        assert all(map(float.__le__, *(map(float, breaches(problem, p)) for p in (after, home))))
        assert group.gain == pytest.approx(cost(problem, before) - cost(problem, after), abs=1e-6)
    movers = moved(problem, path[-1])
    assert len(movers) == sum(len(group.vertices) for group in plan)
    if all(count(problem, path[-1]) == count(problem, home) for count in (violations, misfits)):
        fees = price * sum(problem.move_costs[v] if problem.move_costs else 1 for v in movers)
        assert cost(problem, path[-1]) + fees <= cost(problem, home) + 1e-9


def two_misplaced_cliques():
    """Four cliques of 10, joined 0 to 1 and 2 to 3, and placed across the joins in full parts."""
    graph = nx.disjoint_union_all([nx.complete_graph(10)] * 4)
    graph.add_edges_from((v, v + 10) for first in (0, 20) for v in range(first, first + 5))
    return problem_of(graph, 2, 0.0, home=array("i", [v // 10 % 2 for v in range(40)]))


def test_clusters_change_places_where_no_single_move_fits_or_gains():
    problem = two_misplaced_cliques()
    part = outcome(problem, price=0.4, work=1e6)
    assert (cost(problem, part), len(moved(problem, part))) == (0, 20)


def test_nothing_moves_when_the_gain_is_below_the_price():
    assert plan_for(two_misplaced_cliques(), price=0.6, effort=Effort.GLOBAL, work=1e6) == []


def test_a_move_too_large_for_one_round_comes_in_stages():
    plan = plan_for(two_misplaced_cliques(), max_group=4, work=1e6)
    assert plan[0].gain < 0
    assert sum(group.gain for group in plan) == 10


@pytest.mark.parametrize(("aim", "rounds"), [(None, 12), (7, 9)])
def test_a_plan_with_too_little_time_fills_its_rounds(aim, rounds):
    graph, home = nx.Graph(), []
    for first in range(0, 120, 10):  # half of each clique must join the other half
        graph.update(nx.complete_graph(range(first, first + 10)))
        home += [0] * 5 + [1] * 5
    problem = problem_of(graph, 2, 0.5, home=array("i", home))
    plan = plan_for(problem, price=4, max_group=7, aim=aim, work=1e6)
    played = [0]
    for group in plan:
        if played[-1] + len(group.vertices) > 7:
            played.append(0)
        played[-1] += len(group.vertices)
    assert (sum(played), len(played)) == (60, rounds)


def test_scattered_communities_are_gathered():
    graph = nx.planted_partition_graph(16, 50, 0.3, 0.002, seed=1)
    problem = problem_of(graph, 4, home=array("i", [v % 4 for v in graph]))
    planted = cost(problem, [v // 200 for v in graph])
    assert cost(problem, outcome(problem, effort=Effort.GLOBAL)) <= planted


def test_a_conflict_is_mended_even_at_a_loss():
    graph = nx.complete_graph(4)
    problem = problem_of(graph, 2, 1.0, home=array("i", [0] * 4), conflicts=array("i", [0, 1]))
    assert not violations(problem, outcome(problem))


def test_the_seed_decides_the_plan():
    graph = nx.powerlaw_cluster_graph(400, 3, 0.3, seed=1)
    problem = problem_of(graph, 4, home=array("i", [v % 4 for v in graph]))
    first, again, other = (plan_for(problem, effort=Effort.GLOBAL, seed=s) for s in (1, 1, 2))
    assert first == again != other
