"""Groups of replicas: their members and their rules. `Census` counts where the members are."""

from __future__ import annotations

from msgspec import Struct

from cutline.engine.state.labels import Label, Labels
from cutline.engine.state.selectors import Selector, Selectors
from cutline.engine.state.snapshot import SnapshotReader, SnapshotWriter

ALWAYS_COUNTED = ("part", "zone")  # every group's first spreads, in this order


class GroupRules(Struct, frozen=True):
    max_per: dict[str, int] = {}
    max_skew: dict[str, int] = {}
    max_moving: int | None = None


class SavedGroup(Struct, array_like=True):
    rules: GroupRules | None
    members: list[int]


class Spread:
    """One label that a group's members are counted by, with its rules. 0 is no rule."""

    def __init__(self, label: Label, position: int, max_per: int, max_skew: int) -> None:
        self.label = label
        self.position = position  # among the group's spreads
        self.max_per = max_per
        self.max_skew = max_skew

    def describe(self) -> str:
        rules = {"max_per": self.max_per, "max_skew": self.max_skew}
        stated = " and ".join([f"{rule} {limit}" for rule, limit in rules.items() if limit])
        return f"{stated} for {self.label.name!r}"


class Group:
    def __init__(self, name: str) -> None:
        self.name = name
        self.rules: GroupRules | None = None  # until a `group_set`
        self.spreads: list[Spread] = []
        self.ruled: list[Spread] = []  # those with a rule
        self.max_moving = -1  # no limit
        self.members: set[int] = set()
        self.flows: list[int] = []  # the slots of those from it or to it, in order
        self.moving: set[int] = set()  # those in flight
        self.selectors: dict[Selector | None, int] = {}  # how many members have each
        self.scope: frozenset[Selector] = frozenset()  # empty if some member may be anywhere


class Groups:
    """A group lasts while it has members, rules or flows."""

    def __init__(self, labels: Labels, selectors: Selectors) -> None:
        self.labels = labels
        self.selectors = selectors
        self.by_name: dict[str, Group] = {}
        self.of: dict[int, Group] = {}  # by vertex

    def group_of(self, vertex: int) -> Group | None:
        """Quick where there are no groups."""
        return self.of.get(vertex) if self.of else None

    def named(self, name: str) -> Group:
        """Creates the group if it is new."""
        if name not in self.by_name:
            self.by_name[name] = Group(name)
            self.set_rules(self.by_name[name], None)
        return self.by_name[name]

    def set_rules(self, group: Group, rules: GroupRules | None) -> None:
        """Each census must then count the group again."""
        before, stated = group.spreads, rules or GroupRules()
        group.rules, group.spreads, group.ruled = rules, [], []
        group.max_moving = -1 if stated.max_moving is None else stated.max_moving
        for name in dict.fromkeys([*ALWAYS_COUNTED, *stated.max_per, *stated.max_skew]):
            limits = stated.max_per.get(name, 0), stated.max_skew.get(name, 0)
            spread = Spread(self.labels.hold(name), len(group.spreads), limits[0], limits[1])
            group.spreads.append(spread)
            if any(limits):
                group.ruled.append(spread)
        for spread in before:
            self.labels.release(spread.label)

    def join(self, vertex: int, group: Group) -> None:
        self.of[vertex] = group
        group.members.add(vertex)
        self.count_selector(vertex, 1)

    def leave(self, vertex: int) -> None:
        self.count_selector(vertex, -1)
        group = self.of.pop(vertex)
        group.members.remove(vertex)
        group.moving.discard(vertex)

    def note_flight(self, vertex: int, is_in_flight: bool) -> None:
        group = self.of.get(vertex)
        if group is not None and is_in_flight:
            group.moving.add(vertex)
        elif group is not None:
            group.moving.discard(vertex)

    def drop_if_unused(self, group: Group) -> bool:
        if group.members or group.flows or group.rules is not None:
            return False
        del self.by_name[group.name]
        for spread in group.spreads:
            self.labels.release(spread.label)
        return True

    def count_selector(self, vertex: int, sign: int) -> None:
        """Call with -1 before a member's `allow` changes, and with 1 after."""
        group, selector = self.of[vertex], self.selectors.of.get(vertex)
        before = group.selectors.pop(selector, 0)
        if before + sign:
            group.selectors[selector] = before + sign
        if not (before and before + sign):
            anywhere = None in group.selectors
            group.scope = frozenset(() if anywhere else filter(None, group.selectors))

    def usable_values(self, group: Group, spread: Spread) -> frozenset[int]:
        """The values among which skew is measured: those that some member may use."""
        return self.selectors.usable_values(spread.label, group.scope)

    def save(self, out: SnapshotWriter) -> None:
        out.header["groups"] = {
            name: SavedGroup(group.rules, sorted(group.members))
            for name, group in self.by_name.items()
        }

    def load(self, saved: SnapshotReader) -> None:
        for name, it in saved.newer_field("groups", dict[str, SavedGroup], {}).items():
            group = self.named(name)
            self.set_rules(group, it.rules)
            for vertex in it.members:
                self.join(vertex, group)
