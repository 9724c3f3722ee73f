"""Changes to flows, which keep the rest of the state consistent.

To change a flow's weight, call `open_flow`, write to `flows.weights`, then call `close_flow`.
"""

from __future__ import annotations

from cutline.engine.apply import vertex_edits
from cutline.engine.state.flows import Flow
from cutline.engine.state.state import State
from cutline.model.events import Routing, Scope


def add_flow(state: State, source: str, target: str) -> Flow:
    flow = state.flows.add(source, target)
    if state.forecast is not None:
        state.forecast.reserve_flows()
    _flow_changed(state, flow, True)
    return flow


def route_flow(state: State, flow: Flow, routing: Routing, scope: Scope) -> None:
    if routing != flow.routing or scope != flow.scope:
        state.flows.route(flow, routing, scope)
        state.dirty.weight += state.flows.weights.weight[flow.slot]
        _flow_changed(state, flow, True)


def open_flow(state: State, flow: Flow) -> float:
    """Returns its weight."""
    state.flows.count(flow.slot, -1)
    return state.flows.weights.weight[flow.slot]


def close_flow(state: State, flow: Flow, weight_before: float) -> None:
    weight = state.flows.weights.weight[flow.slot]
    state.dirty.changes += 1
    state.dirty.weight += abs(weight - weight_before)
    if weight > 0:
        state.flows.count(flow.slot, 1)
    else:
        state.flows.remove(flow)
        if state.forecast is not None:
            state.forecast.flow_counts.forget(flow.slot)
        for group in dict.fromkeys((flow.source, flow.target)):
            vertex_edits.group_changed(state, group)
    _flow_changed(state, flow, weight <= 0)


def drop_flow(state: State, flow: Flow) -> None:
    weight = open_flow(state, flow)
    state.flows.weights.weight[flow.slot] = 0.0
    close_flow(state, flow, weight)


def scale_flow(state: State, flow: Flow, factor: float) -> None:
    """Changes only the unit of its stored weight."""
    state.flows.count(flow.slot, -1)
    state.flows.weights.multiply(flow.slot, factor)
    state.flows.count(flow.slot, 1)
    _flow_changed(state, flow, False)


def _flow_changed(state: State, flow: Flow, is_rerouted: bool) -> None:
    state.actual.flows.changed(flow.slot, is_rerouted)
    if state.intended is not state.actual:
        state.intended.flows.changed(flow.slot, is_rerouted)
