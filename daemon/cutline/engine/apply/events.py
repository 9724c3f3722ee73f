"""What vertex, rule, part and outcome events say.

A handler records first and decides last, and never reads what its own decisions did: during
recovery those are dropped, and the logged ones are applied after it returns. Each says whether the
event counted; one that did not is `ignored`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from cutline.engine.apply import flow_edits, part_edits, vertex_edits
from cutline.engine.apply.admission import resources_of
from cutline.engine.apply.flows import FlowHandlers
from cutline.engine.apply.journal import Journal
from cutline.engine.apply.traffic import Traffic, id_text
from cutline.engine.state.demands import by_resource
from cutline.engine.state.groups import GroupRules
from cutline.engine.state.pending_moves import PendingMoves
from cutline.engine.state.routes import Route
from cutline.engine.state.rules import Rules
from cutline.engine.state.selectors import terms_of
from cutline.engine.state.state import State
from cutline.engine.state.target import Target
from cutline.model import events
from cutline.model.decisions import IntentDropped, Located, MoveCancelled, Moved, Place, Remove


class EventHandlers:
    def __init__(
        self,
        state: State,
        journal: Journal,
        traffic: Traffic,
        pending: PendingMoves,
        rules: Rules,
    ) -> None:
        self.state = state
        self.journal = journal
        self.traffic = traffic
        self.pending = pending
        self.rules = rules
        flows = FlowHandlers(state, traffic)
        self.by_type: dict[type, Callable[[Any], bool]] = {
            events.LinkSet: traffic.gauge,
            events.FlowAdd: flows.add,
            events.FlowSet: flows.gauge,
            events.FlowRemove: flows.remove,
            events.VertexAdd: self._vertex_add,
            events.VertexRemove: self._vertex_remove,
            events.ApartAdd: self._apart_add,
            events.ApartRemove: self._apart_remove,
            events.Pin: self._pin,
            events.Unpin: self._unpin,
            events.GroupSet: self._group_set,
            events.GroupRemove: self._group_remove,
            events.PartAdd: self._part_set,
            events.PartUpdate: self._part_set,
            events.PartCordon: self._part_close,
            events.PartDrain: self._part_close,
            events.PartRemove: self._part_remove,
            events.RouteSet: self._route_set,
            events.MoveDone: self._move_done,
            events.MoveFailed: self._move_failed,
            events.PlanApprove: self._plan_approve,
            events.PlanReject: self._plan_reject,
            events.TargetSet: self._target_set,
            events.TargetClear: self._target_clear,
            events.Pause: self._pause_or_resume,
            events.Resume: self._pause_or_resume,
            events.Tick: lambda _: True,
        }

    # Vertices

    def _vertex_add(self, event: events.VertexAdd) -> bool:
        state, traffic, name = self.state, self.traffic, id_text(event.id)
        if traffic.predates_removal(name):
            return False
        is_new = state.vertices.slots.find(name) < 0
        vertex = traffic.vertex(name)
        if event.host is not None:
            vertex_edits.set_host(state, vertex, id_text(event.host))
        if event.load is not None or event.load_on is not None:
            self._set_load(vertex, event)
        if event.move_cost is not None:
            if not is_new and event.move_cost < state.vertices.move_cost_of(vertex):
                state.dirty.loosen()
            state.vertices.set_move_cost(vertex, event.move_cost)
        self._set_rules(vertex, event, is_new)
        if isinstance(event.links, dict):
            for other, weight in event.links.items():
                self._link(vertex, name, other, weight)
        else:
            for end in event.links or ():
                self._link(vertex, name, id_text(end), 1.0)
        if event.part is not None:
            state.dirty.reporting = True
            if is_new:
                state.dirty.mark()
                self.journal.decide(Place(0, 0, name, id_text(event.part), reported=True))
            else:
                self._report(vertex, id_text(event.part))
        if event.bound:
            self.withdraw(vertex)
        return True

    def _link(self, vertex: int, name: str, other: str, weight: float) -> None:
        if other != name and not self.traffic.is_outdated(name, other):
            self.traffic.add_between(vertex, self.traffic.vertex(other), weight, 0.0, 0.0)

    def _set_rules(self, vertex: int, event: events.VertexAdd, is_new: bool) -> None:
        state = self.state
        if event.allow is not None and vertex_edits.set_allow(state, vertex, terms_of(event.allow)):
            waits = not is_new and state.actual.part_of(vertex) < 0
            state.dirty.unplaced.extend([vertex] if waits else [])
        if event.group is not None:
            vertex_edits.set_group(state, vertex, id_text(event.group))
        if event.bound is not None:
            vertex_edits.set_bound(state, vertex, event.bound)
        if event.bound and state.shadows:  # the engine's own assignment may have it elsewhere
            self.traffic.billing.flush()
            state.intended.move(vertex, state.actual.part_of(vertex))
            self.traffic.billing.relocate(vertex)
        if event.bound is False and (part := state.actual.part_of(vertex)) >= 0:
            part_edits.note_arrival(state, part)

    def _set_load(self, vertex: int, event: events.VertexAdd) -> None:
        state = self.state
        vertex_edits.learn_resources(state, resources_of(event))
        load = None if event.load is None else by_resource(event.load)
        load_on = {key: by_resource(amounts) for key, amounts in (event.load_on or {}).items()}
        vertex_edits.set_load(state, vertex, load, None if event.load_on is None else load_on)

    def _report(self, vertex: int, part: str) -> None:
        state, started = self.state, self.pending.in_flight.get(vertex)
        name = state.vertices.id_of(vertex)
        if started is not None and started.move.target == part:
            self.journal.decide(Moved(0, 0, started.move.seq, name, part))
        elif state.parts.index[part] != state.actual.part_of(vertex):
            self.journal.decide(Located(0, 0, name, part))

    def _vertex_remove(self, event: events.VertexRemove) -> bool:
        vertex = self.state.vertices.slots.get(id_text(event.id))
        if vertex is None:
            return False
        self.withdraw(vertex)
        self.journal.decide(Remove(0, 0, id_text(event.id)))
        return True

    # Rules

    def _apart_add(self, event: events.ApartAdd) -> bool:
        traffic, u, v = self.traffic, id_text(event.u), id_text(event.v)
        if traffic.predates_removal(u) or traffic.predates_removal(v):
            return False
        self.state.set_apart(traffic.vertex(u), traffic.vertex(v), True)
        return True

    def _apart_remove(self, event: events.ApartRemove) -> bool:
        u, v = (self.state.vertices.slots.get(id_text(end)) for end in (event.u, event.v))
        return u is not None and v is not None and self.state.set_apart(u, v, False)

    def _pin(self, event: events.Pin) -> bool:
        state = self.state
        vertex = state.vertices.slots[id_text(event.id)]
        part = state.actual.part_of(vertex)
        if event.part is not None:
            part = state.parts.index[id_text(event.part)]
        vertex_edits.pin(state, vertex, part)
        if vertex not in self.pending.in_flight and state.intended.part_of(vertex) != part:
            self.withdraw(vertex)
        return True

    def _unpin(self, event: events.Unpin) -> bool:
        state = self.state
        vertex = state.vertices.slots.get(id_text(event.id))
        if vertex is None or vertex not in state.vertices.pins:
            return False
        vertex_edits.unpin(state, vertex)
        return True

    def _group_set(self, event: events.GroupSet) -> bool:
        name = id_text(event.id)
        given = {field: getattr(event, field) for field in GroupRules.__struct_fields__}
        changes = {field: value for field, value in given.items() if value is not None}
        rules = self.state.groups.named(name).rules or GroupRules()
        vertex_edits.set_group_rules(self.state, name, replace(rules, **changes))
        return True

    def _group_remove(self, event: events.GroupRemove) -> bool:
        group = self.state.groups.by_name.get(id_text(event.id))
        if group is None or (group.rules is None and not group.flows):
            return False
        vertex_edits.set_group_rules(self.state, group.name, None)
        for slot in list(group.flows):
            flow_edits.drop_flow(self.state, self.state.flows.at(slot))
        return True

    # Parts

    def _part_set(self, event: events.PartAdd | events.PartUpdate) -> bool:
        state, name = self.state, id_text(event.id)
        state.parts.set_by_events = True
        before = (
            replace(state.parts[state.parts.index[name]]) if name in state.parts.index else None
        )
        if isinstance(event, events.PartAdd):
            part_edits.open_part(state, name)
            self.pending.failures.pop(state.parts.index[name], None)
        index = state.parts.index[name]
        part = state.parts[index]
        labels = {label: id_text(value) for label, value in (event.labels or {}).items()}
        labels.pop("part", None)
        zone, kind = labels.pop("zone", event.zone), labels.pop("kind", event.kind)
        if event.labels is not None:
            part.labels = labels
        if event.capacity is not None:
            part.capacity = by_resource(event.capacity)
        part.zone = zone or part.zone
        part.speed = event.speed or part.speed
        if kind and kind != part.kind:
            part.kind = kind
            if state.demands.overrides:
                state.recount_loads()
        if part != before:  # an agent may well repeat what it has said
            state.part_changed(index)
            vertex_edits.learn_resources(state, list(part.capacity))
            state.dirty.reshared = True
        return True

    def _part_close(self, event: events.PartCordon | events.PartDrain) -> bool:
        state = self.state
        state.parts.set_by_events = True
        index = state.parts.index[id_text(event.id)]
        part = state.parts[index]
        part.state = "cordoned" if isinstance(event, events.PartCordon) else "draining"
        part.retiring = False
        state.part_changed(index)
        state.dirty.reshared = state.dirty.reshared or part.state == "draining"
        self.withdraw_barred()
        return True

    def _part_remove(self, event: events.PartRemove) -> bool:
        state, pending, name = self.state, self.pending, id_text(event.id)
        index = state.parts.index.get(name)
        if index is None:
            return False
        state.parts.set_by_events = True
        involved = {v for layout in state.layouts() for v in layout.members(index)}
        for vertex, started in pending.in_flight.items():
            if started.move.target == name:
                state.actual.expect(vertex, -1)
            if name in (started.move.source, started.move.target):
                involved.add(vertex)
        bound = sorted(state.vertices.bound.intersection(state.actual.members(index)))
        part_edits.remove_part(state, index)
        self.withdraw_where(involved.__contains__)
        for vertex in bound:
            self.journal.decide(Remove(0, 0, state.vertices.id_of(vertex)))
        return True

    def _route_set(self, event: events.RouteSet) -> bool:
        route = Route(id_text(event.source), id_text(event.target), event.latency, event.bandwidth)
        part_edits.set_route(self.state, route)
        return True

    # Outcomes and commands

    def _move_done(self, event: events.MoveDone) -> bool:
        pending = self.pending
        vertex = pending.vertex_by_move.get(event.seq)
        if vertex is None:
            return False
        started = pending.in_flight.get(vertex)
        if started is not None and started.move.seq == event.seq:
            self._report(vertex, started.move.target)
            return True
        target = pending.cancelled[vertex].target
        pending.forget_cancelled(vertex)
        if target not in self.state.parts.index:
            return False
        if self.state.parts.index[target] != self.state.actual.part_of(vertex):
            self.traffic.billing.move(vertex)  # late, but it was made
        self._report(vertex, target)
        return True

    def _move_failed(self, event: events.MoveFailed) -> bool:
        started = self.pending.in_flight.get(self.pending.vertex_by_move.get(event.seq, -1))
        if started is None or started.move.seq != event.seq:
            return False
        self.journal.decide(MoveCancelled(0, 0, event.seq, started.move.id, "failed"))
        return True

    def _plan_approve(self, event: events.PlanApprove) -> bool:
        if event.round not in self.pending.proposals:
            return False
        self.pending.approve(event.round)
        return True

    def _plan_reject(self, event: events.PlanReject) -> bool:
        vertices = list(self.pending.proposals.get(event.round, ()))
        for vertex in vertices:
            self.journal.decide(IntentDropped(0, 0, self.state.vertices.id_of(vertex), "rejected"))
        return bool(vertices)

    def _target_set(self, event: events.TargetSet) -> bool:
        state = self.state
        if event.batch == 1:
            state.draft = Target(id_text(event.id))
        assignment = {name: id_text(part) for name, part in event.assignment.items()}
        state.draft.add_batch(assignment, state.vertices)
        if event.batch == event.batches:
            part_edits.set_target(state, state.draft)
            self._withdraw_unstarted("manual", "cut")
        return True

    def _target_clear(self, _: events.TargetClear) -> bool:
        if self.state.target.id is None and self.state.draft.id is None:
            return False
        part_edits.set_target(self.state, Target(None))
        self._withdraw_unstarted("manual")
        return True

    def _pause_or_resume(self, event: events.Pause | events.Resume) -> bool:
        self.state.paused = isinstance(event, events.Pause)
        self.state.dirty.mark()
        return True

    # Moves that an event has overtaken

    def withdraw(self, vertex: int) -> None:
        """Calls off the vertex's move, whether or not it has started."""
        if started := self.pending.in_flight.get(vertex):
            self.journal.decide(
                MoveCancelled(0, 0, started.move.seq, started.move.id, "superseded")
            )
        elif intent := self.pending.intents.get(vertex):
            self.journal.decide(IntentDropped(0, 0, intent.id, "superseded"))

    def withdraw_where(self, condition: Callable[[int], bool]) -> None:
        for vertex in list(filter(condition, self.pending.intents)):
            self.withdraw(vertex)

    def _withdraw_unstarted(self, *reasons: str) -> None:
        intents, started = self.pending.intents, self.pending.in_flight
        self.withdraw_where(lambda v: v not in started and intents[v].reason in reasons)

    def withdraw_barred(self) -> None:
        """Calls off the moves that have not started and that the rules now forbid."""
        started = self.pending.in_flight
        self.withdraw_where(lambda v: v not in started and not self.rules.still_allows(v))
