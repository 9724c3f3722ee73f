"""Refuses an event that is well formed but cannot apply, before it has changed anything."""

from collections.abc import Collection, Iterable
from itertools import islice

from cutline.engine.apply.traffic import id_text
from cutline.engine.state.demands import DEFAULT_RESOURCE, by_resource
from cutline.engine.state.state import State
from cutline.model.errors import InputError, quoted
from cutline.model.events import (
    ApartAdd,
    Event,
    FlowAdd,
    FlowSet,
    GroupSet,
    LinkAdd,
    LinkSet,
    PartAdd,
    PartCordon,
    PartDrain,
    PartUpdate,
    Pin,
    RouteSet,
    TargetSet,
    VertexAdd,
)
from cutline.model.limits import (
    MAX_FLOWS,
    MAX_GROUPS,
    MAX_LABELS,
    MAX_PARTS,
    MAX_RESOURCES,
    MAX_ROUTES,
)


def admit(state: State, event: Event) -> None:
    """Raises InputError with the cause."""
    match event:
        case VertexAdd():
            if event.part is not None:
                _need_part(state, event.part)
            if event.load is not None or event.load_on is not None:
                _need_resources(state, resources_of(event))
            _need_room(state, event.id, event.links or ())
            if event.group not in (None, ""):
                _need_group(state, event.group)
            if event.bound:
                _need_binding(state, event)
        case FlowAdd() | FlowSet():
            _need_flow(state, id_text(event.source), id_text(event.target))
        case GroupSet():
            _need_group(state, event.id)
            named = {*state.labels.counted, *(event.max_per or ()), *(event.max_skew or ())}
            if len(named) > MAX_LABELS:
                raise InputError(f"the rules of all groups may name at most {MAX_LABELS} labels")
        case PartUpdate():
            _need_part(state, event.id)
            _need_description(state, event)
        case LinkAdd() | LinkSet():
            _need_room(state, event.u, [event.v])
            if state.settings.keep_links and isinstance(event, LinkSet) and event.weight > 0:
                _need_gauge(state, event, state.settings.keep_links)
        case TargetSet():
            _need_batch(state, event)
        case ApartAdd():
            if id_text(event.u) == id_text(event.v):
                raise InputError(f"vertex {quoted(event.u)} cannot be apart from itself")
            _need_room(state, event.u, [event.v], apart=True)
        case Pin():
            _need_pin(state, event)
        case PartAdd():
            if id_text(event.id) not in state.parts.index and len(state.parts.index) >= MAX_PARTS:
                raise InputError(f"there may be at most {MAX_PARTS} parts")
            _need_description(state, event)
        case PartCordon() | PartDrain():
            _need_part(state, event.id)
        case RouteSet():
            routes, ends = state.routes.table, (id_text(event.source), id_text(event.target))
            if len(routes) >= MAX_ROUTES and ends not in routes:
                raise InputError(f"there may be at most {MAX_ROUTES} routes")


def resources_of(event: VertexAdd) -> list[str]:
    loads = [event.load or {}, *(event.load_on or {}).values()]
    return [name for load in loads for name in by_resource(load)]


def _need_part(state: State, name: str | int) -> None:
    if id_text(name) not in state.parts.index:
        raise InputError(f"there is no part {quoted(id_text(name))}")


def _need_description(state: State, event: PartAdd | PartUpdate) -> None:
    _need_resources(state, by_resource(event.capacity or {}))
    for label, own in (("part", id_text(event.id)), ("zone", event.zone), ("kind", event.kind)):
        value = (event.labels or {}).get(label)
        if None not in (own, value) and str(value) != own:
            raise InputError(
                f"the label {label!r} is the part's own, {quoted(own)}, so it cannot be "
                f"{quoted(value)}"
            )


def _need_group(state: State, *names: str | int) -> None:
    groups = state.groups.by_name
    if len(groups) + sum(name not in groups for name in set(map(id_text, names))) > MAX_GROUPS:
        raise InputError(f"there may be at most {MAX_GROUPS} groups")


def _need_flow(state: State, source: str, target: str) -> None:
    if state.maximises:
        raise InputError("flows need the objective min-cut or min-cost, not max-cut")
    if (source, target) not in state.flows.by_ends:
        if len(state.flows.by_ends) >= MAX_FLOWS:
            raise InputError(f"there may be at most {MAX_FLOWS} flows")
        _need_group(state, source, target)


def _need_binding(state: State, event: VertexAdd) -> None:
    vertex = state.vertices.slots.get(id_text(event.id))
    if event.part is None and (vertex is None or state.actual.part_of(vertex) < 0):
        raise InputError(f"vertex {quoted(event.id)} has no part yet, so `bound` needs `part`")


def _need_gauge(state: State, event: LinkSet, most: int) -> None:
    """A gauge is billed while its link lasts, so none is forgotten to make room for another."""
    if state.links.count - state.link_queue.count < most or id_text(event.u) == id_text(event.v):
        return
    u, v = (state.vertices.slots.get(id_text(end)) for end in (event.u, event.v))
    if u is None or v is None or state.links.find(u, v) < 0:
        raise InputError(f"all {most} links that are kept are gauges, which are never forgotten")


def _need_batch(state: State, event: TargetSet) -> None:
    name, draft = id_text(event.id), state.draft
    if event.batch > event.batches:
        raise InputError(f"there is no batch {event.batch} of {event.batches}")
    if event.batch > 1 and (draft.id, draft.batches) != (name, event.batch - 1):
        raise InputError(
            f"batch {event.batch} of target {quoted(name)} must come straight after its batch "
            f"{event.batch - 1}"
        )
    for part in dict.fromkeys(event.assignment.values()):
        _need_part(state, part)
    is_empty = event.batch == event.batches and (event.batch == 1 or not draft.size)
    if is_empty and not any(vertex in state.vertices.slots for vertex in event.assignment):
        first = "".join(f", such as {quoted(vertex)}" for vertex in islice(event.assignment, 1))
        raise InputError(f"the graph has none of the target's vertices{first}")


def _need_pin(state: State, pin: Pin) -> None:
    name = id_text(pin.id)
    if name not in state.vertices.slots:
        raise InputError(f"there is no vertex {quoted(name)} to pin")
    if pin.part is not None:
        _need_part(state, pin.part)
        vertex = state.vertices.slots[name]
        home = state.parts.name_of(state.actual.part_of(vertex))
        if vertex in state.vertices.bound and home != id_text(pin.part):
            raise InputError(f"vertex {quoted(name)} is bound to part {quoted(home)}")
    elif state.actual.part_of(state.vertices.slots[name]) < 0:
        raise InputError(f"vertex {quoted(name)} has no part yet, so the pin must name one")


def _need_resources(state: State, names: Iterable[str]) -> None:
    known = state.demands.resources
    if len({*known, *names} - {DEFAULT_RESOURCE}) > MAX_RESOURCES:
        raise InputError(f"there may be at most {MAX_RESOURCES} resources, and there are {known}")


def _need_room(
    state: State, vertex: str | int, others: Collection[str | int], apart: bool = False
) -> None:
    slots, settings = state.vertices.slots, state.settings
    table = state.conflicts.pairs if apart else state.links
    spare_vertices = settings.max_vertices - len(slots)
    spare_links = settings.max_links - table.count
    if spare_vertices > len(others) and spare_links >= len(others):
        return
    name = id_text(vertex)
    neighbours = set(map(id_text, others)) - {name}
    if sum(other not in slots for other in (name, *neighbours)) > max(0, spare_vertices):
        raise InputError(f"the graph is at its limit of {settings.max_vertices} vertices")
    known = [slots[other] for other in neighbours if other in slots] if name in slots else []
    present = sum(table.find(slots[name], other) >= 0 for other in known)
    if len(neighbours) - present > max(0, spare_links):
        raise InputError(f"the graph is at its limit of {settings.max_links} links")
