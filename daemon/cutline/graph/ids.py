"""Finds a vertex's slot by its id.

A `dict` would take three cache misses for this, a third of the time of placing a stream.
Here a cell holds a key beside its slot. The key of a short ASCII id is the id itself, so finding it
takes one miss. Any other id has its hash, made negative, and is confirmed against the stored text.
Collisions probe linearly. Nothing is ever ordered by hash, so decisions do not depend on it.
"""

from __future__ import annotations

from array import array

PACKED_CHARACTERS = 8


class IdTable:
    """Reads like a dictionary from ids to slots. `names[slot]` is None in a free slot."""

    def __init__(self) -> None:
        self.names: list[str | None] = []
        self.count = 0
        self.mask = 15
        self.cells = array("q", [0]) * 32  # key, slot; the key is 0 in an empty cell

    def __len__(self) -> int:
        return self.count

    def __contains__(self, name: str) -> bool:
        return self.find(name) >= 0

    def __getitem__(self, name: str) -> int:
        slot = self.find(name)
        if slot < 0:
            raise KeyError(name)
        return slot

    def get(self, name: str) -> int | None:
        slot = self.find(name)
        return slot if slot >= 0 else None

    def values(self) -> list[int]:
        return [slot for slot, name in enumerate(self.names) if name is not None]

    def find(self, name: str) -> int:
        """The slot, or -1."""
        return self.find_keyed(name, self.key_of(name))

    def find_keyed(self, name: str, key: int) -> int:
        cell = self._cell_of(name, key)
        return self.cells[2 * cell + 1] if self.cells[2 * cell] else -1

    def enter(self, name: str, slot: int) -> None:
        """Gives a new id a free slot."""
        self.names[slot] = name
        if 2 * self.count > self.mask:
            self._grow()
        self._put(self.key_of(name), slot)
        self.count += 1

    def remove(self, name: str) -> None:
        hole = cell = self._cell_of(name, self.key_of(name))
        self.names[self.cells[2 * hole + 1]] = None
        self.count -= 1
        while True:  # close the gap, so that no later key is cut off from its home
            cell = (cell + 1) & self.mask
            key = self.cells[2 * cell]
            if not key:
                break
            if (cell - self.home_of(key)) & self.mask >= (cell - hole) & self.mask:
                self.cells[2 * hole], self.cells[2 * hole + 1] = key, self.cells[2 * cell + 1]
                hole = cell
        self.cells[2 * hole] = 0

    def key_of(self, name: str) -> int:
        if len(name) <= PACKED_CHARACTERS:
            key = 1
            for character in name:
                if ord(character) > 127:
                    break
                key = (key << 7) | ord(character)
            else:
                return key
        return -1 - (hash(name) & 0x7FFFFFFF)

    def name_of(self, key: int) -> str:
        """Of a positive key."""
        letters, first = bytearray(PACKED_CHARACTERS), PACKED_CHARACTERS
        while key > 1:
            first -= 1
            letters[first] = key & 127
            key >>= 7
        return letters[first:].decode("ascii")

    def home_of(self, key: int) -> int:
        # Every product stays below 2**63, so C and Python agree.
        mixed = (key & 0x3FFFFFFF) * 1540483477 + ((key >> 30) & 0x3FFFFFFF) * 1103515245
        mixed = ((mixed ^ (mixed >> 29)) & 0x7FFFFFFF) * 2113929217
        return (mixed ^ (mixed >> 27)) & self.mask

    def guess(self, key: int) -> int:
        """The slot with this key, or -1. For a negative key it may be that of another id."""
        cell = self.home_of(key)
        while self.cells[2 * cell] and self.cells[2 * cell] != key:
            cell = (cell + 1) & self.mask
        return self.cells[2 * cell + 1] if self.cells[2 * cell] else -1

    def _cell_of(self, name: str, key: int) -> int:
        """The cell that holds the id, or else an empty one."""
        cell = self.home_of(key)
        while self.cells[2 * cell]:
            same_key = self.cells[2 * cell] == key
            if same_key and (key > 0 or self.names[self.cells[2 * cell + 1]] == name):
                break
            cell = (cell + 1) & self.mask
        return cell

    def _put(self, key: int, slot: int) -> None:
        cell = self.home_of(key)
        while self.cells[2 * cell]:
            cell = (cell + 1) & self.mask
        self.cells[2 * cell], self.cells[2 * cell + 1] = key, slot

    def _grow(self) -> None:
        old = self.cells
        self.cells = array("q", [0]) * (2 * len(old))
        self.mask = 2 * self.mask + 1
        for index in range(0, len(old), 2):
            if old[index]:
                self._put(old[index], old[index + 1])
