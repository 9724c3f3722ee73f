"""The state in a snapshot. Its pieces save themselves, and this gives their order."""

from cutline.engine.apply import vertex_edits
from cutline.engine.state.saved_columns import (
    load_recency,
    load_weights,
    save_recency,
    save_weights,
)
from cutline.engine.state.snapshot import SnapshotReader, SnapshotWriter
from cutline.engine.state.state import State


class SavedState:
    def __init__(self, state: State) -> None:
        self.state = state

    def save(self, out: SnapshotWriter) -> None:
        state = self.state
        vertices = len(state.vertices.ids)
        out.header.update(settings=state.settings, paused=state.paused)
        for piece in state.clock, state.parts, state.routes, state.vertices, state.conflicts:
            piece.save(out)
        state.selectors.save(out)
        state.groups.save(out)
        state.flows.save(out)
        state.demands.save(out, vertices)
        state.history.save(out, vertices)
        state.target.save(out, "target", vertices)
        state.draft.save(out, "draft_target", vertices)
        self._save_links(out)
        if state.forecast is not None:
            state.forecast.save(out)
        save_recency(out, state.vertex_recency, "vertices", "oldest_vertex", vertices)
        save_recency(out, state.link_recency, "links", "oldest_link", state.links.slots)
        out.column("actual", state.actual.part, vertices)
        out.column(
            "intended", state.intended.part, 0 if state.intended is state.actual else vertices
        )

    def load(self, saved: SnapshotReader) -> None:
        """Fills a new state that has the saved settings."""
        state = self.state
        state.paused = saved.field("paused", bool)
        self._forget_parts()
        for piece in state.clock, state.parts, state.routes, state.vertices, state.history:
            piece.load(saved)
        state.demands.load(saved, state.vertices.slots.values())
        state.recount_loads()
        state.reserve_vertices(len(state.vertices.ids))
        for layout in state.layouts():
            layout.reserve_parts(len(state.parts.table))
        state.parts_changed()
        for rules in state.conflicts, state.selectors, state.groups:
            rules.load(saved)
        state.flows.load(saved)
        state.target.load(saved, "target")
        state.draft.load(saved, "draft_target")
        self._load_links(saved)
        if state.forecast is not None:
            state.forecast.load(saved)
        state.vertex_recency = load_recency(saved, "vertices", "oldest_vertex")
        state.link_recency = load_recency(saved, "links", "oldest_link")
        state.fill_layout(state.actual, saved.column("actual", "i"))
        if state.intended is not state.actual:
            state.fill_layout(state.intended, saved.column("intended", "i"))
        for vertex, part in state.vertices.pins.items():
            vertex_edits.pin(state, vertex, part)
        state.dirty.pins.update(state.selectors.of)

    def _forget_parts(self) -> None:
        """Those that the settings gave a new state."""
        state = self.state
        for index in list(state.parts.index.values()):
            state.parts.remove(index)
            state.labels.update(index)

    def _save_links(self, out: SnapshotWriter) -> None:
        state = self.state
        out.header["decay_scale"] = state.weights.scale
        out.column("links", state.links.ends, 2 * state.links.slots)
        save_weights(out, state.weights, "", state.links.slots)
        save_weights(out, state.gauges, "gauge_", state.links.slots)

    def _load_links(self, saved: SnapshotReader) -> None:
        state = self.state
        state.weights.scale = saved.field("decay_scale", float)
        load_weights(saved, state.weights, "")
        load_weights(saved, state.gauges, "gauge_")
        state.load_links(saved.column("links", "i"))
