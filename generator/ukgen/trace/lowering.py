"""Schedules a graph's nodes into passes over the elements, as C over the primitives.

A node is invariant (it depends on scalars alone), a statistic (one value for each row), or
elementwise. Its level is the number of passes that must finish before it can be computed.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from ukgen.model.elements import ELEMENTS, Element
from ukgen.model.functions import MATH_FUNCTIONS
from ukgen.model.graph import MASK_OPERATIONS, REDUCTIONS, Graph
from ukgen.model.machines import Isa
from ukgen.model.program import Pass, Program, RangeCheckedCall, Reduction, Statement, Store

_F32 = ELEMENTS["f32"]
_PRIMITIVES = {
    **{name: f"{name}_f32" for name in ("add", "sqrt", "floor", "ceil", "trunc", "less", "equal")},
    **{name: f"{name}_f32" for name in ("less_equal", "minimum", "maximum", "exp4_nonpositive")},
    **{name: f"{name}_32" for name in ("and", "or", "not")},
    **{name: function.primitive for name, function in MATH_FUNCTIONS.items()},
    "multiply_sign": "multiply_sign_f32",
    "subtract": "sub_f32",
    "multiply": "mul_f32",
    "divide": "div_f32",
    "negative": "negate_f32",
    "absolute": "abs_f32",
    "rint": "round_f32",
    "where": "select_f32",
}
# For a function with a form NAME_in_range_f32, the mask of the lanes that are outside that range.
_RANGE_CHECKS = {
    "exp_f32": "greater_s32(bits_f32(abs_f32({})), bits_f32(splat_f32(87)))",
    "log_f32": "is_outside_normal_range({})",
    "log1p_f32": "is_outside_normal_range(add_f32({}, splat_f32(1)))",
}
# In vector instructions. Any other operation counts as one.
_COSTS = dict.fromkeys(MATH_FUNCTIONS, 16) | {
    "exp4_nonpositive": 10,
    "round_to": 10,
    "divide": 6,
    "sqrt": 6,
}
_MIN_SAVED_COST = 6  # A value that costs less is computed again in a later pass.
_MATH_TEMPORARY_COUNT = 2  # The registers that a polynomial needs beside its argument.
_MAX_EXPRESSION_LENGTH = 80  # Longer C gets a variable.
_MAX_UNROLL = 4
_MAX_UNROLLED_INSTRUCTIONS = 400


class _Kind(IntEnum):
    INVARIANT = 0
    STATISTIC = 1
    ELEMENTWISE = 2


class _SavedValue(NamedTuple):
    level: int  # Of the pass that stores it.
    buffer: str | int  # An output's name, or a slot of the scratch buffer.

    @property
    def pointer(self) -> str:
        return f"{self.buffer}_row" if isinstance(self.buffer, str) else f"scratch{self.buffer}_row"


def lower_graph(
    graph: Graph, *, reduces_rows: bool = False, scalar_defaults: Mapping[str, float] | None = None
) -> Program:
    defaults = tuple((scalar_defaults or {}).get(name, 1.0) for name in graph.scalars)
    return _Lowering(graph, reduces_rows).build_program(defaults)


def choose_unroll(program: Program, isa: Isa) -> int:
    """The most vectors for which a pass's values nearly fit the registers, as a power of two."""
    if isa.vector_bytes == _F32.size:
        return 1
    limit = min(
        _MAX_UNROLL,
        # The vectors' peaks do not coincide, and a few spills cost less than a dependent chain.
        3 * isa.vector_registers // (2 * program.live_vector_count),
        _MAX_UNROLLED_INSTRUCTIONS // program.instruction_count,
    )
    return 1 << max(limit, 1).bit_length() - 1


def _format_constant(text: str) -> str:
    value = float.fromhex(text)
    if math.isnan(value):
        return '__builtin_nanf("")'
    if math.isinf(value):
        return "-" * (value < 0) + "__builtin_inff()"
    return f"{float(f'{value:.9g}')!r}f"  # Nine digits identify a float32.


def _format_load(element: Element, pointer: str) -> str:
    name = "load_f32" if element == _F32 else f"load_{element}_f32"
    return f"{name}({pointer} + {{v.offset}}, {{v.count}})"


class _Lowering:
    def __init__(self, graph: Graph, reduces_rows: bool) -> None:
        self._graph, self._nodes, self._reduces_rows = graph, graph.nodes, reduces_rows
        self._inputs = {each.name: each for each in graph.inputs}
        self._kinds: list[_Kind] = []
        self._levels: list[int] = []
        self._costs: list[int] = []  # With those of its elementwise operands.
        for operation, operands, _ in self._nodes:
            kind = max((self._kinds[each] for each in operands), default=_Kind.INVARIANT)
            kind = _Kind.STATISTIC if operation in REDUCTIONS else kind
            kind = _Kind.ELEMENTWISE if operation == "array" else kind
            cost = _COSTS.get(operation, 1) + sum(self._costs[each] for each in set(operands))
            level = max((self._levels[each] for each in operands), default=0)
            self._kinds.append(kind)
            self._levels.append(level + (operation in REDUCTIONS - {"first"}))
            self._costs.append(cost if kind == _Kind.ELEMENTWISE and operands else 0)
        self._use_counts = Counter(each for node in self._nodes for each in node.operands)
        self._use_counts.update(each.node for each in graph.outputs)
        self._dense_outputs = [each for each in graph.outputs if not each.is_reduced]
        # Outputs are written last, because they may be the inputs' memory.
        self._pass_count = max(
            [*self._levels, *(self._levels[each.node] + 1 for each in self._dense_outputs)]
        )
        self._saved: dict[int, _SavedValue] = {}
        self._conditions: dict[int, int] = {}  # By level, the mask of the rows that need that pass.
        self._invariants: set[int] = set()  # Those that other code reads.
        self._statistics: set[int] = set()  # Those that have an array.
        self._live_vector_count = 1

    def build_program(self, scalar_defaults: tuple[float, ...]) -> Program:
        self._assign_saved_values()
        self._assign_conditions()
        reduced = [each for each in self._graph.outputs if each.is_reduced]
        self._statistics.update(each.node for each in reduced)
        # Last first, so that each stage knows which of its values are read.
        passes = [self._build_pass(level) for level in range(self._pass_count, 0, -1)][::-1]
        prologue = self._build_stage(0)
        invariants = _Block(self, "", self._format_invariant_leaf)
        invariants.emit_roots(sorted(self._invariants), self._invariants)
        first_elements = (
            (self._get_name(index), self._inputs[self._nodes[node.operands[0]].attribute])
            for index, node in enumerate(self._nodes)
            if node.operation == "first"
        )
        return Program(
            graph=self._graph,
            scalar_defaults=scalar_defaults,
            reduces_rows=self._reduces_rows,
            invariants=tuple(invariants.statements),
            statistics=tuple(self._get_name(each) for each in sorted(self._statistics)),
            first_elements=tuple(first_elements),
            prologue=prologue,
            passes=tuple(passes),
            reduced_outputs=tuple((each, self._get_name(each.node)) for each in reduced),
            scratch_slot_count=sum(isinstance(each.buffer, int) for each in self._saved.values()),
            live_vector_count=self._live_vector_count,
        )

    def _get_name(self, index: int) -> str:
        operation = self._nodes[index].operation
        if operation in REDUCTIONS:
            return f"{operation.partition('_')[0]}{index}"
        return f"mask{index}" if operation in MASK_OPERATIONS else f"value{index}"

    def _list_reductions(self, level: int) -> list[int]:
        return [
            index
            for index, node in enumerate(self._nodes)
            if node.operation in REDUCTIONS and self._levels[index] == level
        ]

    def _list_roots(self, level: int) -> list[int]:
        outputs = self._dense_outputs if level == self._pass_count else []
        terms = (self._nodes[each].operands[0] for each in self._list_reductions(level))
        return [*terms, *(each.node for each in outputs)]

    def _collect_nodes(self, roots: Iterable[int], is_leaf: Callable[[int], bool]) -> list[int]:
        needed = set(roots)
        for index in reversed(range(len(self._nodes))):
            if index in needed and not is_leaf(index):
                needed.update(self._nodes[index].operands)
        return sorted(needed)

    def _assign_saved_values(self) -> None:
        """An expensive value that two passes need is stored by the first, and loaded by the other."""
        first_levels: dict[int, int] = {}  # By node, the first pass that computes it.
        candidates: dict[int, int] = {}
        last_f32_input_level = 0

        def is_reusable(index: int) -> bool:
            is_mask = self._nodes[index].operation in MASK_OPERATIONS
            return index in first_levels and self._costs[index] >= _MIN_SAVED_COST and not is_mask

        for level in range(1, self._pass_count + 1):
            needed = self._collect_nodes(
                self._list_roots(level),
                lambda index: self._kinds[index] != _Kind.ELEMENTWISE or is_reusable(index),
            )
            candidates |= {each: first_levels[each] for each in needed if is_reusable(each)}
            for index in needed:
                first_levels.setdefault(index, level)
                operation, _, name = self._nodes[index]
                if operation == "array" and self._inputs[name].type == _F32:
                    last_f32_input_level = level
        # An f32 output can hold a value once no f32 input, whose memory it may be, is read again.
        free_outputs = [each.name for each in self._dense_outputs if each.type == _F32]
        if self._reduces_rows and len(candidates) > 1:
            return  # With no scratch buffer, the others would be computed from overwritten inputs.
        for index, level in candidates.items():
            if free_outputs and level >= last_f32_input_level:
                self._saved[index] = _SavedValue(level, free_outputs.pop())
            elif not self._reduces_rows:
                slot = sum(isinstance(each.buffer, int) for each in self._saved.values())
                self._saved[index] = _SavedValue(level, slot)

    def _assign_conditions(self) -> None:
        """A pass is conditional if only the selected branch of a per-row `where` uses its results."""
        # By node, the masks that its uses are under; None for a use that is under none.
        masks: defaultdict[int, set[int | None]] = defaultdict(set)
        for output in self._graph.outputs:
            masks[output.node].add(None)
        for index, (operation, operands, _) in reversed(list(enumerate(self._nodes))):
            is_branch = operation == "where" and self._is_statistic_mask(operands[0])
            for position, operand in enumerate(operands):
                masks[operand] |= {operands[0]} if is_branch and position == 1 else masks[index]
        # A tile of rows saves values for its repeated last row too, whose statistics must then be valid.
        last_saving_level = max((each.level for each in self._saved.values()), default=0)
        for level in range(last_saving_level + 1, self._pass_count):
            mask, *others = set[int | None]().union(
                *(masks[each] for each in self._list_reductions(level))
            )
            if mask is None or others or self._reduces_rows:
                continue
            if 0 < self._levels[mask] < level:
                self._conditions[level] = mask

    def _format_invariant_leaf(self, index: int) -> str | None:
        operation, _, attribute = self._nodes[index]
        if operation == "constant":
            return f"splat_f32({_format_constant(attribute)})"
        if operation == "length":
            return f"splat_f32((float) {'rows' if self._reduces_rows else 'columns'})"
        return f"splat_f32({attribute})" if operation == "scalar" else None

    def _read_invariant(self, index: int) -> str:
        if leaf := self._format_invariant_leaf(index):
            return leaf
        self._invariants.add(index)
        return self._get_name(index)

    def _is_statistic_mask(self, index: int) -> bool:
        """No array holds a mask, so each reader computes it from statistics."""
        is_mask = self._nodes[index].operation in MASK_OPERATIONS
        return is_mask and self._kinds[index] == _Kind.STATISTIC

    def _build_stage(self, level: int) -> tuple[Statement, ...]:
        """The statements that compute the statistics of this level, from reductions."""
        self._statistics.update(self._list_reductions(level))

        def format_leaf(index: int) -> str | None:
            if self._kinds[index] == _Kind.INVARIANT:
                return self._read_invariant(index)
            is_stored = self._levels[index] < level or self._nodes[index].operation in REDUCTIONS
            if not is_stored or self._is_statistic_mask(index):
                return None
            self._statistics.add(index)
            return _format_load(_F32, f"{self._get_name(index)}_array")

        roots = [
            index
            for index in sorted(self._statistics)
            if self._levels[index] == level and self._nodes[index].operation not in REDUCTIONS
        ]
        masks = sorted({each for each in self._conditions.values() if self._levels[each] == level})
        block = _Block(self, "_{v}", format_leaf)
        values = dict(zip([*roots, *masks], block.emit_roots([*roots, *masks], ()), strict=True))
        stores = (
            f"store_f32({self._get_name(each)}_array + {{v.offset}}, {values[each]}, {{v.count}});"
            for each in roots
        )
        flags = (
            f"any_{self._get_name(each)} |= any_32(and_32({values[each]}, first_lanes_32(count)));"
            for each in masks
        )
        return (*block.statements, *stores, *flags)

    def _build_pass(self, level: int) -> Pass:
        buffers: dict[str | int, None] = {}
        statistics: dict[str, None] = {}

        def format_leaf(index: int) -> str | None:
            operation, _, name = self._nodes[index]
            if self._kinds[index] == _Kind.INVARIANT:
                return self._read_invariant(index)
            if self._kinds[index] == _Kind.STATISTIC and not self._is_statistic_mask(index):
                self._statistics.add(index)
                statistics[name := self._get_name(index)] = None
                return name + ("_{v}" if self._reduces_rows else "{r}")
            if operation == "array":
                buffers[name] = None
                return _format_load(self._inputs[name].type, f"{name}_row{{r}}")
            if (saved := self._saved.get(index)) and saved.level < level:
                buffers[saved.buffer] = None
                return _format_load(_F32, saved.pointer + "{r}")
            return None

        saved_here = {index: each for index, each in self._saved.items() if each.level == level}
        outputs = self._dense_outputs if level == self._pass_count else []
        stored = [*saved_here, *(each.node for each in outputs)]
        terms = {each: self._nodes[each].operands[0] for each in self._list_reductions(level)}
        operands = {
            index: self._nodes[term].operands
            if self._nodes[index].operation == "sum" and self.can_fuse(term, index)
            else (term,)
            for index, term in terms.items()
        }
        block = _Block(self, "_{v}", format_leaf, checks_ranges=True)
        roots = [*stored, *(each for group in operands.values() for each in group)]
        values = dict(zip(roots, block.emit_roots(roots, stored), strict=True))
        reductions = []
        for index, group in operands.items():
            factors = tuple(values[each] for each in group) if len(group) > 1 else ()
            term = f"mul_f32({', '.join(factors)})" if factors else values[group[0]]
            operation = self._nodes[index].operation
            reductions.append(Reduction(self._get_name(index), operation, term, factors))
        stores = [Store(each.pointer, _F32, values[index]) for index, each in saved_here.items()]
        stores += (Store(f"{each.name}_row", each.type, values[each.node]) for each in outputs)
        buffers |= dict.fromkeys(each.buffer for each in saved_here.values())
        buffers |= dict.fromkeys(each.name for each in outputs)
        self._record_pressure(block.computed, roots, len(reductions))
        return Pass(
            buffers=tuple(each for each in buffers if isinstance(each, str)),
            scratch_slots=tuple(each for each in buffers if isinstance(each, int)),
            statistics=tuple(statistics),
            statements=tuple(block.statements),
            instruction_count=1
            + sum(_COSTS.get(self._nodes[each].operation, 1) for each in block.computed),
            reductions=tuple(reductions),
            stores=tuple(stores),
            condition=f"any_mask{self._conditions[level]}" if level in self._conditions else "",
            epilogue=self._build_stage(level),
        )

    def _record_pressure(self, computed: Sequence[int], roots: list[int], sum_count: int) -> None:
        """A value is live from its first use, which for an input is its load, to its last."""
        live = {each for each in roots if self._kinds[each] == _Kind.ELEMENTWISE}
        peak = len(live)
        first_uses = {
            each: index for index in computed[::-1] for each in self._nodes[index].operands
        }
        loads = first_uses.keys() - computed
        for index in reversed(computed):
            operation, operands, _ = self._nodes[index]
            live.discard(index)
            live.update(each for each in operands if self._kinds[each] == _Kind.ELEMENTWISE)
            is_polynomial = _COSTS.get(operation, 1) >= _COSTS["exp4_nonpositive"]
            peak = max(peak, len(live) + _MATH_TEMPORARY_COUNT * is_polynomial)
            live -= {each for each in operands if each in loads and first_uses[each] == index}
        self._live_vector_count = max(self._live_vector_count, peak + sum_count)

    def can_fuse(self, product: int, consumer: int) -> bool:
        """A product with a second use stays rounded, so that both uses see the same value."""
        if self._nodes[product].operation != "multiply" or self._use_counts[product] != 1:
            return False
        if self._nodes[consumer].operation == "sum":
            return self._kinds[product] == _Kind.ELEMENTWISE
        is_same_stage = self._levels[product] == self._levels[consumer]
        return self._kinds[product] == self._kinds[consumer] and (
            is_same_stage or self._kinds[product] == _Kind.ELEMENTWISE
        )

    def get_call(self, index: int) -> tuple[str, tuple[int, ...]]:
        """A format string for the node's C, and the nodes that fill it."""
        operation, operands, attribute = self._nodes[index]
        if operation in ("add", "subtract"):
            for position in (1, 0):
                if self.can_fuse(operands[position], index):
                    fields = ["{}"] * 3
                    if operation == "subtract":
                        fields[0 if position else 2] = "negate_f32({})"
                    factors = self._nodes[operands[position]].operands[::-1]
                    return f"mul_add_f32({', '.join(fields)})", (*factors, operands[1 - position])
        if operation in ("minimum", "maximum"):
            for bound, value in (operands, operands[::-1]):
                node = self._nodes[bound]
                if node.operation == "constant" and node.attribute != "nan":
                    return f"{operation[:3]}_f32({{}}, {{}})", (bound, value)  # Keeps a NaN.
        name = f"round_to_{attribute}" if operation == "round_to" else _PRIMITIVES[operation]
        return f"{name}({', '.join(['{}'] * len(operands))})", operands

    def declare_variable(self, index: int, suffix: str, expression: str) -> tuple[str, str]:
        """The variable's name, and the statement that declares it."""
        operation, _, attribute = self._nodes[index]
        name = f"{attribute}_vector" if operation == "array" else self._get_name(index)
        c_type = "mask32" if operation in MASK_OPERATIONS else "vf32"
        return name + suffix, f"const {c_type} {name}{suffix} = {expression};"


class _Block:
    """Straight-line C for some nodes. A node with one use is nested in that use, if it is short."""

    def __init__(
        self,
        lowering: _Lowering,
        suffix: str,
        format_leaf: Callable[[int], str | None],
        *,
        checks_ranges: bool = False,
    ) -> None:
        self._lowering, self._suffix, self._format_leaf = lowering, suffix, format_leaf
        self.statements: list[Statement] = []
        self._range_checks = _RANGE_CHECKS if checks_ranges else {}
        self.computed: list[int] = []

    def emit_roots(self, roots: Sequence[int], named: Collection[int]) -> list[str]:
        """C for each root. Those in `named` read no memory, so their stores may be in any order."""
        use_counts, calls, values = Counter(roots), {}, {}
        for index in range(max(roots, default=-1), -1, -1):
            if index not in use_counts:
                continue
            if (leaf := self._format_leaf(index)) is not None:
                values[index] = leaf
            else:
                calls[index] = self._lowering.get_call(index)
                use_counts.update(calls[index][1])
        self.computed = sorted(calls)
        checked = {
            index: function
            for index, (pattern, _) in calls.items()
            if (function := pattern.partition("(")[0]) in self._range_checks
        }
        use_counts.update(calls[index][1][0] for index in checked)
        for index in sorted(use_counts):
            if index in checked:
                function = checked[index]
                argument = values[calls[index][1][0]]
                values[index], _ = self._lowering.declare_variable(index, self._suffix, "")
                fast_function = function.replace("_f32", "_in_range_f32")
                check = self._range_checks[function].format(argument)
                self.statements.append(
                    RangeCheckedCall(values[index], argument, function, fast_function, check)
                )
                continue
            if index in calls:
                pattern, operands = calls[index]
                values[index] = pattern.format(*(values[each] for each in operands))
            elif not values[index].startswith("load_"):
                continue
            is_long = index in calls and len(values[index]) > _MAX_EXPRESSION_LENGTH
            if use_counts[index] > 1 or index in named or is_long:
                values[index], statement = self._lowering.declare_variable(
                    index, self._suffix, values[index]
                )
                self.statements.append(statement)
        return [values[each] for each in roots]
