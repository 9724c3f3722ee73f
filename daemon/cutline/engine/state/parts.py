"""The table of parts. A part keeps its index while it exists; a removed part's index is reused."""

from collections.abc import Iterator

from msgspec import Struct

from cutline.engine.state.snapshot import SnapshotReader, SnapshotWriter
from cutline.model.reports import PartState


class Part(Struct):
    name: str
    state: PartState = "open"
    capacity: dict[str, float] = {}
    kind: str | None = None
    zone: str | None = None
    speed: float = 1.0
    filling: bool = False  # it joined a running cluster and has yet to take its share
    retiring: bool = False  # the settings no longer list it, so it goes once it is drained
    labels: dict[str, str] = {}

    def all_labels(self) -> dict[str, str]:
        """With its id, zone and kind, which are labels too."""
        own = {"part": self.name, "zone": self.zone, "kind": self.kind}
        return self.labels | {name: value for name, value in own.items() if value is not None}

    def serves(self) -> bool:
        return self.state in ("open", "cordoned")


class Parts:
    def __init__(self) -> None:
        self.table: list[Part | None] = []
        self.index: dict[str, int] = {}
        self.set_by_events = False  # from then on, the `parts` setting is not consulted
        self.version = 0  # counts changes, so that a plan made before one can be dropped

    def __getitem__(self, index: int) -> Part:
        part = self.table[index]
        assert part is not None
        return part

    def items(self) -> Iterator[tuple[int, Part]]:
        return ((index, part) for index, part in enumerate(self.table) if part is not None)

    def name_of(self, index: int) -> str | None:
        part = self.table[index] if index >= 0 else None
        return None if part is None else part.name

    def add(self, name: str) -> int:
        if len(self.index) == len(self.table):
            self.table.append(None)
            index = len(self.index)
        else:
            index = self.table.index(None)
        self.table[index] = Part(name)
        self.index[name] = index
        return index

    def remove(self, index: int) -> None:
        del self.index[self[index].name]
        self.table[index] = None

    def save(self, out: SnapshotWriter) -> None:
        out.header.update(parts=self.table, parts_set_by_events=self.set_by_events)

    def load(self, saved: SnapshotReader) -> None:
        self.table = saved.field("parts", list[Part | None])
        self.index = {part.name: index for index, part in self.items()}
        self.set_by_events = saved.field("parts_set_by_events", bool)
