"""The bill: what was really paid for remote traffic and for moves.

A call is billed where its ends are once they both have parts. A gauge is a rate, billed as event
time passes. Under `--moves shadow` a second account bills the engine's own assignment, and in other
modes it copies the first, so the two always cover the same traffic.
"""

from __future__ import annotations

from collections import deque
from itertools import pairwise

from msgspec import Struct

from cutline.engine.state.layout import Layout
from cutline.engine.state.snapshot import SnapshotReader, SnapshotWriter
from cutline.engine.state.state import State
from cutline.graph.columns import floats, lengthen
from cutline.graph.sums import Sums

RECENT_SECONDS = 3600.0
CHECKPOINT_SECONDS = 60.0

# The totals. Gauges run up the first three, each at a rate.
TRAFFIC, REMOTE, SHADOW_REMOTE, MOVES, SHADOW_MOVES = 0, 1, 2, 3, 4
TRANSACTIONS, DISTRIBUTED, SHADOW_DISTRIBUTED = 5, 6, 7
RATES, TOTALS = 3, 8


class SavedBill(Struct):
    totals: list[float]
    checkpoints: list[tuple[float, list[float]]]
    next_checkpoint: float


class Billing:
    def __init__(self, state: State) -> None:
        self.state = state
        self.totals = floats(TOTALS)
        self.until = 0.0  # the elapsed time up to which gauges are billed
        self.checkpoints: deque[tuple[float, list[float]]] = deque([(0.0, [0.0] * TOTALS)])
        self.next_checkpoint = CHECKPOINT_SECONDS
        self.unbilled: list[tuple[int, int, float, float, float]] = []
        self.unbilled_transaction: tuple[list[int], float] | None = None
        self.rates = Sums(RATES)
        self.link_rates = floats(0)  # what each link adds to `rates`
        self.routes_version = 0

    def call(self, u: int, v: int, weight: float, request: float, response: float) -> None:
        state = self.state
        if state.actual.part[u] < 0 or state.actual.part[v] < 0:
            self.unbilled.append((u, v, weight, request, response))
        else:
            self._bill(u, v, weight, request, response)

    def transaction(self, members: list[int], weight: float) -> None:
        self.unbilled_transaction = members, weight

    def flow_call(self, slot: int, weight: float, request: float, response: float) -> float:
        """Bills traffic on a flow, and returns what it costs in the intended layout."""
        state = self.state
        cost = state.actual.flows.cost_of(slot, weight, request, response)
        intended = state.intended.flows.cost_of(slot, weight, request, response)
        self._charge(weight, cost, intended if state.shadows else cost)
        return intended

    def flush(self) -> None:
        """Bills the calls that waited for their ends to be placed. Nothing may have moved yet."""
        if self.unbilled or self.unbilled_transaction is not None:
            self._bill_waiting()

    def _bill_waiting(self) -> None:
        for u, v, weight, request, response in self.unbilled:
            self._bill(u, v, weight, request, response)
        self.unbilled.clear()
        if self.unbilled_transaction is not None:
            members, weight = self.unbilled_transaction
            self._bill_transaction(members, weight)
            self.unbilled_transaction = None

    def move(self, vertex: int) -> None:
        """Of a vertex that has really moved."""
        self.totals[MOVES] += self.state.vertices.move_cost[vertex]
        if not self.state.shadows:
            self.shadow_move(vertex)

    def shadow_move(self, vertex: int) -> None:
        self.totals[SHADOW_MOVES] += self.state.vertices.move_cost[vertex]

    def align_shadow(self) -> None:
        """Forgets what an earlier spell in shadow would have paid."""
        self.totals[SHADOW_REMOTE] = self.totals[REMOTE]
        self.totals[SHADOW_MOVES] = self.totals[MOVES]
        self.totals[SHADOW_DISTRIBUTED] = self.totals[DISTRIBUTED]
        for _, totals in self.checkpoints:
            totals[SHADOW_DISTRIBUTED] = totals[DISTRIBUTED]
            totals[SHADOW_REMOTE], totals[SHADOW_MOVES] = totals[REMOTE], totals[MOVES]

    def relocate(self, vertex: int) -> None:
        """Notes that the vertex's gauges may now be billed otherwise."""
        links = self.state.links
        half = links.first[vertex] if len(self.state.gauges.weight) else -1
        while half >= 0:
            self.state.dirty.gauges.add(half >> 1)
            half = links.following[half]

    def accrue(self, elapsed: float) -> None:
        """Bills the gauges up to this time. Call it before anything changes at that time."""
        if elapsed <= self.until:
            return
        is_checkpoint = elapsed >= self.next_checkpoint
        if is_checkpoint:
            self._checkpoint()
        if len(self.state.gauges.weight):
            self._update_rates()
            for kind in range(RATES):
                self.totals[kind] += max(0.0, self.rates.value[kind]) * (elapsed - self.until)
        if self.state.flows.total_rate() > 0:
            self._accrue_flows(elapsed - self.until)
        self.until = elapsed
        if is_checkpoint:
            self._checkpoint()
            self.next_checkpoint = elapsed + CHECKPOINT_SECONDS

    def recent(self) -> list[float]:
        """The totals of the last `RECENT_SECONDS`, right to about a minute."""
        start, now = self.until - RECENT_SECONDS, list(self.totals)
        for (early, before), (late, after) in pairwise([*self.checkpoints, (self.until, now)]):
            if early <= start < late:
                passed = (start - early) / (late - early)
                return [
                    n - b - passed * (a - b) for n, b, a in zip(now, before, after, strict=True)
                ]
        return now

    def accounts(self, totals: list[float], shadow: bool) -> tuple[float, float, float]:
        """The traffic, what was remote and the moves, out of `totals` or `recent`."""
        if shadow:
            return totals[TRAFFIC], totals[SHADOW_REMOTE], totals[SHADOW_MOVES]
        return totals[TRAFFIC], totals[REMOTE], totals[MOVES]

    def transactions(self, totals: list[float], shadow: bool) -> tuple[float, float]:
        """The weight of all transactions and of the distributed ones, as for `accounts`."""
        return totals[TRANSACTIONS], totals[SHADOW_DISTRIBUTED if shadow else DISTRIBUTED]

    def cost(
        self, layout: Layout, u: int, v: int, weight: float, request: float, response: float
    ) -> float:
        """Of calls from u to v, if they were made now."""
        a, b = layout.part[u], layout.part[v]
        if a == b or a < 0 or b < 0:
            return 0.0
        if self.state.prices_routes:
            return self.state.routes.costs().cost(a, b, weight, request, response)
        return weight

    def rate(self, layout: Layout, link: int) -> float:
        """What the link's gauge costs in a second."""
        gauges, ends = self.state.gauges, self.state.links.ends
        if gauges.weight[link] <= 0:
            return 0.0
        sent = received = 0.0
        if len(gauges.sent):
            sent, received = gauges.sent[2 * link], gauges.sent[2 * link + 1]
        u, v = ends[2 * link], ends[2 * link + 1]
        return self.cost(layout, u, v, gauges.weight[link], sent, received)

    def _bill(self, u: int, v: int, weight: float, request: float, response: float) -> None:
        state = self.state
        cost = shadow_cost = self.cost(state.actual, u, v, weight, request, response)
        if state.shadows:
            shadow_cost = self.cost(state.intended, u, v, weight, request, response)
        self._charge(weight, cost, shadow_cost)

    def _accrue_flows(self, seconds: float) -> None:
        state = self.state
        rate = state.actual.flows.rate()
        shadow_rate = state.intended.flows.rate() if state.shadows else rate
        self._charge(state.flows.total_rate() * seconds, rate * seconds, shadow_rate * seconds)

    def _charge(self, traffic: float, remote: float, shadow_remote: float) -> None:
        self.totals[TRAFFIC] += traffic
        self.totals[REMOTE] += remote
        self.totals[SHADOW_REMOTE] += shadow_remote

    def _bill_transaction(self, members: list[int], weight: float) -> None:
        state = self.state
        self.totals[TRAFFIC] += weight
        self.totals[TRANSACTIONS] += weight
        self._charge_members(state.actual, members, weight, REMOTE, DISTRIBUTED)
        shadow = state.intended if state.shadows else state.actual
        self._charge_members(shadow, members, weight, SHADOW_REMOTE, SHADOW_DISTRIBUTED)

    def _charge_members(
        self, layout: Layout, members: list[int], weight: float, remote: int, distributed: int
    ) -> None:
        """The first member with a part calls the others at once, and pays for the dearest call."""
        first, dearest, is_distributed = -1, 0.0, False
        for member in members:
            if layout.part[member] < 0:
                continue
            if first < 0:
                first = member
            elif layout.part[member] != layout.part[first]:
                dearest = max(dearest, self.cost(layout, first, member, weight, 0.0, 0.0))
                is_distributed = True
        if is_distributed:
            self.totals[remote] += dearest
            self.totals[distributed] += weight

    def _checkpoint(self) -> None:
        """One is taken on each side of a step in time, so that gauges are linear between them."""
        self.checkpoints.append((self.until, list(self.totals)))
        while self.checkpoints[1][0] <= self.until - RECENT_SECONDS:
            self.checkpoints.popleft()

    def _update_rates(self) -> None:
        state = self.state
        if len(self.link_rates) < RATES * len(state.gauges.weight):
            lengthen(self, "link_rates", RATES * len(state.gauges.weight), 0.0)
        if self.routes_version != state.routes.version:  # as it is after any change to the parts
            self.routes_version = state.routes.version
            for link in range(state.links.slots):
                self._update_link(link)
        else:
            for link in sorted(state.dirty.gauges):
                self._update_link(link)
        state.dirty.gauges.clear()

    def _update_link(self, link: int) -> None:
        state = self.state
        remote = self.rate(state.actual, link)
        self._set_rate(link, TRAFFIC, state.gauges.weight[link])
        self._set_rate(link, REMOTE, remote)
        self._set_rate(
            link, SHADOW_REMOTE, self.rate(state.intended, link) if state.shadows else remote
        )

    def _set_rate(self, link: int, kind: int, rate: float) -> None:
        if rate != self.link_rates[RATES * link + kind]:
            self.rates.add(kind, -self.link_rates[RATES * link + kind])
            self.rates.add(kind, rate)
            self.link_rates[RATES * link + kind] = rate

    def save(self, out: SnapshotWriter) -> None:
        out.header["bill"] = SavedBill(
            list(self.totals), list(self.checkpoints), self.next_checkpoint
        )

    def load(self, saved: SnapshotReader) -> None:
        """A store from before there was a bill starts one now."""
        self.until = elapsed = self.state.clock.elapsed
        fresh = SavedBill([0.0] * TOTALS, [(elapsed, [0.0] * TOTALS)], elapsed)
        bill = saved.newer_field("bill", SavedBill, fresh)
        self.checkpoints, self.next_checkpoint = deque(bill.checkpoints), bill.next_checkpoint
        for kind in range(TOTALS):
            self.totals[kind] = bill.totals[kind]
