"""Changes to vertices and their rules, which keep the rest of the state consistent."""

from __future__ import annotations

from cutline.engine.state.groups import Group, GroupRules
from cutline.engine.state.selectors import Terms
from cutline.engine.state.state import State


def remove_vertex(state: State, vertex: int) -> None:
    while state.links.first[vertex] >= 0:
        state.drop_link(state.links.first[vertex] >> 1)
    while state.conflicts.pairs.first[vertex] >= 0:
        state.drop_conflict(state.conflicts.pairs.first[vertex] >> 1)
    state.assign(vertex, -1)
    if vertex in state.groups.of:
        set_group(state, vertex, "")
    state.selectors.assign(vertex, ())
    state.dirty.pins.discard(vertex)
    state.demands.remove(vertex)
    state.vertex_recency.drop(vertex)
    state.vertices.remove(vertex)
    state.target.forget(vertex)
    state.draft.forget(vertex)
    state.dirty.mark()


def learn_resources(state: State, names: list[str]) -> None:
    for name in names:
        if name not in state.demands.resources:
            state.demands.add_resource(name)
            state.recount_loads()
            state.parts_changed()


def pin(state: State, vertex: int, part: int) -> None:
    state.vertices.pins[vertex] = part
    state.vertex_recency.drop(vertex)
    state.dirty.pins.add(vertex)
    state.dirty.mark()


def unpin(state: State, vertex: int) -> None:
    del state.vertices.pins[vertex]
    state.note_activity(vertex)
    state.note_whereabouts(vertex)
    _rules_changed(state, vertex)


def set_host(state: State, vertex: int, host: str) -> None:
    if state.vertices.hosts[vertex] != host:
        state.vertices.hosts[vertex] = host
        for _, link in state.links.around(vertex) if state.links_conflict else ():
            state.classify_link(link)


def set_load(
    state: State,
    vertex: int,
    load: dict[str, float] | None,
    load_on: dict[str, dict[str, float]] | None,
) -> None:
    """Replaces what is given. Its resources must be known."""
    for layout in state.layouts():
        layout.count_load(vertex, -1)
    state.demands.update(vertex, load, load_on)
    for layout in state.layouts():
        layout.count_load(vertex, 1)
    state.vertices.mark_changed(vertex)
    state.dirty.mark()


def set_allow(state: State, vertex: int, terms: Terms) -> bool:
    """Says whether that changed anything."""
    selector, group = state.selectors.of.get(vertex), state.groups.of.get(vertex)
    if terms == (selector.terms if selector else ()):
        return False
    if group is not None:
        state.groups.count_selector(vertex, -1)
    state.selectors.assign(vertex, terms)
    if group is not None:
        state.groups.count_selector(vertex, 1)
        group_changed(state, group)
    state.dirty.pins.add(vertex)
    _rules_changed(state, vertex)
    return True


def set_bound(state: State, vertex: int, bound: bool) -> None:
    if bound != (vertex in state.vertices.bound):
        state.count_member(vertex, -1)
        state.vertices.bound.symmetric_difference_update([vertex])
        state.count_member(vertex, 1)
        state.vertex_recency.drop(vertex)
        state.note_activity(vertex)
        state.note_whereabouts(vertex)
        _rules_changed(state, vertex)


def set_group(state: State, vertex: int, name: str) -> None:
    """The empty name is no group."""
    before = state.groups.of.get(vertex)
    if name == ("" if before is None else before.name):
        return
    state.count_member(vertex, -1)
    if before is not None:
        state.groups.leave(vertex)
        group_changed(state, before)
    if name:
        state.groups.join(vertex, state.groups.named(name))
        state.groups.note_flight(vertex, state.actual.bound_for[vertex] >= 0)
        group_changed(state, state.groups.of[vertex])
    state.count_member(vertex, 1)
    _rules_changed(state, vertex)


def set_group_rules(state: State, name: str, rules: GroupRules | None) -> None:
    group = state.groups.named(name)
    if rules == group.rules:
        return
    state.groups.set_rules(group, rules)
    for layout in state.layouts():
        layout.census.forget(group)
        for vertex in group.members:
            if layout.part_of(vertex) >= 0:
                layout.census.count(group, layout.part_of(vertex), 1)
    for vertex in sorted(group.members):
        state.note_whereabouts(vertex)
        _rules_changed(state, vertex)
    state.dirty.group_changes += 1
    group_changed(state, group)


def group_changed(state: State, group: Group) -> None:
    dropped = state.groups.drop_if_unused(group)
    for layout in state.layouts():
        if dropped:
            layout.census.forget(group)
        else:
            layout.census.touch(group)


def _rules_changed(state: State, vertex: int) -> None:
    state.vertices.mark_changed(vertex)
    state.dirty.loosen()
    state.dirty.mark()
