"""Changes to parts, routes and the target, which keep the rest of the state consistent."""

from cutline.engine.apply import vertex_edits
from cutline.engine.state.parts import Part
from cutline.engine.state.routes import Route
from cutline.engine.state.state import State
from cutline.engine.state.target import Target


def open_part(state: State, name: str) -> Part:
    """Creates or reopens a part. Call `part_changed` once it is as it should be."""
    is_new = name not in state.parts.index
    part = state.parts[state.parts.add(name) if is_new else state.parts.index[name]]
    if is_new or part.state in ("draining", "drained"):
        part.filling = state.actual.placed > 0
    part.state, part.retiring = "open", False
    for layout in state.layouts():
        layout.reserve_parts(len(state.parts.table))
    return part


def note_arrival(state: State, index: int) -> None:
    """A report can put a vertex on a drained part, which then drains anew."""
    part = state.parts.table[index]
    if part is not None and part.state == "drained":
        part.state = "draining"
        state.part_changed(index)


def remove_part(state: State, index: int) -> None:
    """Leaves its vertices to be placed anew."""
    for vertex in sorted(state.actual.members(index)):  # their own order is lost in a restart
        state.assign(vertex, -1)
        state.dirty.unplaced.append(vertex)
    for vertex in state.intended.members(index):
        state.intended.move(vertex, state.actual.part_of(vertex))
    for vertex in [v for v, pin in state.vertices.pins.items() if pin == index]:
        vertex_edits.unpin(state, vertex)
    state.parts.remove(index)
    state.part_changed(index)
    state.dirty.reshared = True


def set_route(state: State, route: Route) -> None:
    state.routes.add(route)
    state.parts.version += 1  # plans were made for other costs
    state.dirty.changes += 1


def set_target(state: State, target: Target) -> None:
    state.target, state.draft = target, Target(None)
    state.parts.version += 1  # plans were made for other vertices to stay
    state.dirty.mark()
