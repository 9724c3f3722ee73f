"""Whether a vertex may leave its part or enter another, and why not.

Whatever places, repairs, plans, dispatches or explains asks here, and decides no rule itself. In
order of precedence the rules are: pins and `allow`, capacity, conflicts and group rules, drains,
balance. Questions are about the intended layout, except whether a move may start. That is about the
actual one, and about every way in which the moves in flight may end.
"""

from __future__ import annotations

from cutline.engine.state.conflicts import BY_RULE
from cutline.engine.state.groups import Spread
from cutline.engine.state.pending_moves import PendingMoves
from cutline.engine.state.spread_checks import SpreadCheck
from cutline.engine.state.state import State
from cutline.graph.columns import ints, next_capacity


class Fit:
    """How far a vertex on a part would break each rule that can be bent, gravest first."""

    def __init__(self) -> None:
        self.overflow = 0.0  # past capacity
        self.risks = 0  # of the `conflicts`, those that are there before intended moves are made
        self.conflicts = 0  # vertices that it must be apart from, and breaches of group rules
        self.excess = 0.0  # past the balance limit
        self.failures = 0  # no rule, but a reason to prefer another part: moves into it that failed

    def is_clean(self) -> bool:
        return self.keeps_rules() and self.excess == 0

    def keeps_rules(self) -> bool:
        """Those that come before a drain."""
        return self.overflow == 0 and self.conflicts == 0

    def compare(self, other: Fit, is_urgent: bool) -> int:
        """Negative if this one is better. That an urgent move arrives comes before balance."""
        if self.overflow != other.overflow:
            return -1 if self.overflow < other.overflow else 1
        if self.risks != other.risks:
            return self.risks - other.risks
        if self.conflicts != other.conflicts:
            return self.conflicts - other.conflicts
        if self.excess != other.excess and not (is_urgent and self.failures != other.failures):
            return -1 if self.excess < other.excess else 1
        return self.failures - other.failures


class Rules:
    def __init__(self, state: State, pending: PendingMoves) -> None:
        self.state = state
        self.pending = pending
        self.held = pending.held
        self.failures = pending.failures
        self.vertex = -1  # the one in focus
        self.mask: bytearray | None = None  # the parts that its `allow` matches
        self.few_parts: list[int] | None = None  # the same, if there are few
        self.conflicts = ints(0)  # its conflicts, by part
        self.risks = ints(0)  # likewise, but by where the others are or are flying to
        self.counted: list[int] = []  # the parts where either is not 0
        self.checks: list[SpreadCheck] = []  # of its group's rules; kept for the next vertex
        self.settled_checks = self.all_checks = 0  # those in between are about moves in flight
        self.mending: Spread | None = None  # while set, a move must mend this to have no conflict
        self.heeds_target = False  # set for moves that only improve, as against repairs

    # Leaving

    def may_move(self, vertex: int) -> bool:
        """Whether a round may take the vertex from its part."""
        if self.heeds_target and self.state.target.names(vertex):
            return False
        pinned = self.state.vertices.is_pinned(vertex)
        return not pinned and self._is_free(vertex) and self._is_affordable(vertex)

    def may_follow_pin(self, vertex: int) -> bool:
        return self._is_free(vertex) and self.may_enter(vertex, self.state.vertices.pins[vertex])

    def why_held(self, vertex: int) -> list[str]:
        """What keeps the vertex from going anywhere."""
        state = self.state
        home, moving = state.intended.part[vertex], vertex in self.pending.intents
        is_resting = self.pending.is_resting(vertex)
        reasons = {
            "it is bound to its part": vertex in state.vertices.bound,
            "it is pinned": vertex in state.vertices.pins,
            "its part is cordoned": home >= 0 and state.limits.freezes(home),
            "its group has max_moving 0": self._is_grounded(vertex),
            "it is already on the move": moving,
            "it is backing off after a move that failed or was undone": is_resting and not moving,
            "its move cost passes a round's budget": not self._is_affordable(vertex),
        }
        return [reason for reason, holds in reasons.items() if holds]

    def _is_free(self, vertex: int) -> bool:
        part = self.state.intended.part[vertex]
        if part < 0 or self.state.limits.freezes(part) or (self.held and vertex in self.held):
            return False
        return not self.state.vertices.is_bound(vertex) and not self._is_grounded(vertex)

    def _is_grounded(self, vertex: int) -> bool:
        group = self.state.groups.group_of(vertex)
        return group is not None and group.max_moving == 0

    def _is_affordable(self, vertex: int) -> bool:
        return self.state.vertices.move_cost[vertex] <= self.state.most_move_cost

    # Entering

    def may_enter(self, vertex: int, part: int) -> bool:
        """By the rules that are never bent."""
        return self.state.limits.accepts(part) and self.state.selectors.allows(vertex, part)

    def required_part(self, vertex: int) -> int | None:
        """Where a vertex without a part must be placed, whatever else that breaks."""
        if not self.state.vertices.is_pinned(vertex):
            return None
        part = self.state.vertices.pins[vertex]
        return part if self.may_enter(vertex, part) else None

    def has_rules(self, vertex: int) -> bool:
        """Whether it matters which other vertices are beside it."""
        group = self.state.groups.group_of(vertex)
        has_conflicts = self.state.conflicts.pairs.first[vertex] >= 0
        return has_conflicts or (group is not None and len(group.ruled) > 0)

    def focus(self, vertex: int) -> None:
        """Prepares for questions about the vertex on any number of parts."""
        state = self.state
        self._reset(vertex)
        pairs = state.conflicts.pairs
        half = pairs.first[vertex]
        while half >= 0:
            part = state.intended.part[pairs.ends[half ^ 1]]
            if part >= 0:
                self._list(part)
                self.conflicts[part] += 1
            half = pairs.following[half]
        group = state.groups.group_of(vertex)
        if group is not None:
            for spread in group.ruled:
                check = self._next_check()
                check.settled(group, spread, state.intended, vertex, spread is self.mending)
        self.settled_checks = self.all_checks
        if state.intended.part[vertex] < 0 and state.holds_room and self.pending.intents:
            self._add_risks()  # it is there at once

    def admits(self, part: int) -> bool:
        """`may_enter`, for the vertex in focus."""
        return self.state.limits.accepts(part) and (self.mask is None or self.mask[part] != 0)

    def conflicts_on(self, part: int) -> int:
        count = self.conflicts[part] + self.risks[part]
        for index in range(self.all_checks):
            check = self.checks[index]
            count += check.breaches(part)
        return count

    def overflow_on(self, part: int) -> float:
        state, limits, vertex = self.state, self.state.limits, self.vertex
        overflow = limits.overflow_with(state.intended, part, vertex)
        if state.intended.part[vertex] < 0 and state.holds_room:  # it is there at once
            overflow = max(overflow, limits.overflow_with(state.actual, part, vertex))
        return overflow

    def fit(self, part: int, result: Fit) -> None:
        state = self.state
        result.overflow = self.overflow_on(part)
        result.conflicts = self.conflicts_on(part)
        result.risks = self._risks_on(part) if result.conflicts else 0
        result.excess = state.limits.excess_with(state.intended, part, self.vertex)
        result.failures = 0
        if self.failures and state.intended.part[self.vertex] >= 0:
            result.failures = self.failures.get(part, 0)

    def could_mend(self) -> bool:
        """Whether some move of the vertex in focus would help the spread that is being mended."""
        for index in range(self.settled_checks):
            check = self.checks[index]
            if check.spread is self.mending:
                return check.could_mend()
        return False

    def breached_spreads(self, part: int) -> list[Spread]:
        spreads = []
        for index in range(self.all_checks):
            check = self.checks[index]
            if check.breaches(part) and check.spread not in spreads:
                spreads.append(check.spread)
        return spreads

    def why_barred(self, part: int) -> list[str]:
        """What keeps the vertex in focus out of the part."""
        if not self.state.limits.accepts(part):
            return [f"the part is {self.state.parts[part].state}"]
        if not self.admits(part):
            return ["the part does not match its allow rule"]
        fit, reasons = Fit(), []
        self.fit(part, fit)
        if fit.overflow:
            reasons.append("the part has no capacity for it")
        elif fit.excess:
            reasons.append("the part is at its balance limit")
        if self.conflicts[part]:
            reasons.append(f"it must be apart from {self.conflicts[part]} of the part's vertices")
        for spread in self.breached_spreads(part):
            group = self.state.groups.of[self.vertex].name
            reasons.append(f"its group {group!r} has {spread.describe()}")
        return reasons

    def _reset(self, vertex: int) -> None:
        state = self.state
        self.vertex = vertex
        self.settled_checks = self.all_checks = 0
        selector = state.selectors.selector_of(vertex)
        self.mask = None if selector is None else state.selectors.mask_of(selector)
        self.few_parts = None if selector is None else selector.few
        for part in self.counted:
            self.conflicts[part] = self.risks[part] = 0
        self.counted.clear()
        if len(self.conflicts) < state.limits.size:
            self.conflicts = ints(next_capacity(state.limits.size))
            self.risks = ints(next_capacity(state.limits.size))

    def _list(self, part: int) -> None:
        if not self.conflicts[part] and not self.risks[part]:
            self.counted.append(part)

    def _next_check(self) -> SpreadCheck:
        if self.all_checks == len(self.checks):
            self.checks.append(SpreadCheck(self.state.groups))
        self.all_checks += 1
        return self.checks[self.all_checks - 1]

    def _add_risks(self) -> None:
        state, vertex, pairs = self.state, self.vertex, self.state.conflicts.pairs
        half = pairs.first[vertex]
        while half >= 0:
            self._add_risk(state.actual.part[pairs.ends[half ^ 1]])
            self._add_risk(state.actual.bound_for[pairs.ends[half ^ 1]])
            half = pairs.following[half]
        group = state.groups.group_of(vertex)
        if group is not None:
            for spread in group.ruled:
                self._next_check().in_flight(group, spread, state.actual, vertex, group.moving)

    def _add_risk(self, part: int) -> None:
        if part >= 0:
            self._list(part)
            self.risks[part] += 1

    def _risks_on(self, part: int) -> int:
        count = self.risks[part]
        for index in range(self.settled_checks, self.all_checks):
            check = self.checks[index]
            count += check.breaches(part)
        return count

    # Two moves together

    def may_swap(self, leaving: int, entering: int) -> bool:
        """Whether they can trade parts in no conflict, and `leaving` finds the capacity."""
        state, layout = self.state, self.state.intended
        source, target = layout.part[leaving], layout.part[entering]
        if state.limits.overflow_after_swap(layout, target, leaving, entering) > 0:
            return False
        self.focus(leaving)
        if not self.admits(target) or self.conflicts_on(target):
            return False
        layout.put(leaving, target)
        self.focus(entering)
        fits = self.admits(source) and not self.conflicts_on(source)
        layout.put(leaving, source)
        return fits

    # Moves that take time

    def still_allows(self, vertex: int) -> bool:
        """Whether the vertex's intended move may still be made."""
        source, target = self.state.actual.part[vertex], self.state.intended.part[vertex]
        return not self.state.limits.freezes(source) and self.may_enter(vertex, target)

    def group_is_busy(self, vertex: int) -> bool:
        """Whether as many of its group are in flight as may be."""
        group = self.state.groups.group_of(vertex)
        return group is not None and 0 <= group.max_moving <= len(group.moving)

    def focus_on_start(self, vertex: int) -> None:
        """Like `focus`, but conflicts are those that any ending of the moves in flight may give."""
        self._reset(vertex)
        self._add_risks()

    def has_room_now(self, part: int) -> bool:
        """For the vertex in focus, while moves in flight hold room at both ends."""
        state = self.state
        if state.limits.overflow_with(state.actual, part, self.vertex) == 0:
            return True
        # Pins come before capacity, so a pinned vertex waits only while room is being made.
        pinned = state.vertices.pins.get(self.vertex) == part
        return pinned and state.limits.overflow(state.intended, part) > 0

    def may_start(self, part: int) -> bool:
        """After `focus_on_start`."""
        return self.admits(part) and self.has_room_now(part) and not self.conflicts_on(part)

    def may_force(self, part: int) -> bool:
        """After `focus_on_start`: whether the move restores a rule that outranks what it breaks."""
        state, vertex = self.state, self.vertex
        source = state.actual.part[vertex]
        if state.vertices.pins.get(vertex) == part or not state.selectors.allows(vertex, source):
            return True
        if not self.has_room_now(part):
            return False
        if state.limits.accepts(source) and state.limits.overflow_with_own(state.actual, vertex):
            return True
        mends = self.pending.intents[vertex].reason == "conflict"
        return mends and not self.breached_spreads(part) and self._only_links_conflict(part)

    def _only_links_conflict(self, part: int) -> bool:
        """Such conflicts are a goal and not a promise, so a chain may pass through them."""
        conflicts = self.state.conflicts
        for other, conflict in conflicts.pairs.around(self.vertex):
            if self.state.actual.part_of(other) == part and conflicts.causes[conflict] & BY_RULE:
                return False
        return True
