"""Orders the moves to a target assignment, and cuts them into groups that keep every rule.

A *step* makes the best move left, then whatever moves that forces: out of a part that it
overfilled, away from a conflict, or in exchange for a replica. Between steps the assignment is
valid. Gains are kept current, so a cluster peels off from its edge. A group ends once its steps
have repaid their price, or where a round is full, and the plan ends where the net gain peaks: moves
that the target holds by accident are left out.
"""

from __future__ import annotations

from array import array

from cutline.graph.columns import floats, ints
from cutline.graph.heap import Heap
from cutline.partition.flows.gains import FlowGains
from cutline.partition.gains import PartitionedGraph
from cutline.partition.problem import MoveGroup, Plan
from cutline.partition.tuning import TUNING


class MoveOrder:
    """`graph` starts at home, within its limits and floors. `prices` are those of the moves."""

    def __init__(
        self,
        graph: PartitionedGraph,
        flows: FlowGains | None,
        target: array[int],
        prices: array[float],
        most: int,
        real: int,
        stepwise: bool,
    ) -> None:
        self.graph, self.target, self.prices, self.most = graph, target, prices, most
        self.flows = flows
        self.real = real  # later vertices are forecasts
        self.stepwise = stepwise  # as in `Problem`
        self.length = 0
        self.list_moves()

    def list_moves(self) -> None:
        graph = self.graph
        leaving = ints(graph.parts)
        self.total = 0
        for v in range(graph.vertices):
            if self.target[v] != graph.part[v]:
                leaving[graph.part[v]] += 1
                self.total += 1
        self.position = ints(graph.vertices, -1)  # -1 once a vertex has no move pending
        self.exits = [Heap(leaving[p], self.position) for p in range(graph.parts)]
        self.sources = Heap(graph.parts, ints(graph.parts, -1))  # by the best of their exits
        self.trail = ints(self.total)
        self.origin = ints(self.total)
        self.gains = floats(self.total)
        self.bonus = floats(self.total)  # worth a move, though no part of the objective
        for v in range(graph.vertices):
            if self.target[v] != graph.part[v]:
                self.rank(v)

    def plan(self, allowance: int, aim: int | None) -> Plan:
        """The groups of the best order with at most `allowance` moves.

        `aim` is about the most moves that can be played before the plan is stale.
        """
        # Where rounds are too few for the plan, a group that waits for the next one wastes room.
        fills_rounds = aim is not None and self.total > TUNING.move_order.backlog * aim
        ends = []
        first, best_length, net, best_net = 0, 0, 0.0, 0.0
        wasted = in_round = 0
        smallest = self.total // TUNING.move_order.groups
        while self.sources.size > 0 and wasted <= 4 * self.total:
            before = self.length
            if not self.step(min(before + self.most, allowance)):
                wasted += self.length - before
                self.undo(before)
                continue
            added = self.real_moves(before)
            if (in_round + added if fills_rounds else self.length - first) > self.most:
                ends.append(before)
                first, in_round = before, 0
            in_round += added
            for i in range(before, self.length):
                self.graph.constraints.tolerate(self.trail[i])
                net += self.gains[i] + self.bonus[i] - self.prices[self.trail[i]]
            if net > best_net:
                best_net, best_length = net, self.length
                if self.length - first >= smallest:
                    ends.append(self.length)
                    first = self.length
        return self.groups([end for end in ends if end < best_length] + [best_length])

    def real_moves(self, first: int) -> int:
        count = 0
        for i in range(first, self.length):
            count += self.trail[i] < self.real
        return count

    def groups(self, ends: list[int]) -> Plan:
        plan = []
        first = 0
        for end in ends:
            group = MoveGroup(array("i"), array("i"), 0.0)
            gain = 0.0
            for i in range(first, end):
                if self.trail[i] < self.real:
                    group.vertices.append(self.trail[i])
                    group.targets.append(self.target[self.trail[i]])
                    gain += self.gains[i]
            group.gain = gain
            if group.vertices:
                plan.append(group)
            first = end
        return plan

    def step(self, longest: int) -> bool:
        """Says whether it reached a valid assignment with the trail no longer than `longest`."""
        first = checked = self.length
        self.advance(self.best_exit(self.sources.items[0]))
        while checked < self.length <= longest:
            if self.is_valid_after(checked):
                checked += 1
                continue
            forced = self.forced_by(checked)
            if forced < 0:
                return False
            self.advance(forced)
        if self.length > longest:
            return False
        constraints = self.graph.constraints
        return not self.stepwise or constraints.has_safe_order(
            self.trail, self.origin, first, checked
        )

    def is_valid_after(self, at: int) -> bool:
        """Whether all that move `at` broke has been mended."""
        constraints, v = self.graph.constraints, self.trail[at]
        return (
            constraints.blocker(v) < 0
            and constraints.worsened_rule(v) < 0
            and constraints.overload(self.graph.part[v]) == 0
            and constraints.shortage(self.origin[at]) == 0
        )

    def forced_by(self, at: int) -> int:
        """A vertex whose pending move would mend what move `at` broke, or -1."""
        graph, v = self.graph, self.trail[at]
        blocker = graph.constraints.blocker(v)
        if blocker >= 0:
            return blocker if self.position[blocker] >= 0 else -1
        rule = graph.constraints.worsened_rule(v)
        if rule >= 0:
            return graph.constraints.best_mender(rule, self.target, self.position)
        if graph.constraints.overload(graph.part[v]) > 0:
            return self.best_exit(graph.part[v])
        for u in range(graph.vertices):
            if self.target[u] == self.origin[at] and self.position[u] >= 0:
                return u
        return -1

    def best_exit(self, p: int) -> int:
        exits = self.exits[p]
        return exits.items[0] if exits.size > 0 else -1

    def advance(self, v: int) -> None:
        graph = self.graph
        self.trail[self.length], self.origin[self.length] = v, graph.part[v]
        violation_cost, graph.violation_cost = graph.violation_cost, 0.0
        self.gains[self.length] = self.gain(v)
        graph.violation_cost = violation_cost
        expected = self.expected_gain(v)
        self.gains[self.length] -= expected
        ended = graph.constraints.violations_ended(v, self.target[v])
        self.bonus[self.length] = expected + violation_cost * ended
        self.length += 1
        source, target = graph.part[v], self.target[v]
        exits = self.exits[source]
        exits.drop(v)
        self.rank_source(source)
        self.move(v, target)
        self.rank_peers(v, source, target)
        for e in range(graph.links.start[v], graph.links.start[v + 1]):
            u = graph.links.column[e]
            if self.position[u] < 0:
                continue
            if not graph.routed:
                links = (self.target[u] == target) - (self.target[u] == source)
                links += (graph.part[u] == source) - (graph.part[u] == target)
                if links != 0:
                    exits = self.exits[graph.part[u]]
                    self.enqueue(u, exits.keys[self.position[u]] + links * graph.links.value[e])
            elif graph.degree(u) <= 256:
                self.rank(u)

    def gain(self, v: int) -> float:
        gain, flows = self.graph.gain(v, self.target[v]), self.flows
        if flows is not None and flows.group_of[v] >= 0:
            gain += flows.gain(flows.group_of[v], 1, self.graph.part[v], self.target[v])
        return gain

    def move(self, v: int, target: int) -> None:
        if self.flows is not None and self.flows.group_of[v] >= 0:
            self.flows.move(self.flows.group_of[v], 1, self.graph.part[v], target)
        self.graph.move(v, target)

    def rank_peers(self, v: int, source: int, target: int) -> None:
        """Those that v's group has flows with, if their moves touch the parts that v's did."""
        flows = self.flows
        if flows is None or flows.group_of[v] < 0:
            return
        for e in range(flows.start[flows.group_of[v]], flows.start[flows.group_of[v] + 1]):
            for i in range(
                flows.members.start[flows.peer[e]], flows.members.start[flows.peer[e] + 1]
            ):
                u = flows.members.column[i]
                here, there = self.graph.part[u], self.target[u]
                if self.position[u] >= 0 and (source in (here, there) or target in (here, there)):
                    self.rank(u)

    def expected_gain(self, v: int) -> float:
        """What v's move gains on links to forecasts."""
        graph = self.graph
        gain = 0.0
        if self.real < graph.vertices:
            for e in range(graph.links.start[v], graph.links.start[v + 1]):
                if graph.links.column[e] >= self.real:
                    p = graph.part[graph.links.column[e]]
                    gain += graph.links.value[e] * ((p == self.target[v]) - (p == graph.part[v]))
        return gain

    def undo(self, length: int) -> None:
        """Takes back a failed step. The vertex that began it stays at home for good."""
        while self.length > length:
            self.length -= 1
            self.move(self.trail[self.length], self.origin[self.length])
            if self.length > length:
                self.rank(self.trail[self.length])

    def rank(self, v: int) -> None:
        self.enqueue(v, self.gain(v) - self.prices[v])

    def enqueue(self, v: int, key: float) -> None:
        exits = self.exits[self.graph.part[v]]
        was_first = self.position[v] == 0
        exits.put(v, key)
        if was_first or self.position[v] == 0:
            self.rank_source(self.graph.part[v])

    def rank_source(self, p: int) -> None:
        exits = self.exits[p]
        if exits.size > 0:
            self.sources.put(p, exits.keys[0])
        else:
            self.sources.drop(p)
