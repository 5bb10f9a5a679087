"""Runs one case in guarded memory, and checks what the kernel wrote."""

import math
from dataclasses import dataclass

import numpy as np

from ukgen.model.kernels import Buffer, Contract, Kernel, Scalar, Struct
from ukgen.model.nibbles import pack_values
from ukgen.reference import Array, Case
from ukgen.run.checked_call import CheckedCaller
from ukgen.run.packing import compute_row_addresses, pack_struct, view_memory
from ukgen.run.poison import get_poison
from ukgen.run.runner import KernelCrash
from ukgen.sweep import Point
from ukgen.sweep.points import get_offset_unit
from ukgen.verify import diagnosis
from ukgen.verify.expectations import compute_expectations
from ukgen.verify.placement import Region, place_buffer, place_sparse_buffer
from ukgen.verify.references import Reference

# A case runs with its buffers ending at guards, then starting at them. The poison bytes differ, so
# that an unwritten element cannot be correct both times. The first forms a NaN.
_POISON_BYTES = {True: b"\xff", False: b"\x7b"}
_DIAGNOSTIC_POISON = b"\x35"


@dataclass(frozen=True)
class CallContext:
    kernel: Kernel
    caller: CheckedCaller
    pointer_size: int
    seed: int


def _shuffle_rows(shape: tuple[int, ...], at_end: bool) -> Array:
    """For each row of an indirect buffer, its index in memory."""
    return np.random.default_rng([*shape, at_end]).permutation(math.prod(shape[:-1]))


def _select_rows(array: Array, indices: Array) -> Array:
    return array.reshape(len(indices), array.shape[-1])[indices].reshape(array.shape)


class CaseExecution:
    """A case's inputs and expected outputs, which all kernels with the same case share."""

    def __init__(self, contract: Contract, point: Point, case: Case, reference: Reference) -> None:
        self._contract = contract
        self._layouts = point.layouts
        self._inputs: dict[tuple[str, bool], bytes] = {}
        for buffer in contract.arguments:
            if isinstance(buffer, Buffer) and buffer.is_input:
                self._store_input(buffer, pack_values(buffer.type, getattr(case, buffer.name)))
        self.expected = compute_expectations(reference, case, contract, point)
        self._accepted_outputs: dict[str, bytes] = {}
        self._structs: dict[tuple[str, int], bytes] = {}

    def _store_input(self, buffer: Buffer, array: Array) -> None:
        layout = self._layouts[buffer.name]
        dense = array.tobytes() if array.nbytes == layout.bytes else None
        for at_end, poison in _POISON_BYTES.items():
            if dense is None:
                memory = bytearray(poison) * layout.bytes
                rows = array
                if buffer.indirect:
                    rows = _select_rows(array, np.argsort(_shuffle_rows(layout.shape, at_end)))
                view_memory(memory, layout, buffer.type.dtype())[...] = rows
            self._inputs[buffer.name, at_end] = bytes(memory) if dense is None else dense

    def run(
        self,
        context: CallContext,
        point: Point,
        case_index: int,
        timeout_seconds: int,
        outputs: dict[str, Array] | None = None,
    ) -> str | None:
        """The description of the first defect, if there is one. `outputs` receives that call's results."""
        # The special values repeat one layout that other sweeps run at both guards.
        for at_end in [case_index % 2 == 0] if point.special else (True, False):
            poison = _POISON_BYTES[at_end]
            call_poison = get_poison(context.seed, 2 * case_index + (not at_end))
            regions = self._place_arguments(context, point, at_end, poison, call_poison)
            problem = self._call_kernel(context, point, regions, call_poison, timeout_seconds)
            if outputs is not None:
                outputs.clear()
                for region in (
                    each for each in regions if each.role in ("out", "inout") and not problem
                ):
                    values, _ = self._read_region(context, region, at_end)
                    outputs[region.name] = self._to_array(region.name, values)
            if problem:
                return problem
            for region in regions:
                if region.role == "in" and not point.sparse:
                    continue  # It is mapped read-only.
                values, problem = self._read_region(context, region, at_end)
                if problem:
                    return problem
                if region.name in self.expected and not self._is_correct(region.name, values):
                    # Only an element that also keeps a second poison was never written.
                    second = self._place_arguments(
                        context, point, at_end, _DIAGNOSTIC_POISON, call_poison
                    )
                    self._call_kernel(context, point, second, call_poison, timeout_seconds)
                    second_values, _ = self._read_region(context, region, at_end)
                    return self._describe_mismatch(region.name, values, poison, second_values)
        return None

    def _place_arguments(
        self,
        context: CallContext,
        point: Point,
        at_end: bool,
        output_poison: bytes,
        call_poison: memoryview,
    ) -> list[Region]:
        regions: list[Region] = []
        poison = _POISON_BYTES[at_end]
        for argument in self._contract.arguments:
            if isinstance(argument, Scalar):
                continue
            name, slot = argument.name, len(regions) + 1
            if isinstance(argument, Struct):
                if (key := (name, context.pointer_size)) not in self._structs:
                    self._structs[key] = pack_struct(argument, point.scalars, context.pointer_size)
                regions.append(place_buffer(name, "in", self._structs[key], slot, at_end, poison))
                continue
            role, size = argument.role, point.layouts[name].bytes
            source = argument.in_place if point.in_place and argument.in_place else name
            if role == "scratch":
                data = (bytes(call_poison[: min(size, 1 << 16)]) * ((size >> 16) + 1))[:size]
            else:
                data = self._inputs.get((source, at_end)) or output_poison * size
            if point.sparse and point.sparse.name == name:
                far_offset = context.caller.far_offset or 0
                region = place_sparse_buffer(point.sparse, role, data, at_end, poison, far_offset)
            else:
                # In place, the output's memory is also the input's.
                sharers = [self._contract.buffers[each] for each in (name, source)]
                strictest = max(sharers, key=lambda each: each.alignment)
                shift = point.offsets.get(name, 0) * get_offset_unit(strictest)
                overread = context.kernel.overread * any(each.is_input for each in sharers)
                region = place_buffer(
                    name, role, data, slot, at_end, poison, shift, overread, strictest.alignment
                )
            regions.append(region)
            if argument.indirect:
                regions.append(self._place_row_pointers(context, region, slot + 1, at_end))
        return regions

    def _place_row_pointers(
        self, context: CallContext, rows: Region, slot: int, at_end: bool
    ) -> Region:
        """It follows `rows` and has the same name, so the kernel receives its address."""
        shape, strides, *_ = self._layouts[rows.name]
        addresses = compute_row_addresses(
            context.caller.arena_address + rows.address, shape, strides
        )
        data = addresses[_shuffle_rows(shape, at_end)].astype(f"<u{context.pointer_size}").tobytes()
        return place_buffer(rows.name, "in", data, slot, at_end, _POISON_BYTES[at_end])

    def _call_kernel(
        self,
        context: CallContext,
        point: Point,
        regions: list[Region],
        call_poison: memoryview,
        timeout_seconds: int,
    ) -> str | None:
        memory, values = context.caller.runner.memory, dict(point.scalars)
        for region in regions:
            memory[region.image_start : region.image_start + len(region.image)] = region.image
            values[region.name] = region.address
        if point.in_place:
            buffers = self._contract.buffers.values()
            values |= {each.in_place: values[each.name] for each in buffers if each.in_place}
        try:
            context.caller.call(context.kernel, values, call_poison, timeout_seconds)
        except KernelCrash as crash:
            return diagnosis.describe_crash(crash, regions)
        return None

    def _read_region(
        self, context: CallContext, region: Region, at_end: bool
    ) -> tuple[bytes, str | None]:
        """An output's elements, and the description of any write outside them."""
        name, _, start, end, image_start, image, _ = region
        memory, head = context.caller.runner.memory, start - image_start
        poison = _POISON_BYTES[at_end]
        problem, tail = None, image[end - image_start :]
        for offset, before, after in (
            (-head, image[:head], memory[image_start:start]),
            (end - start, tail, memory[end : end + len(tail)]),
        ):
            if before != after:
                offset += diagnosis.find_first_difference(before, after)
                problem = problem or f"wrote {diagnosis.describe_outside_byte(region, offset)}"
        if region.role == "scratch":
            return b"", problem
        values = memory[start:end]
        if region.role == "in":
            if values != (before := image[head : end - image_start]):
                offset = diagnosis.find_first_difference(before, values)
                problem = problem or f"changed its input `{name}`, at byte {offset}"
            return b"", problem
        if self.expected[name].values.size * self._contract.buffers[name].type.size == len(values):
            return values, problem
        strided, dtype = bytearray(values), self._contract.buffers[name].type.dtype()
        elements = view_memory(strided, self._layouts[name], dtype)
        if self._contract.buffers[name].indirect:
            values = _select_rows(elements, _shuffle_rows(elements.shape, at_end)).tobytes()
        else:
            values = elements.tobytes()
        elements[...] = np.frombuffer(poison * elements.itemsize, dtype)[0]
        if strided != (gaps := poison * len(strided)):
            offset = diagnosis.find_first_difference(strided, gaps)
            problem = problem or f"wrote into a gap between the rows of `{name}`, at byte {offset}"
        return values, problem

    def _to_array(self, name: str, values: bytes) -> Array:
        dtype = self._contract.buffers[name].type.dtype()
        return np.frombuffer(values, dtype).reshape(self._layouts[name].shape)

    def _is_correct(self, name: str, values: bytes) -> bool:
        if values != self._accepted_outputs.get(name):
            if self.expected[name].mismatches(self._to_array(name, values)).any():
                return False
            self._accepted_outputs[name] = values
        return True

    def _describe_mismatch(
        self, name: str, values: bytes, poison: bytes, second_values: bytes
    ) -> str:
        def find_poison(data: bytes, byte: bytes) -> Array:
            array = self._to_array(name, data)
            return np.asarray((array[..., None].view(np.uint8) == byte[0]).all(axis=-1))

        is_unwritten = find_poison(values, poison) & find_poison(second_values, _DIAGNOSTIC_POISON)
        actual = self._to_array(name, values)
        return diagnosis.describe_mismatch(name, actual, self.expected[name], is_unwritten)
