"""Finds the innermost loops in the assembly that gcc and clang emit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_LABEL = re.compile(r"\s*([\w.$]+):")
# On Arm, "#" starts an immediate, so only one with a space after it starts a comment.
_COMMENT = re.compile(r"(//|@ |#\s|^\s*#).*")
_BRANCH = re.compile(r"j\w*|b|b\.?(eq|ne|[cv][sc]|h[si]|l[oste]|g[et]|mi|pl)[uz]?|b\.\w+|[ct]bn?z")
_NO_FALL_THROUGH = re.compile(r"(jmpq?|jr?|br?|bx|retq?|tail|ud2)( |$)|pop\S* .*\bpc\b")
_VECTOR_REGISTER = re.compile(r"%[xyz]mm\d|\b[vqzd]\d+\b")
_STACK_OPERAND = re.compile(r"\(%rsp\b|\[sp\b|\(sp\)|-byte (Folded )?(Spill|Reload)")
_X86_FRAME_SETUP = re.compile(r"movq?\s+%rsp, %rbp")


@dataclass(frozen=True)
class Instruction:
    text: str
    accesses_stack: bool

    @property
    def mnemonic(self) -> str:
        return self.text.removeprefix("{vex} ").split()[0]

    @property
    def uses_vectors(self) -> bool:
        return bool(_VECTOR_REGISTER.search(self.text))

    @property
    def branch_target(self) -> str | None:
        return self.text.split()[-1] if _BRANCH.fullmatch(self.mnemonic) else None


@dataclass(frozen=True)
class Loop:
    label: str
    instructions: Sequence[Instruction]  # One iteration, on the path that falls through most.
    preceding: Sequence[Instruction]

    @property
    def uses_vectors(self) -> bool:
        return any(each.uses_vectors for each in self.instructions)


def find_innermost_loops(assembly: str) -> list[Loop]:
    """A loop of vector instructions may contain scalar loops, such as one that prefetches."""
    instructions, labels = _parse_assembly(assembly)
    loops_by_end: dict[int, Loop] = {}
    for end, instruction in enumerate(instructions):
        label = instruction.branch_target or ""
        start = labels.get(label, end + 1)
        if start > end or not (path := _find_forward_path(instructions, labels, start, end)):
            continue
        loop = Loop(label, [instructions[index] for index in path], instructions[:start])
        inner_loops = [each for index, each in loops_by_end.items() if index >= start]
        if all(loop.uses_vectors and not each.uses_vectors for each in inner_loops):
            loops_by_end[end] = loop
    return list(loops_by_end.values())


def _parse_assembly(assembly: str) -> tuple[list[Instruction], dict[str, int]]:
    """The instructions, and by label the index of the one that follows it."""
    instructions: list[Instruction] = []
    labels: dict[str, int] = {}
    has_frame_pointer = bool(_X86_FRAME_SETUP.search(assembly))
    for line in assembly.splitlines():
        text = _COMMENT.sub("", line)
        if label := _LABEL.match(text):
            labels[label[1]] = len(instructions)
            text = text[label.end() :]
        if (text := " ".join(text.split())) and not text.startswith("."):
            uses_frame = has_frame_pointer and "(%rbp" in text
            instructions.append(Instruction(text, uses_frame or bool(_STACK_OPERAND.search(line))))
    return instructions, labels


def _find_forward_path(
    instructions: Sequence[Instruction], labels: dict[str, int], start: int, end: int
) -> list[int]:
    """Empty if `end` is unreachable, as when the branch there only shares the code at `start`."""
    next_indices = {end: end}

    def list_successors(index: int) -> Iterator[int]:
        if not _NO_FALL_THROUGH.match(instructions[index].text):
            yield index + 1
        yield labels.get(instructions[index].branch_target or "", -1)

    for index in reversed(range(start, end)):
        if successors := [each for each in list_successors(index) if each in next_indices]:
            next_indices[index] = successors[0]
    path = [start] if start in next_indices else []
    while path and path[-1] != end:
        path.append(next_indices[path[-1]])
    return path
