"""The vertices' `allow` rules. Vertices with the same rule share one `Selector`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from cutline.engine.state.labels import Label, Labels
from cutline.engine.state.snapshot import SnapshotReader, SnapshotWriter

FEW_PARTS = 64  # so many can all be compared for each vertex
MOST_CACHED = 4096  # masks, and sets of values; each takes memory by the number of parts

Terms = tuple[tuple[str, tuple[str, ...]], ...]  # labels, each with its values, all sorted


def terms_of(allow: Mapping[str, Iterable[str | int]]) -> Terms:
    return tuple(
        sorted([(label, tuple(sorted(set(map(str, values))))) for label, values in allow.items()])
    )


class Selector:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.users = 0
        self.mask = bytearray()  # by part: 1 if it matches
        self.few: list[int] | None = None  # those parts, if there are few
        self.version = -1  # of the labels, for which the mask holds

    def as_dict(self) -> dict[str, list[str]]:
        return {label: list(values) for label, values in self.terms}


class Selectors:
    def __init__(self, labels: Labels) -> None:
        self.labels = labels
        self.of: dict[int, Selector] = {}  # by vertex; most have none
        self.by_terms: dict[Terms, Selector] = {}
        self.masked: set[Selector] = set()
        self.usable: dict[object, tuple[int, frozenset[int]]] = {}

    def assign(self, vertex: int, terms: Terms) -> None:
        """With no terms, the vertex may be anywhere."""
        before = self.of.pop(vertex, None)
        if terms:
            if terms not in self.by_terms:
                self.by_terms[terms] = Selector(terms)
            selector = self.of[vertex] = self.by_terms[terms]
            selector.users += 1
        if before is not None:
            before.users -= 1
            if not before.users:
                del self.by_terms[before.terms]

    def selector_of(self, vertex: int) -> Selector | None:
        """Quick where there are no selectors."""
        return self.of.get(vertex) if self.of else None

    def allows(self, vertex: int, part: int) -> bool:
        selector = self.selector_of(vertex)
        return selector is None or self.mask_of(selector)[part] != 0

    def mask_of(self, selector: Selector) -> bytearray:
        if selector.version != self.labels.version:
            if len(self.masked) >= MOST_CACHED and selector not in self.masked:
                self._drop_masks()
            self.masked.add(selector)
            mask = bytearray(len(self.labels.parts.table))
            parts = self.parts_of(selector)
            for part in parts:
                mask[part] = 1
            selector.few = sorted(parts) if len(parts) <= FEW_PARTS else None
            selector.mask, selector.version = mask, self.labels.version
        return selector.mask

    def parts_of(self, selector: Selector) -> set[int]:
        """The parts that match, whatever their state."""
        matches = []
        for label, values in selector.terms:
            parts: set[int] = set()
            for value in values:
                parts.update(self.labels.holders.get((label, value), ()))
            matches.append(parts)
        return set.intersection(*matches)

    def usable_values(self, label: Label, selectors: frozenset[Selector]) -> frozenset[int]:
        """The label's values on the serving parts that any selector allows, or with none, on all.

        The answer is the same object for as long as it is the same set.
        """
        labels, key = self.labels, (label, selectors)
        version, known = self.usable.get(key, (-1, frozenset()))
        if version != labels.version:
            parts = set() if selectors else labels.serving
            for selector in selectors:
                parts |= self.parts_of(selector) & labels.serving
            values = frozenset([label.value_of[part] for part in parts]) - {-1}
            if len(self.usable) >= MOST_CACHED:
                self.usable.clear()
            known = known if values == known else values
            self.usable[key] = labels.version, known
        return known

    def _drop_masks(self) -> None:
        for selector in self.masked:
            selector.mask, selector.few, selector.version = bytearray(), None, -1
        self.masked.clear()

    def save(self, out: SnapshotWriter) -> None:
        users: dict[Terms, list[int]] = {}
        for vertex in sorted(self.of):
            users.setdefault(self.of[vertex].terms, []).append(vertex)
        out.header["allow"] = list(users.items())

    def load(self, saved: SnapshotReader) -> None:
        for terms, vertices in saved.newer_field("allow", list[tuple[Terms, list[int]]], []):
            for vertex in vertices:
                self.assign(vertex, terms)
