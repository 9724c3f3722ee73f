"""Brings the state into line with settings, at the start and after a restart with other ones."""

from cutline.engine.apply import part_edits
from cutline.engine.state.forecast.forecast import Forecast
from cutline.engine.state.state import State
from cutline.graph.columns import copied
from cutline.graph.recency import Recency
from cutline.model.settings import Settings


def apply_settings(state: State, settings: Settings, events: int) -> None:
    """Moves nothing: what the new settings call for is then done by ordinary repairs and plans."""
    before = state.settings
    state.configure(settings)
    if settings.moves == "auto" or settings.moves != before.moves:
        state.separate_intentions(None)
    if settings.moves != "auto" and state.intended is state.actual:
        state.separate_intentions(copied(state.actual.part, state.capacity))
    _follow_penalty(state, settings.move_penalty, events)
    if not state.parts.set_by_events:
        _follow_part_names(state, settings.part_names)
    if settings.conflict_rule != before.conflict_rule:
        for link in _live_links(state):
            state.classify_link(link)
    if (settings.link_ttl is None) != (before.link_ttl is None):
        state.link_recency, state.flows.recency = Recency(), Recency()
        for link in _live_links(state) if settings.link_ttl else ():
            state.link_recency.touch(link, state.clock.elapsed)
        for slot in state.flows.slots() if settings.link_ttl else ():
            state.flows.recency.touch(slot, state.clock.elapsed)
    if (settings.vertex_ttl is None) != (before.vertex_ttl is None):
        state.vertex_recency = Recency()
        for vertex in state.vertices.slots.values():
            state.note_activity(vertex)


def _follow_penalty(state: State, penalty: float | None, events: int) -> None:
    if penalty is None:
        state.forecast, state.holdouts = None, []
    elif state.forecast is None:
        state.forecast = Forecast(
            state.links, state.gauges, state.flows, state.vertices, state.clock, penalty
        )
        state.forecast.reserve_vertices(state.capacity)
        state.forecast.start_from(state.weights, events)
    else:
        state.forecast.penalty = penalty


def _follow_part_names(state: State, names: tuple[str, ...]) -> None:
    listed = set(names)
    for name in names:
        part_edits.open_part(state, name)
    for _, part in state.parts.items():
        if part.name not in listed:
            part.state, part.retiring = "draining", True
    state.parts_changed()
    state.dirty.reshared = state.dirty.reshared or bool(
        state.limits.filling + state.limits.draining
    )


def _live_links(state: State) -> list[int]:
    return [link for link in range(state.links.slots) if state.links.end(2 * link) >= 0]
