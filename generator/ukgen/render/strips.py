"""The vectors that the loop macros pass to a template's loop body."""

from dataclasses import dataclass

from ukgen.model.elements import Element


@dataclass(frozen=True)
class Vector:
    """One vector of an unrolled loop body. It prints as its number, to distinguish variables."""

    number: int
    offset: str  # Of its first element, as C.
    count: str  # Of its elements, as C.
    lane: Element

    def __str__(self) -> str:
        return str(self.number)

    def load(self, memory: Element, pointer: str, lane: Element | None = None) -> str:
        lane = lane or self.lane
        name = lane.lane if _has_same_representation(memory, lane) else f"{memory}_{lane.lane}"
        return f"load_{name}({self.at(pointer)}, {self.count})"

    def store(self, memory: Element, pointer: str, value: str, lane: Element | None = None) -> str:
        lane = lane or self.lane
        name = lane.lane if _has_same_representation(memory, lane) else f"{lane.lane}_{memory}"
        return f"store_{name}({self.at(pointer)}, {value}, {self.count});"

    def at(self, pointer: str) -> str:
        return f"{pointer} + {self.offset}" if self.offset else pointer


def _has_same_representation(memory: Element, lane: Element) -> bool:
    if memory.fields or memory.is_packed:
        remedy = "a field" if memory.fields else "its bytes as u8"
        raise ValueError(f"a vector cannot load or store {memory}; use {remedy}")
    return memory.size == lane.size and memory.is_float == lane.is_float


def strip(index: str, lane: Element, vectors: int = 1, count: str | None = None) -> list[Vector]:
    """`vectors` vectors from element `index` on; full ones, unless `count` is given."""
    steps = ["", lane.lanes, *(f"{number} * {lane.lanes}" for number in range(2, vectors))]
    return [
        Vector(number, " + ".join(filter(None, (index, step))), count or lane.lanes, lane)
        for number, step in enumerate(steps[:vectors])
    ]
