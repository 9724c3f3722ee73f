"""The graph, the parts and the assignments, with the basic changes that keep them consistent.

The other changes are the `edits` of `engine.apply`. Nothing here decides anything.
Weights, cuts and costs are in stored units (see `Weights`).
"""

from __future__ import annotations

from array import array
from math import inf

from cutline.engine.state.clock import Clock
from cutline.engine.state.conflicts import BY_LINK, BY_RULE, Conflicts
from cutline.engine.state.demands import Demands
from cutline.engine.state.dirty import Dirty
from cutline.engine.state.flows import Flows
from cutline.engine.state.forecast.forecast import Forecast
from cutline.engine.state.forecast.holdout import Holdout
from cutline.engine.state.groups import Groups
from cutline.engine.state.history import History
from cutline.engine.state.labels import Labels
from cutline.engine.state.layout import Layout
from cutline.engine.state.limits import Limits
from cutline.engine.state.parts import Parts
from cutline.engine.state.ranking import Ranking
from cutline.engine.state.routes import Routes
from cutline.engine.state.selectors import Selectors
from cutline.engine.state.target import Target
from cutline.engine.state.vertices import Vertices
from cutline.graph.columns import next_capacity
from cutline.graph.links import LinkTable
from cutline.graph.parity import Parity
from cutline.graph.recency import Recency
from cutline.graph.sums import Sums
from cutline.graph.weights import Weights
from cutline.model.settings import Settings


class State:
    def __init__(self, settings: Settings) -> None:
        self.clock = Clock()
        self.vertices = Vertices()
        self.history = History()
        self.parts = Parts()
        self.labels = Labels(self.parts)
        self.selectors = Selectors(self.labels)
        self.groups = Groups(self.labels, self.selectors)
        self.demands = Demands(self.parts)
        self.routes = Routes(self.parts, self.labels, settings)
        self.links = LinkTable()
        self.weights = Weights()
        self.gauges = Weights()  # the rates a second that `link_set` gave; empty until the first
        self.flows = Flows(self.groups, self.routes)
        self.link_parity = Parity(self.links)
        self.total = Sums(1)
        self.conflicts = Conflicts()
        self.link_recency = Recency()
        self.link_queue = Recency()  # under `keep_links`: those that may be forgotten
        self.vertex_recency = Recency()
        self.capacity = 0
        self.actual = self.intended = self._new_layout()
        self.paused = False
        self.target, self.draft = Target(None), Target(None)  # the draft is still arriving
        self.dirty = Dirty()
        self.forecast: Forecast | None = None  # under a move penalty
        self.holdouts: list[Holdout] = []  # the plans on trial, which are hints
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self.settings = self.routes.settings = settings
        self.maximises = settings.objective == "max-cut"
        self.prices_routes = settings.objective == "min-cost"
        self.links_conflict = settings.conflict_rule != "none"
        self.holds_room = settings.moves in ("ack", "manual")  # moves are in flight for a time
        self.shadows = settings.moves == "shadow"
        self.vertices_expire = settings.vertex_ttl is not None
        self.most_move_cost = settings.max_move_cost or inf  # of a round
        self.parts_changed()

    def parts_changed(self) -> None:
        """After a change that may concern every part."""
        self.limits = Limits(self.parts, self.demands, self.settings.balance_slack)
        for index in range(len(self.parts.table)):
            self._index_part(index)
        self.routes.invalidate()
        self.ranking = Ranking(self.limits, self.intended)
        self._count_part_change()

    def part_changed(self, index: int) -> None:
        """After one part has come, changed or gone."""
        self.limits.update(index)
        self._index_part(index)
        self._count_part_change()

    def _index_part(self, index: int) -> None:
        for layout in self.layouts():
            layout.part_changed(index, self.limits.freezes(index))
        if not self.labels.is_outdated(index):
            self.labels.update(index)
            return
        before = self.labels.of.get(index, {})
        members = {vertex for layout in self.layouts() for vertex in layout.members(index)}
        for vertex in members:
            self.count_member(vertex, -1)
        self.labels.update(index)
        for vertex in members:
            self.count_member(vertex, 1)
            self.note_whereabouts(vertex)
        after = self.labels.of[index]
        if not before or not after or before.get("zone") != after.get("zone"):
            self.routes.part_changed(index, bool(before))

    def _count_part_change(self) -> None:
        self.parts.version += 1
        self.dirty.part_changes += 1
        self.dirty.loosen()
        self.dirty.mark()

    def ranked(self) -> Ranking:
        """The open parts of the intended layout, by their loads."""
        self.ranking.refresh()
        return self.ranking

    def without_part(self) -> list[int]:
        vertices = []
        if self.actual.placed < self.vertices.slots.count:
            for vertex in range(len(self.vertices.ids)):
                if self.actual.part[vertex] < 0 and self.vertices.ids[vertex] is not None:
                    vertices.append(vertex)
        return vertices

    def disallowed(self, layout: Layout) -> list[int]:
        """The vertices on parts that their `allow` does not match."""
        vertices = []
        for vertex in self.selectors.of:
            if layout.part[vertex] >= 0 and not self.selectors.allows(vertex, layout.part[vertex]):
                vertices.append(vertex)
        return vertices

    def layouts(self) -> list[Layout]:
        return [self.actual] if self.intended is self.actual else [self.actual, self.intended]

    def objective(self, layout: Layout) -> float:
        """What the engine minimises: the cut, the weight left uncut, or the cost."""
        if self.maximises:
            return max(0.0, self.total_weight() - layout.cut())
        return layout.cost() if self.prices_routes else layout.cut()

    def planned_weight(self, link: int) -> float:
        """What the link counts for when a move is weighed."""
        if self.forecast is None:
            return self.weights.weight[link]
        return self.forecast.expected(link) * self.weights.scale

    def planned_flow_weight(self, slot: int) -> float:
        if self.forecast is None:
            return self.flows.weights.weight[slot]
        return self.forecast.lasting_flow(slot) * self.weights.scale

    def total_weight(self) -> float:
        return self.total.value[0] + self.flows.total_weight()

    def price_factor(self, vertex: int, at: int) -> float:
        """Going back is no bounce under max-cut, or under a penalty that it repays."""
        if self.maximises or self.forecast is not None:
            return 1.0
        return self.history.price_factor(vertex, at)

    # Vertices

    def reserve_vertices(self, capacity: int) -> None:
        self.capacity = capacity
        self.vertices.reserve(capacity)
        self.demands.reserve_vertices(capacity)
        self.history.reserve_vertices(capacity)
        self.links.reserve_vertices(capacity)
        if self.forecast is not None:
            self.forecast.reserve_vertices(capacity)
        self.link_parity.reserve_vertices(capacity)
        self.conflicts.reserve_vertices(capacity)
        for layout in self.layouts():
            layout.reserve_vertices(capacity)

    def add_vertex(self, name: str) -> int:
        if self.vertices.is_full():
            self.reserve_vertices(next_capacity(self.capacity))
        vertex = self.vertices.add(name)
        self.demands.create(vertex)
        self.dirty.unplaced.append(vertex)
        self.note_activity(vertex)
        return vertex

    def note_activity(self, vertex: int) -> None:
        """Starts the vertex's timer anew. A pinned or bound vertex has none."""
        vertices = self.vertices
        if self.vertices_expire and not (vertices.is_pinned(vertex) or vertices.is_bound(vertex)):
            self.vertex_recency.touch(vertex, self.clock.elapsed)

    def note_whereabouts(self, vertex: int) -> None:
        """Has repairs see whether the vertex is where its pin and its `allow` want it."""
        if self.vertices.is_pinned(vertex) or self.selectors.selector_of(vertex) is not None:
            self.dirty.pins.add(vertex)

    def assign(self, vertex: int, part: int) -> None:
        self.actual.move(vertex, part)
        self.intended.move(vertex, part)

    def recount_loads(self) -> None:
        for layout in self.layouts():
            layout.recount_loads()

    def count_member(self, vertex: int, sign: int) -> None:
        self.actual.count_member(vertex, sign)
        if self.intended is not self.actual:
            self.intended.count_member(vertex, sign)

    # Links. To change one, call `open_link`, write to `weights`, then call `close_link`.

    def open_link(self, u: int, v: int) -> int:
        link = self.links.find(u, v)
        if link >= 0:
            self.count_link(link, -1)
            return link
        link = self.links.add(u, v)
        if link >= len(self.weights.weight):
            self.weights.reserve(self.links.capacity)
            if self.forecast is not None:
                self.forecast.counts.reserve(self.links.capacity)
            if len(self.gauges.weight):
                self.gauges.reserve(self.links.capacity)
        self.link_parity.added(link)
        if self.links_conflict:
            self.classify_link(link)
        return link

    def close_link(self, link: int, weight_before: float) -> None:
        u, v = self.links.ends[2 * link], self.links.ends[2 * link + 1]
        self.vertices.mark_changed(u)
        self.vertices.mark_changed(v)
        self.dirty.changes += 1
        self.dirty.weight += abs(self.weights.weight[link] - weight_before)
        if self.weights.weight[link] > 0:
            self.count_link(link, 1)
            return
        if self.links_conflict:
            self.set_conflict(u, v, BY_LINK, False)
        self.weights.forget(link)
        if self.forecast is not None:
            self.forecast.counts.forget(link)
        if len(self.gauges.weight):
            self.gauges.forget(link)
            self.dirty.gauges.add(link)
        self.link_recency.drop(link)
        self.link_queue.drop(link)
        self.link_parity.removed(link)
        self.links.remove(link)
        if not self.links.count:
            self.total.clear(0)

    def drop_link(self, link: int) -> None:
        weight = self.weights.weight[link]
        self.count_link(link, -1)
        self.weights.weight[link] = 0.0
        self.close_link(link, weight)

    def count_link(self, link: int, sign: int) -> None:
        self.total.add(0, sign * self.weights.weight[link])
        self.actual.count_link(link, sign)
        if self.intended is not self.actual:
            self.intended.count_link(link, sign)

    # Conflicts

    def classify_link(self, link: int) -> None:
        """Makes the link a conflict or not, as the settings and its ends' hosts say."""
        u, v = self.links.ends[2 * link], self.links.ends[2 * link + 1]
        rule, host = self.settings.conflict_rule, self.vertices.hosts[u]
        shares_host = host is not None and host == self.vertices.hosts[v]
        self.set_conflict(u, v, BY_LINK, rule == "all" or (rule == "same-host" and shares_host))

    def set_apart(self, u: int, v: int, apart: bool) -> bool:
        return self.set_conflict(u, v, BY_RULE, apart)

    def set_conflict(self, u: int, v: int, cause: int, holds: bool) -> bool:
        """Gives or withdraws one cause of a conflict, and says whether that changed anything."""
        conflicts = self.conflicts
        conflict = conflicts.pairs.find(u, v)
        if holds == (conflict >= 0 and conflicts.causes[conflict] & cause != 0):
            return False
        if conflict < 0:
            conflict = conflicts.add(u, v)
            self._conflict_changed(conflict, u, v)
        conflicts.causes[conflict] ^= cause
        if not conflicts.causes[conflict]:
            self.drop_conflict(conflict)
        return True

    def drop_conflict(self, conflict: int) -> None:
        u, v = self.conflicts.pairs.ends[2 * conflict], self.conflicts.pairs.ends[2 * conflict + 1]
        self.conflicts.remove(conflict)
        self.dirty.lost_conflicts.update((u, v))
        self.dirty.loosenings += 1
        self._conflict_changed(conflict, u, v)

    def _conflict_changed(self, conflict: int, u: int, v: int) -> None:
        self.actual.check_conflict(conflict)
        self.intended.check_conflict(conflict)
        self.vertices.mark_changed(u)
        self.vertices.mark_changed(v)
        self.dirty.mark()

    # Whole-state changes

    def separate_intentions(self, intended: array[int] | None) -> None:
        """Gives intentions a layout of their own, or with None makes them the actual one."""
        self.intended = self.actual
        if intended is not None:
            self.intended = self._new_layout()
            self.fill_layout(self.intended, intended)
        self.parts_changed()

    def load_links(self, ends: array[int]) -> None:
        """Into an empty graph, whose weights are loaded already."""
        self.links.load(ends)
        for link in range(self.links.slots):
            if self.links.ends[2 * link] >= 0:
                self.link_parity.added(link)
                self.total.add(0, self.weights.weight[link])

    def fill_layout(self, layout: Layout, parts: array[int]) -> None:
        layout.reserve_parts(len(self.parts.table))
        for vertex in range(len(self.vertices.ids)):
            layout.put(vertex, parts[vertex])
        layout.recount_links()

    def _new_layout(self) -> Layout:
        layout = Layout(
            self.links,
            self.weights,
            self.conflicts.pairs,
            self.demands,
            self.routes,
            self.groups,
            self.flows,
            self.vertices.bound,
        )
        layout.reserve_vertices(self.capacity)
        return layout
