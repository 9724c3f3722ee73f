"""When the engine plans, and what it does with a plan."""

from array import array
from collections import Counter
from random import Random

import networkx as nx
import pytest

from cutline.engine import queries
from cutline.engine.machine import Machine, plan_inline
from cutline.model.decisions import Move
from cutline.model.events import LinkAdd, LinkRemove, VertexAdd
from cutline.model.settings import Settings
from cutline.partition.problem import MoveGroup


class Watched:
    """A machine that plans inline, and keeps the requests."""

    def __init__(self, **settings):
        self.requests = []
        self.machine = Machine(Settings(**settings), self.plan)

    def plan(self, request):
        self.requests.append(request)
        return plan_inline(request)

    def moves_in(self, events):
        return [d for d in self.machine.apply(events).decisions if isinstance(d, Move)]

    @property
    def status(self):
        return queries.status(self.machine)


def chatter(rng, rooms, count):
    """Calls, 19 in 20 of them within a room."""
    everyone = [v for room in rooms for v in room]
    for _ in range(count):
        u, v = rng.sample(rng.choice(rooms) if rng.random() < 0.95 else everyone, 2)
        yield LinkAdd(str(u), str(v))


def rooms_of(order, size=8):
    return [order[first : first + size] for first in range(0, len(order), size)]


def test_a_settled_graph_gets_no_more_plans():
    watched = Watched(parts=4)
    watched.machine.apply(chatter(Random(0), rooms_of(list(range(96))), 2000))
    watched.machine.settle()
    plans = len(watched.requests)
    assert watched.status.cut_ratio < 0.06
    assert watched.machine.settle().decisions == []
    assert watched.moves_in([LinkRemove("no", "link")] * 1000) == []
    assert len(watched.requests) == plans


def test_steady_traffic_moves_nothing_and_is_reviewed_ever_less():
    watched, rng, rooms = Watched(parts=4), Random(1), rooms_of(list(range(96)))
    watched.machine.apply(chatter(rng, rooms, 10_000))
    plans = len(watched.requests)
    assert watched.moves_in(chatter(rng, rooms, 10_000)) == []
    assert len(watched.requests) - plans < plans / 2


def test_a_sudden_shift_is_followed_while_events_flow():
    watched, rng, order = Watched(parts=4), Random(2), list(range(96))
    old = list(chatter(rng, rooms_of(order), 3000))
    watched.machine.apply(old)
    rng.shuffle(order)
    watched.machine.apply(LinkRemove(link.u, link.v, weight=1) for link in old)
    watched.machine.apply(chatter(rng, rooms_of(order), 2500))
    assert watched.status.cut_ratio < 0.06


def test_a_bad_cut_that_never_drifts_is_still_reviewed():
    watched = Watched(parts=4, cut_drift=1e9)
    watched.machine.apply(VertexAdd(str(v), part=str(v % 4)) for v in range(96))
    watched.machine.apply(chatter(Random(3), rooms_of(list(range(96))), 4000))
    assert watched.status.cut_ratio < 0.06


def test_a_higher_price_moves_less_and_cuts_more():
    links = list(nx.powerlaw_cluster_graph(400, 3, 0.5, seed=1).edges)
    Random(0).shuffle(links)
    cheap, dear = Watched(parts=4, move_price=0.1), Watched(parts=4, move_price=3)
    for watched in (cheap, dear):
        watched.machine.apply(LinkAdd(str(u), str(v)) for u, v in links)
    assert dear.status.moves < cheap.status.moves / 2
    assert dear.status.cut > cheap.status.cut


def test_a_vertex_pulled_back_and_forth_soon_stays_put():
    watched = Watched(parts=2, imbalance=0.5, round_gap=1)
    for side in "01":
        watched.machine.apply(VertexAdd(f"{side}-{i}", part=side) for i in range(3))
        watched.machine.apply(LinkAdd(f"{side}-0", f"{side}-{i}", weight=500) for i in (1, 2))
    watched.machine.apply([LinkRemove("no", "link")] * 1000)
    moves = Counter()
    for turn in range(40):
        here, there = f"{turn % 2}-0", f"{1 - turn % 2}-0"
        watched.machine.apply([LinkRemove("torn", there), LinkAdd("torn", here, weight=20)])
        watched.machine.settle()
        moves[turn // 20] = watched.status.moves
    assert 0 < moves[0] == moves[1] < 20


def test_a_growing_graph_is_planned_with_room_for_what_comes_next():
    watched = Watched(parts=4)
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(150, 10))
    watched.machine.apply(VertexAdd(str(v), links=[str(u) for u in grid[v] if u < v]) for v in grid)
    assert watched.requests[-1].problem.forecasts > 0
    watched.machine.settle()
    assert watched.requests[-1].problem.forecasts == 0
    assert watched.status.cut <= 60  # three straight cuts make 30


def test_a_small_change_to_a_large_quiet_graph_is_planned_in_its_region():
    watched = Watched(parts=4)
    ring = [VertexAdd(str(v), part=str(v // 2000), links=[str(max(0, v - 1))]) for v in range(8000)]
    watched.machine.apply(ring)
    watched.machine.settle()
    watched.machine.apply([LinkAdd("1000", "7000", weight=50)])
    watched.machine.settle()
    part = queries.assignment(watched.machine)
    assert part["1000"] == part["7000"]
    assert watched.requests[-1].problem.vertices < 1000


def test_a_plan_is_due_again_after_the_planner_fails():
    machine = Machine(Settings(parts=2))
    machine.apply([LinkAdd("a", "b"), LinkAdd("b", "c"), LinkAdd("c", "d")])
    lost = machine.plan_request(quiet=True)
    machine.abandon_plan()
    assert machine.plan_request(quiet=True).effort == lost.effort


def test_a_graph_that_cuts_nothing_is_not_planned_for_as_it_grows():
    watched = Watched(parts=4)
    pairs = [VertexAdd(f"{side}{v}", part=str(v % 4)) for v in range(400) for side in "ab"]
    watched.machine.apply([*pairs, *(LinkAdd(f"a{v}", f"b{v}") for v in range(400))])
    assert watched.requests == []
    watched.machine.apply([LinkAdd("a0", "a1")] * 100)
    assert watched.status.cut == 0


@pytest.mark.parametrize(("u", "v", "is_replaced"), [("0", "1", False), ("0", "150", True)])
def test_a_plan_that_has_yet_to_gain_gives_way_only_to_a_worsening_cut(u, v, is_replaced):
    machine = Machine(Settings(parts=2, max_moves=1))
    ring = [VertexAdd(str(v), part=str(v // 100)) for v in range(200)]
    machine.apply([*ring, *(LinkAdd(str(v), str((v + 1) % 200)) for v in range(200))])
    machine.plan_request()
    shift = [MoveGroup(array("i", [v]), array("i", [1]), 0.0) for v in (99, 98, 97)]
    assert len(machine.adopt(shift).decisions) == 1
    machine.apply([LinkAdd(u, v)] * 50)
    assert (machine.plan_request() is not None) == is_replaced
