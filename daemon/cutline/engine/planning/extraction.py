"""Copies the live state, or the part of it around recent changes, into a `Problem`.

In a region, everything outside is one fixed *anchor* vertex for each part, which carries the part's
other load, its other members of groups and the links that leave the region. A vertex that waits for
a part is a placeholder, like a free slot. The planner needs to know nothing of this.
"""

from __future__ import annotations

from array import array
from math import inf

from cutline.engine.state.groups import Group, Spread
from cutline.engine.state.rules import Rules
from cutline.engine.state.selectors import Selector
from cutline.engine.state.state import State
from cutline.graph.columns import copied, floats, ints, underlying
from cutline.partition.problem import FlowTable, GroupFlow, GroupRule, Problem, Transport
from cutline.partition.tuning import TUNING


class ProblemBuilder:
    """Builds one problem. Its vertex i is the slot `slots[i]`, and anchors come after those."""

    def __init__(self, state: State, rules: Rules, at: int) -> None:
        self.state = state
        self.rules = rules
        self.at = at
        self.slots = ints(0)
        self.anchors = 0
        self.ends, self.conflicts = ints(0), ints(0)
        self.weights, self.sent = floats(0), floats(0)
        self.group_rules: list[GroupRule] = []
        self.members = ints(0)
        self.values: dict[tuple[str, frozenset[int] | None], array[int]] = {}

    def take_every_slot(self) -> None:
        self.slots = ints(len(self.state.vertices.ids))
        for vertex in range(len(self.slots)):
            self.slots[vertex] = vertex

    def homes(self) -> array[int]:
        """The part of each of the `slots`, and 0 for a placeholder."""
        homes = ints(len(self.slots))
        for index in range(len(self.slots)):
            homes[index] = max(0, self.state.intended.part[self.slots[index]])
        return homes

    def whole(self, may_share: bool = False) -> Problem:
        """Mostly block copies. One that shares the state's links is good until the next input."""
        state = self.state
        self.take_every_slot()
        self.ends, self.weights = underlying(state.links.ends), underlying(state.weights.weight)
        is_plain = state.settings.objective == "min-cut" and state.forecast is None
        has_waiting = state.intended.placed < len(state.vertices.slots)
        if not (may_share and is_plain) or has_waiting:
            self.ends = copied(self.ends, 2 * state.links.slots)
            self.weights = copied(self.weights, state.links.slots)
        if state.prices_routes:
            self.sent = copied(state.weights.sent, 2 * state.links.slots)
        if state.forecast is not None:
            self._weigh_by_forecast(self.weights, self.sent)
        if has_waiting:
            self._drop_waiting_links()
        for pair in range(state.conflicts.pairs.slots):
            u, v = state.conflicts.pairs.ends[2 * pair], state.conflicts.pairs.ends[2 * pair + 1]
            if u >= 0 and self._is_placed(u) and self._is_placed(v):
                self.conflicts.extend((u, v))
        for group in state.groups.by_name.values():
            self._copy_group(group, None)
        problem = self._problem()
        problem.flows = self._flows()
        return problem

    def around(self, seeds: array[int], most_links: int) -> Problem:
        """The seeds and what lies nearest to them, as far as `most_links` half-links go."""
        inside = self._grow(seeds, most_links)
        self.slots = array("i", inside)
        self.anchors = self.state.limits.size
        for index in range(len(self.slots)):
            self._copy_links(index, inside)
            self._copy_conflicts(index, inside)
        for group in dict.fromkeys(map(self.state.groups.of.get, inside)):
            if group is not None:
                self._copy_group(group, inside)
        return self._problem()

    def capacities(self) -> array[float]:
        """The hard part of a problem's limits."""
        limits = self.state.limits
        return copied(limits.capacity, limits.size * limits.width)

    def newcomers(self, changed: array[int], births: int) -> dict[int, float]:
        """The linked vertices that came after so many births, each with the weight of one link."""
        state, found = self.state, {}
        for vertex in changed:
            half = state.links.first[vertex]
            if (
                half >= 0
                and self._is_placed(vertex)
                and not state.vertices.existed_at(vertex, births)
            ):
                found[vertex] = state.weights.weight[half >> 1]
        return found

    def _weigh_by_forecast(self, weights: array[float], sent: array[float]) -> None:
        for link in range(len(weights)):
            if weights[link] > 0:
                expected = self.state.planned_weight(link)
                if len(sent):
                    sent[2 * link] *= expected / weights[link]
                    sent[2 * link + 1] *= expected / weights[link]
                weights[link] = expected

    def _is_placed(self, vertex: int) -> bool:
        return self.state.intended.part[vertex] >= 0

    def _drop_waiting_links(self) -> None:
        links = self.state.links
        for vertex in range(len(self.slots)):
            half = -1 if self._is_placed(vertex) else links.first[vertex]
            while half >= 0:
                self.weights[half >> 1] = 0.0
                half = links.following[half]

    def _grow(self, seeds: array[int], room: int) -> dict[int, int]:
        links = self.state.links
        inside: dict[int, int] = {}
        queue = list(seeds)
        for vertex in queue:
            if room <= 0:
                break
            if vertex in inside or not self._is_placed(vertex) or links.degree[vertex] > room:
                continue
            inside[vertex] = len(inside)
            room -= links.degree[vertex] + 1
            half = links.first[vertex]
            while half >= 0:
                queue.append(links.ends[half ^ 1])
                half = links.following[half]
        return inside

    def _number(self, vertex: int, inside: dict[int, int]) -> int:
        """Its own number or its anchor's; -1 if it has no part."""
        if not self._is_placed(vertex):
            return -1
        number = inside.get(vertex)
        return len(inside) + self.state.intended.part[vertex] if number is None else number

    def _copy_links(self, index: int, inside: dict[int, int]) -> None:
        state = self.state
        has_bytes = state.prices_routes and len(state.weights.sent) > 0
        copies: dict[int, int] = {}  # links to one anchor merge
        half = state.links.first[self.slots[index]]
        while half >= 0:
            other = self._number(state.links.ends[half ^ 1], inside)
            if other > index:
                link = copies.setdefault(other, len(self.weights))
                if link == len(self.weights):
                    self.ends.extend((index, other))
                    self.weights.append(0.0)
                    if has_bytes:
                        self.sent.extend((0.0, 0.0))
                self.weights[link] += state.weights.weight[half >> 1]
                if has_bytes:
                    self.sent[2 * link] += state.weights.sent[half]
                    self.sent[2 * link + 1] += state.weights.sent[half ^ 1]
            half = state.links.following[half]

    def _copy_conflicts(self, index: int, inside: dict[int, int]) -> None:
        others = set()
        for other, _ in self.state.conflicts.pairs.around(self.slots[index]):
            others.add(self._number(other, inside))
        for other in sorted(others):
            if other > index:
                self.conflicts.extend((index, other))

    def _copy_group(self, group: Group, inside: dict[int, int] | None) -> None:
        for spread in group.ruled:
            if spread.max_per:
                self._add_rule(group, spread, False, inside)
            if spread.max_skew:
                self._add_rule(group, spread, True, inside)

    def _add_rule(
        self, group: Group, spread: Spread, skew: bool, inside: dict[int, int] | None
    ) -> None:
        usable = self.state.groups.usable_values(group, spread) if skew else None
        key = spread.label.name, usable
        if key not in self.values:
            self.values[key] = self._numbered_values(spread, usable)
        for vertex in sorted(group.members):
            if self._is_placed(vertex):
                self.members.append(vertex if inside is None else self._number(vertex, inside))
                self.members.append(len(self.group_rules))
        limit = spread.max_skew if skew else spread.max_per
        self.group_rules.append(GroupRule(self.values[key], limit, skew))

    def _numbered_values(self, spread: Spread, usable: frozenset[int] | None) -> array[int]:
        """Each part's value, numbered without gaps; -1 unless it is among the `usable`."""
        values = ints(self.state.limits.size, -1)
        numbers: dict[int, int] = {}
        for part in range(self.state.limits.size):
            value = spread.label.value_of[part]
            if value >= 0 and (usable is None or value in usable):
                values[part] = numbers.setdefault(value, len(numbers))
        return values

    def _flows(self) -> FlowTable | None:
        """Those that count: they have a weight, and members with parts at both ends."""
        state, weights, flows = self.state, self.state.flows.weights, []
        census = state.intended.census
        numbers: dict[Group, int] = {}
        for slot in [] if state.maximises else state.flows.slots():
            flow, calls = state.flows.at(slot), state.planned_flow_weight(slot)
            if calls > 0 and census.by_part(flow.source) and census.by_part(flow.target):
                source = numbers.setdefault(flow.source, len(numbers))
                target = numbers.setdefault(flow.target, len(numbers))
                factor = calls / weights.weight[slot]
                sent = factor * weights.bytes_along(2 * slot)
                received = factor * weights.bytes_along(2 * slot + 1)
                by_zone = flow.scope == "zone"
                flows.append(
                    GroupFlow(source, target, flow.routing, by_zone, calls, sent, received)
                )
        if not flows:
            return None
        group_of = ints(len(self.slots), -1)
        for group, number in numbers.items():
            for vertex in group.members:
                if self._is_placed(vertex):
                    group_of[vertex] = number
        return FlowTable(group_of=group_of, flows=flows, sites=state.flows.site_keys())

    def _allowed(self) -> dict[int, bytes]:
        selectors, allowed = self.state.selectors, {}
        masks: dict[Selector, bytes] = {}
        for index in range(len(self.slots) if selectors.of else 0):
            selector = selectors.of.get(self.slots[index])
            if selector is not None:
                if selector not in masks:
                    masks[selector] = bytes(selectors.mask_of(selector))
                allowed[index] = masks[selector]
        return allowed

    def _problem(self) -> Problem:
        state, size = self.state, len(self.slots) + self.anchors
        home, fixed, costs = ints(size), bytearray(b"\1") * size, floats(size, 1.0)
        for index in range(len(self.slots)):
            vertex = self.slots[index]
            if state.intended.part[vertex] >= 0:
                home[index] = state.intended.part[vertex]
                cost = state.vertices.move_cost[vertex]
                fixed[index] = 0 if self.rules.may_move(vertex) else 1
                costs[index] = cost * state.price_factor(vertex, self.at)
        for part in range(self.anchors):
            home[len(self.slots) + part] = part
        kinds, examples = self._kinds()
        limits, floors = self._bounds()
        return Problem(
            vertices=size,
            parts=state.limits.size,
            ends=self.ends,
            weights=self.weights,
            objective=state.settings.objective,
            transport=self._transport(),
            resources=state.limits.width,
            loads=self._loads(examples),
            kinds=kinds,
            limits=limits,
            floors=floors,
            closed=frozenset([p for p in range(state.limits.size) if not state.limits.accepts(p)]),
            conflicts=self.conflicts,
            allowed=self._allowed(),
            group_rules=self.group_rules,
            members=self.members,
            stepwise=state.holds_room,
            home=copied(home, size),
            fixed=bytes(fixed),
            move_costs=copied(costs, size),
        )

    def _kinds(self) -> tuple[array[int] | None, list[int]]:
        """Groups the parts that every vertex loads alike, and gives one part of each group."""
        if not self.state.demands.overrides:
            return None, [-1]
        keys = {key for overrides in self.state.demands.overrides.values() for key in overrides}
        kinds = ints(self.state.limits.size)
        examples: list[int] = []
        numbers: dict[tuple[str | None, ...], int] = {}
        for index, part in self.state.parts.items():
            kind = tuple([key if key in keys else None for key in (part.name, part.kind)])
            kinds[index] = numbers.setdefault(kind, len(numbers))
            if len(examples) < len(numbers):
                examples.append(index)
        return kinds, examples

    def _loads(self, examples: list[int]) -> array[float]:
        state, width, size = self.state, self.state.limits.width, len(self.slots) + self.anchors
        loads = floats(len(examples) * size * width)
        for kind in range(len(examples)):
            example, start = examples[kind], kind * size * width
            anchors = start + len(self.slots) * width
            for cell in range(self.anchors * width):
                loads[anchors + cell] = state.intended.loads.value[cell]
            for index in range(len(self.slots)):
                vertex = self.slots[index]
                for resource in range(width if self._is_placed(vertex) else 0):
                    amount = state.demands.amount(vertex, example, resource)
                    loads[start + index * width + resource] = amount
                    if self.anchors:
                        part = state.intended.part[vertex]
                        cell = anchors + part * width + resource
                        here = state.demands.amount(vertex, part, resource)
                        loads[cell] = max(0.0, loads[cell] - here)
        return copied(loads, len(loads))

    def _bounds(self) -> tuple[array[float], array[float]]:
        state, limits, layout = self.state, self.state.limits, self.state.intended
        kept = 0.0
        if limits.balanced and not state.settings.pack and not state.prices_routes:
            kept = max(0.0, TUNING.plans.floor_share - (state.settings.balance_slack or 0.0))
        upper, lower = floats(0), floats(0)
        for part in range(limits.size):
            for resource in range(limits.width):
                load = layout.load_on(part, resource)
                is_open = limits.accepts(part)
                upper.append(limits.limit(layout, part, resource, 0.0) if is_open else inf)
                floor = kept * limits.share(layout, part, resource, 0.0)
                if not state.demands.irregular:
                    floor //= 1
                lower.append(min(load, floor) if is_open and kept else 0.0)
        return upper, lower

    def _transport(self) -> Transport | None:
        if not self.state.prices_routes:
            return None
        round_trip, per_byte = self.state.routes.copies()
        return Transport(
            round_trip=round_trip,
            per_byte=per_byte,
            sent=self.sent or None,
        )
