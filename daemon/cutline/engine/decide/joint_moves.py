"""Judges several moves as one: whether they keep the rules, and in what order they can be made.

Each may break a rule that the others restore, as in an exchange, so `Rules.fit` cannot tell.
"""

from __future__ import annotations

from cutline.engine.state.conflicts import BY_RULE
from cutline.engine.state.groups import Group, Spread
from cutline.engine.state.rules import Rules
from cutline.engine.state.state import State

MOST_STOPOVERS_TRIED = 256


class JointMoves:
    """Call `note` before each vertex moves on the intended layout, and then ask."""

    def __init__(self, state: State, rules: Rules) -> None:
        self.state = state
        self.rules = rules
        self.origins: dict[int, int] = {}
        self.before: dict[Group, list[tuple[dict[int, int], float]]] = {}  # counts and skews
        self.heeds_room = True

    def clear(self) -> None:
        self.origins.clear()
        self.before.clear()

    def note(self, vertex: int) -> None:
        layout, group = self.state.intended, self.state.groups.group_of(vertex)
        self.origins.setdefault(vertex, layout.part[vertex])
        if group is not None and group.ruled and group not in self.before:
            census = layout.census
            self.before[group] = [
                (dict(census.counts(group, spread)), census.skew(group, spread))
                for spread in group.ruled
            ]

    def put_back(self) -> None:
        """Undoes moves that were made by `Layout.put`."""
        for vertex, origin in self.origins.items():
            self.state.intended.put(vertex, origin)

    def new_conflict(self, by_rule: bool) -> list[int] | None:
        """Two vertices that must be apart and have been brought together, if there are any."""
        conflicts, layout = self.state.conflicts, self.state.intended
        for vertex, origin in self.origins.items():
            half = conflicts.pairs.first[vertex]
            while half >= 0:
                other = conflicts.pairs.ends[half ^ 1]
                counts = not by_rule or conflicts.causes[half >> 1] & BY_RULE
                together = counts and layout.part[other] == layout.part[vertex]
                if together and self.origins.get(other, layout.part[other]) != origin:
                    return [vertex, other]
                half = conflicts.pairs.following[half]
        return None

    def new_breach(self) -> list[int] | None:
        """If a group's rule is now worse, the members of which one must move to restore it."""
        census = self.state.intended.census
        for group, before in self.before.items():
            for position in range(len(before)):
                spread, (counts, skew) = group.ruled[position], before[position]
                for value, members in census.counts(group, spread).items():
                    if 0 < spread.max_per < members and members > counts.get(value, 0):
                        return self._members_at(group, spread, value)
                if census.skew(group, spread) > skew:
                    return sorted(group.members)
        return None

    def order(self, heeds_room: bool, detours: bool) -> list[int] | None:
        """An order in which no single move breaks a rule, or None if none is found.

        With `detours`, a vertex may wait on a third part, as `Dispatcher` would have it.
        """
        layout, targets = self.state.intended, {}
        self.heeds_room = heeds_room
        for vertex, origin in self.origins.items():
            if layout.part[vertex] != origin and (heeds_room or self.rules.has_rules(vertex)):
                targets[vertex] = layout.part[vertex]
                layout.put(vertex, origin)
        left, order = dict(targets), []
        while left:
            made = self._make_safe_moves(left)
            if not made and not (detours and self._stop_over(left)):
                break
            order.extend(made)
        for vertex, target in targets.items():
            layout.put(vertex, target)
        return None if left else order

    def _members_at(self, group: Group, spread: Spread, value: int) -> list[int]:
        layout, members = self.state.intended, []
        for vertex in group.members:
            if layout.part[vertex] >= 0 and spread.label.value_of[layout.part[vertex]] == value:
                members.append(vertex)
        return sorted(members)

    def _is_safe(self, vertex: int, part: int) -> bool:
        rules = self.rules
        rules.focus(vertex)
        if not rules.admits(part) or rules.conflicts_on(part):
            return False
        return not (self.heeds_room and rules.overflow_on(part))

    def _make_safe_moves(self, left: dict[int, int]) -> list[int]:
        made = []
        for vertex, target in list(left.items()):
            if self._is_safe(vertex, target):
                self.state.intended.put(vertex, target)
                del left[vertex]
                made.append(vertex)
        return made

    def _stop_over(self, left: dict[int, int]) -> bool:
        """Puts one vertex on a third part, if that lets another make its move."""
        layout, tried = self.state.intended, 0
        for vertex in left:
            origin = self.origins[vertex]
            for part in range(self.state.limits.size if layout.part[vertex] == origin else 0):
                if part == origin or not self._is_safe(vertex, part):
                    continue
                layout.put(vertex, part)
                for other, target in left.items():
                    tried += 1
                    if other != vertex and self._is_safe(other, target):
                        return True
                layout.put(vertex, origin)
                if tried > MOST_STOPOVERS_TRIED:
                    return False
        return False
