"""Pulls into the cache what the next few link events will touch. It changes nothing.

On a large graph an event waits for memory four times in a row: for its ids, their bucket, the link
and its weight. Asking for each of those for many events in a tight loop lets the waits overlap.
"""

from __future__ import annotations

from cutline.engine.apply.event_columns import EventColumns
from cutline.engine.state.state import State
from cutline.graph import cache
from cutline.graph.columns import ints

WINDOW = 32  # events
SMALLEST_GRAPH = 50_000  # links; a smaller graph stays in the cache by itself


class Prefetcher:
    def __init__(self, state: State) -> None:
        self.state = state
        self.ends = ints(2 * WINDOW)
        self.links = ints(WINDOW)
        self.sink = 0  # takes what is really read, so that the C compiler keeps the reads

    def advance(self, batch: EventColumns, index: int) -> None:
        """Call it for each event of a batch in turn."""
        if index & (WINDOW - 1) == 0 and self.state.links.count >= SMALLEST_GRAPH:
            count = min(WINDOW, len(batch.events) - index)
            self._fetch_vertices(batch, 2 * index, 2 * count)
            self._fetch_links(count)

    def _fetch_vertices(self, batch: EventColumns, first: int, count: int) -> None:
        state, table = self.state, self.state.vertices.slots
        for end in range(count):
            cache.prefetch(table.cells[2 * table.home_of(batch.keys[first + end])])
        for end in range(count):
            vertex = self.ends[end] = max(0, table.guess(batch.keys[first + end]))
            cache.prefetch(state.links.first[vertex])
            cache.prefetch(state.links.degree[vertex])
            cache.prefetch(state.actual.part[vertex])
            cache.prefetch(state.link_parity.mark[vertex])
            cache.prefetch(state.vertices.is_changed[vertex])
        for end in range(count if batch.names else 0):  # a hash is confirmed by the stored text
            name = table.names[self.ends[end]]
            self.sink ^= 0 if name is None else len(name)

    def _fetch_links(self, count: int) -> None:
        links, weights = self.state.links, self.state.weights
        for place in range(count):
            u, v = self.ends[2 * place], self.ends[2 * place + 1]
            self.links[place] = links.bucket_of(min(u, v), max(u, v))
            cache.prefetch(links.buckets[self.links[place]])
        for place in range(count):
            link = self.links[place] = max(0, links.buckets[self.links[place]])
            cache.prefetch(links.chain[link])
            cache.prefetch(links.ends[2 * link])
            cache.prefetch(weights.weight[link])
        for place in range(count):
            link = max(0, links.chain[self.links[place]])
            cache.prefetch(links.chain[link])
            cache.prefetch(links.ends[2 * link])
