"""Flow events. They age, expire and are billed as link events are."""

from __future__ import annotations

from cutline.engine.apply import flow_edits
from cutline.engine.apply.traffic import Traffic, id_text
from cutline.engine.state.flows import Flow
from cutline.engine.state.state import State
from cutline.graph.weights import Weights
from cutline.model.events import FlowAdd, FlowRemove, FlowSet


def _add_amounts(weights: Weights, slot: int, event: FlowAdd | FlowSet, scale: float) -> None:
    weights.add(slot, event.weight * scale)
    if event.request_bytes > 0 or event.response_bytes > 0:
        weights.send(2 * slot, event.request_bytes * scale, event.response_bytes * scale)


class FlowHandlers:
    """Each event method says whether the event counted; one that did not is `ignored`."""

    def __init__(self, state: State, traffic: Traffic) -> None:
        self.state, self.flows = state, state.flows
        self.traffic, self.billing = traffic, traffic.billing

    def add(self, event: FlowAdd) -> bool:
        state, scale = self.state, self.traffic.event_scale()
        flow = self._flow_for(event, scale)
        if flow is None:
            return False
        self._route(flow, event)
        request, response = event.request_bytes, event.response_bytes
        cost = self.billing.flow_call(flow.slot, event.weight, request, response)
        before = flow_edits.open_flow(state, flow)
        if event.weight > 0:
            _add_amounts(self.flows.weights, flow.slot, event, scale)
            self._note_activity(flow)
            self._learn(flow, event.weight, cost)
            for holdout in state.holdouts:
                holdout.add_flow(holdout.since_review, flow, event.weight)
        flow_edits.close_flow(state, flow, before)
        return True

    def gauge(self, event: FlowSet) -> bool:
        state, flows, scale = self.state, self.flows, self.traffic.event_scale()
        flow = self._flow_for(event, scale)
        if flow is None:
            return False
        slot = flow.slot
        if not flows.weights.accept_gauge(2 * slot, max(0.0, state.clock.moment), False):
            return False
        if state.forecast is not None:
            # What a gauge carried between two readings counts as one call.
            carried = state.forecast.flow_readings.unreported(slot)
            self._learn(flow, carried, carried * state.intended.flows.unit_cost(slot))
            state.forecast.flow_readings.restart(slot)
        self._route(flow, event)
        before = flow_edits.open_flow(state, flow)
        flows.weights.multiply(slot, 0.0)
        flows.gauges.multiply(slot, 0.0)
        _add_amounts(flows.weights, slot, event, scale)
        _add_amounts(flows.gauges, slot, event, 1.0)
        self._note_activity(flow)
        flow_edits.close_flow(state, flow, before)
        return True

    def remove(self, event: FlowRemove) -> bool:
        state, flows = self.state, self.flows
        flow = flows.by_ends.get((id_text(event.source), id_text(event.target)))
        if flow is None:
            return False
        if event.weight is None:
            flow_edits.drop_flow(state, flow)
            return True
        self._route(flow, event)
        before = flow_edits.open_flow(state, flow)
        flows.weights.add(flow.slot, -event.weight * self.traffic.event_scale())
        flows.gauges.multiply(flow.slot, flows.weights.weight[flow.slot] / before)
        flow_edits.close_flow(state, flow, before)
        return True

    def _flow_for(self, event: FlowAdd | FlowSet, scale: float) -> Flow | None:
        """Creates the flow, unless the event gives it no weight or would have expired."""
        if self.traffic.has_expired():
            return None
        source, target = id_text(event.source), id_text(event.target)
        flow = self.flows.by_ends.get((source, target))
        if flow is None and event.weight * scale > 0:
            flow = flow_edits.add_flow(self.state, source, target)
        return flow

    def _route(self, flow: Flow, event: FlowAdd | FlowSet | FlowRemove) -> None:
        flow_edits.route_flow(
            self.state, flow, event.routing or flow.routing, event.scope or flow.scope
        )

    def _note_activity(self, flow: Flow) -> None:
        if self.state.settings.link_ttl is not None:
            self.flows.recency.touch(flow.slot, self.state.clock.elapsed)

    def _learn(self, flow: Flow, weight: float, cost: float) -> None:
        forecast = self.state.forecast
        if forecast is not None and weight > 0:
            forecast.observe_flow(flow.slot, weight)
            if cost > 0:
                forecast.observe_remote(weight, cost)
