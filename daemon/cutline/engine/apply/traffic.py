"""Link events and their ageing: the hot path from an event to the graph."""

from __future__ import annotations

from cutline.engine.apply import flow_edits
from cutline.engine.apply.billing import Billing
from cutline.engine.apply.event_columns import EventColumns
from cutline.engine.apply.retention import Retention
from cutline.engine.state.forecast.forecast import Forecast
from cutline.engine.state.snapshot import SnapshotReader, SnapshotWriter
from cutline.engine.state.state import State
from cutline.graph.weights import Weights
from cutline.model.events import LinkSet

HALF_LIVES_PER_EPOCH = 32  # how long stored weights grow before one sweep scales them back
NEGLIGIBLE_WEIGHT = 1e-18  # that sweep removes links which have decayed below this
MOST_TOMBSTONES = 100_000


def id_text(name: str | int) -> str:
    return name if isinstance(name, str) else str(name)


def _set_reading(weights: Weights, half: int, event: LinkSet, scale: float) -> None:
    request, response = event.request_bytes * scale, event.response_bytes * scale
    if event.directed:
        weights.set_share(half, event.weight * scale, request, response)
    else:
        weights.multiply(half >> 1, 0.0)
        weights.add(half >> 1, event.weight * scale)
        if request > 0 or response > 0:
            weights.send(half, request, response)


class Traffic:
    """Each event method says whether the event counted; one that did not is `ignored`."""

    def __init__(self, state: State, billing: Billing) -> None:
        self.state = state
        self.billing = billing
        self.retention = Retention(state)
        self.epoch = 0.0  # the elapsed time at which the scale was 1
        self.tombstones: dict[str, float] = {}  # when vertices were removed, oldest first
        self.half_life = self.link_ttl = 0.0
        self.configure()

    def configure(self) -> None:
        state = self.state
        half_life = state.settings.half_life or 0.0
        if half_life != self.half_life:
            self._rescale(1 / state.weights.scale)
            state.weights.scale = 1.0
            self.epoch = state.clock.elapsed
        self.half_life = half_life
        self.link_ttl = state.settings.link_ttl or 0.0
        self.retention.configure()

    def add(self, batch: EventColumns, index: int) -> bool:
        state = self.state
        u = batch.slot(2 * index, state.vertices.slots)
        v = batch.slot(2 * index + 1, state.vertices.slots)
        if u < 0 or v < 0:
            u_name, v_name = batch.name(2 * index), batch.name(2 * index + 1)
            if state.clock.stamped and self.is_outdated(u_name, v_name):
                return False
            u, v = self.vertex(u_name), self.vertex(v_name)
        elif self.has_expired():
            return False
        elif state.vertices_expire:
            state.note_activity(u)
            state.note_activity(v)
        if u != v:
            request, response = batch.request_bytes(index), batch.response_bytes(index)
            self.add_between(u, v, batch.weights[index], request, response)
        return u != v

    def add_between(self, u: int, v: int, weight: float, request: float, response: float) -> None:
        self.billing.call(u, v, weight, request, response)
        self.add_weight(u, v, weight, request, response)

    def add_weight(self, u: int, v: int, weight: float, request: float, response: float) -> None:
        """Of traffic that the caller has billed."""
        state, scale = self.state, self.event_scale()
        if weight * scale > 0:
            link = state.open_link(u, v)
            before = state.weights.weight[link]
            state.weights.add(link, weight * scale)
            if request > 0 or response > 0:
                state.weights.send(2 * link + (u > v), request * scale, response * scale)
            self._close(link, before)
            if state.forecast is not None:
                for holdout in state.holdouts:
                    holdout.add(holdout.since_review, u, v, weight, request, response)
                cost = self.billing.cost(state.intended, u, v, weight, request, response)
                self._learn(state.forecast, link, weight, cost)
            if self.retention.most:
                self._retain(link)

    def gauge(self, event: LinkSet) -> bool:
        state, scale = self.state, self.event_scale()
        u_name, v_name = id_text(event.u), id_text(event.v)
        if state.clock.stamped and self.is_outdated(u_name, v_name):
            return False
        if event.weight == 0 and self._find(u_name, v_name) < 0:
            return False
        u, v = self.vertex(u_name), self.vertex(v_name)
        if u == v:
            return False
        link = state.open_link(u, v)
        half, before = 2 * link + (u > v), state.weights.weight[link]
        timed = state.clock.stamped or len(state.weights.gauged) > 0
        if timed and not state.weights.accept_gauge(half, self._gauge_time(), event.directed):
            state.close_link(link, before)
            return False
        if not len(state.gauges.weight):
            state.gauges.reserve(len(state.weights.weight))
        if state.forecast is not None:
            self._learn_from_gauge(state.forecast, link)
        _set_reading(state.weights, half, event, scale)
        _set_reading(state.gauges, half, event, 1.0)
        state.dirty.gauges.add(link)
        self._close(link, before)
        if self.retention.most and state.weights.weight[link] > 0:
            self._retain(link)
        return True

    def remove(self, batch: EventColumns, index: int) -> bool:
        state = self.state
        u = batch.slot(2 * index, state.vertices.slots)
        v = batch.slot(2 * index + 1, state.vertices.slots)
        link = -1 if u < 0 or v < 0 else state.links.find(u, v)
        if link < 0:
            return False
        if not batch.has_weight(index):
            state.drop_link(link)
        else:
            before = state.weights.weight[link]
            state.count_link(link, -1)
            state.weights.add(link, -batch.weights[index] * self.event_scale())
            if len(state.gauges.weight):
                state.gauges.multiply(link, state.weights.weight[link] / before)
                state.dirty.gauges.add(link)
            state.close_link(link, before)
        return True

    def vertex(self, name: str) -> int:
        """The vertex's slot, after creating it if need be."""
        slot = self.state.vertices.slots.find(name)
        if slot < 0:
            self.tombstones.pop(name, None)
            return self.state.add_vertex(name)
        if self.state.vertices_expire:
            self.state.note_activity(slot)
        return slot

    def add_tombstone(self, name: str) -> None:
        if self.state.clock.started:
            self.tombstones[name] = self.state.clock.moment
            if len(self.tombstones) > 2 * MOST_TOMBSTONES:
                self.tombstones = dict(list(self.tombstones.items())[MOST_TOMBSTONES:])

    def predates_removal(self, name: str) -> bool:
        clock = self.state.clock
        return clock.stamped and name in self.tombstones and clock.moment < self.tombstones[name]

    def is_outdated(self, u_name: str, v_name: str) -> bool:
        """Whether a late report is of a removed vertex, or of traffic that would have expired."""
        return self.has_expired() or self.predates_removal(u_name) or self.predates_removal(v_name)

    def has_expired(self) -> bool:
        return 0 < self.link_ttl <= self.state.clock.time - self.state.clock.moment

    def age(self) -> None:
        """Brings the bill, decay and link expiry up to the clock."""
        state, elapsed = self.state, self.state.clock.elapsed
        if self.link_ttl > 0:
            self._expire(elapsed)
        self.billing.accrue(elapsed)
        if state.forecast is not None:
            state.forecast.refresh()
        if self.half_life > 0:
            epoch_length = HALF_LIVES_PER_EPOCH * self.half_life
            if elapsed - self.epoch >= epoch_length:
                # Whole epochs scale by powers of two, which is exact however the clock has stepped.
                epochs = (elapsed - self.epoch) // epoch_length
                self.epoch += epochs * epoch_length
                self._rescale(0.5 ** (epochs * HALF_LIVES_PER_EPOCH))
            state.weights.scale = 2.0 ** ((elapsed - self.epoch) / self.half_life)

    def _expire(self, elapsed: float) -> None:
        """In the order of their times, since gauges are billed until they go."""
        state = self.state
        while True:
            link_seen = state.link_recency.earliest(elapsed)
            flow_seen = state.flows.recency.earliest(elapsed)
            if elapsed - min(link_seen, flow_seen) < self.link_ttl:
                return
            self.billing.accrue(min(link_seen, flow_seen) + self.link_ttl)
            if link_seen <= flow_seen:
                state.drop_link(state.link_recency.oldest)
            else:
                flow_edits.drop_flow(state, state.flows.at(state.flows.recency.oldest))

    def shift_clock(self, seconds: float) -> None:
        """What was stamped by a clock that ran ahead must not outrank all that comes later."""
        clock = self.state.clock
        clock.shift(seconds)
        self.tombstones = {name: min(at, clock.time) for name, at in self.tombstones.items()}
        self.state.weights.cap_gauge_times(clock.time)
        self.state.flows.weights.cap_gauge_times(clock.time)

    def save(self, out: SnapshotWriter) -> None:
        out.header.update(tombstones=self.tombstones, decay_epoch=self.epoch)
        self.retention.save(out)

    def load(self, saved: SnapshotReader) -> None:
        self.tombstones = saved.field("tombstones", dict[str, float])
        self.epoch = saved.field("decay_epoch", float)
        self.retention.load(saved)

    def _learn(self, forecast: Forecast, link: int, weight: float, cost: float) -> None:
        forecast.observe(link, weight)
        if cost > 0:
            forecast.observe_remote(weight, cost)
            self.state.dirty.remote_links.add(link)

    def _learn_from_gauge(self, forecast: Forecast, link: int) -> None:
        """What a gauge carried between two readings counts as one call."""
        carried = forecast.readings.unreported(link)
        if carried > 0:
            share = carried / self.state.gauges.weight[link]
            self._learn(
                forecast, link, carried, share * self.billing.rate(self.state.intended, link)
            )
        forecast.readings.restart(link)

    def _rescale(self, factor: float) -> None:
        state = self.state
        for link in range(state.links.slots):
            if state.links.ends[2 * link] < 0:
                continue
            if state.weights.weight[link] * factor < NEGLIGIBLE_WEIGHT:
                state.drop_link(link)
            else:
                state.count_link(link, -1)
                state.weights.multiply(link, factor)
                state.count_link(link, 1)
        for slot in state.flows.slots():
            if state.flows.weights.weight[slot] * factor < NEGLIGIBLE_WEIGHT:
                flow_edits.drop_flow(state, state.flows.at(slot))
            else:
                flow_edits.scale_flow(state, state.flows.at(slot), factor)
        state.dirty.weight *= factor

    def event_scale(self) -> float:
        """The stored amount for a unit of the present event's traffic: less if it is late."""
        clock, scale = self.state.clock, self.state.weights.scale
        if self.half_life > 0 and clock.moment < clock.time:
            scale *= 0.5 ** ((clock.time - clock.moment) / self.half_life)
        return scale

    def _gauge_time(self) -> float:
        return max(0.0, self.state.clock.moment)

    def _find(self, u_name: str, v_name: str) -> int:
        u, v = self.state.vertices.slots.find(u_name), self.state.vertices.slots.find(v_name)
        return -1 if u < 0 or v < 0 else self.state.links.find(u, v)

    def _retain(self, link: int) -> None:
        self.retention.note(link)
        self.retention.trim()

    def _close(self, link: int, before: float) -> None:
        if self.link_ttl > 0:
            self.state.link_recency.touch(link, self.state.clock.elapsed)
        self.state.close_link(link, before)
