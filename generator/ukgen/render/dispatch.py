"""A family's dispatch rules as C."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import replace
from dataclasses import dataclass

from ukgen.dispatch.selection import group_rules_by_isa
from ukgen.model.c_expression import UNDEFINED_FLAG
from ukgen.model.c_operand import Operand, make_variable
from ukgen.model.expression import MAX_VECTOR_BYTES, Expression
from ukgen.model.expression_tree import Name, Node, make_call
from ukgen.model.kernels import Buffer, Contract, Family, Kernel, Project, Rule
from ukgen.model.machines import Isa
from ukgen.render import ctext, signatures

# With arguments of this many bits, a product of two and a small factor fits int64_t.
SMALL_ARGUMENT_BITS = 28
_SIZE_MAX = Name("SIZE MAX")  # No name in a spec has a space.


@dataclass(frozen=True)
class Branch:
    kernel: Kernel
    terms: list[str]  # All must be true.
    results: list[str]
    wide_names: set[str]  # The names in terms that use 128-bit arithmetic.

    def format_condition(self, omitted_terms: Collection[str]) -> str:
        terms = [term for term in self.terms if term not in omitted_terms]
        return ctext.wrap_terms(terms, " &&", " " * 8) or "true"


@dataclass(frozen=True)
class FunctionBody:
    declarations: list[str]
    rejections: list[str]  # If any is true, no kernel accepts the arguments.
    common_terms: list[str]  # Of every branch. `rejections` tests them once.
    branches: dict[Isa, list[Branch]]


@dataclass(frozen=True)
class ChooseFunction:
    body: FunctionBody
    # If the rules need more than 64 bits for some arguments, `body` handles only small ones.
    general_body: FunctionBody | None = None
    out_of_range_test: str = ""


def list_result_names(contract: Contract) -> list[str]:
    """The fields of a choice after its kernel and name."""
    return [*(f"{each.name}_bytes" for each in _list_scratch(contract)), *contract.published]


def build_choose_function(project: Project, family: Family, contract: Contract) -> ChooseFunction:
    rules = group_rules_by_isa(project, family, contract)
    lvalues = signatures.format_scalar_lvalues(contract)
    variables = {
        name: make_variable(lvalues[name], contract.scalars[name].type) for name in lvalues
    }
    sizes = {s.name: s for s in contract.scalars.values() if s.tile and s.name in lvalues}
    empty_sizes = {k: f"(int64_t) {lvalues[k]} < 1" for k, s in sizes.items() if not s.minimum}
    general_body = _build_body(contract, rules, variables, empty_sizes.values())
    branches = (branch for each in general_body.branches.values() for branch in each)
    if not (wide_names := {name for branch in branches for name in branch.wide_names}):
        return ChooseFunction(general_body)
    # One test of all ranges also replaces the separate tests for sizes of at least 1.
    offsets = []
    for name, variable in variables.items():
        minimum = contract.scalars[name].minimum
        is_positive = name in empty_sizes or bool(minimum and minimum.constant == 1)
        if variable.magnitude >> SMALL_ARGUMENT_BITS and (is_positive or name in wide_names):
            low = 1 if is_positive else -(1 << SMALL_ARGUMENT_BITS - 1) if variable.low else 0
            high = low + (1 << SMALL_ARGUMENT_BITS) - 1
            variables[name] = Operand(f"(int64_t) {lvalues[name]}", "int64_t", low, high)
            offset = f"(uint64_t) {lvalues[name]}"
            offsets.append(f"({offset} {'-+'[low < 0]} {abs(low)})" if low else offset)
            empty_sizes.pop(name, None)
    if not offsets:
        return ChooseFunction(general_body)
    test = f"({ctext.wrap_terms(offsets, ' |', ' ' * 7)}) >> {SMALL_ARGUMENT_BITS}"
    body = _build_body(contract, rules, variables, empty_sizes.values())
    return ChooseFunction(body, general_body, test)


def _build_body(
    contract: Contract,
    rules: Mapping[Isa, list[Rule]],
    variables: Mapping[str, Operand],
    size_rejections: Iterable[str],
) -> FunctionBody:
    # Struct fields are copied to local variables, so that the rules read as in the spec.
    arguments = {argument.name for argument in contract.arguments}
    fields = {name: each for name, each in variables.items() if name not in arguments}
    local = {**variables, **{name: replace(each, text=name) for name, each in fields.items()}}
    branches = {isa: [_build_branch(rule, local) for rule in each] for isa, each in rules.items()}
    all_branches = [branch for each in branches.values() for branch in each]
    code = (text for branch in all_branches for text in (*branch.terms, *branch.results))
    identifiers = ctext.find_identifiers(" ".join(code))
    declarations = [
        f"const {field.type} {name} = {field.text};"
        for name, field in fields.items()
        if name in identifiers
    ]
    if UNDEFINED_FLAG in identifiers:
        declarations.append(f"bool {UNDEFINED_FLAG} = false;")
    rejections = [*size_rejections, *_list_misaligned_strides(contract)]
    if common_terms := _find_common_terms(all_branches):
        rejections.append(f"!({' && '.join(common_terms)})")
    return FunctionBody(declarations, rejections, common_terms, branches)


def _list_misaligned_strides(contract: Contract) -> list[str]:
    """C that detects a stride that is not a multiple of its buffer's alignment, a power of two."""
    lvalues = signatures.format_scalar_lvalues(contract)
    strides_by_size: dict[int, list[str]] = {}
    for buffer in contract.buffers.values():
        for name in buffer.strides:
            if buffer.alignment > 1 and name in lvalues:
                strides_by_size.setdefault(buffer.alignment, []).append(lvalues[name])
    return [f"({' | '.join(each)}) % {size} != 0" for size, each in strides_by_size.items()]


def _find_common_terms(branches: Sequence[Branch]) -> list[str]:
    """The terms that every branch starts with."""
    common_terms = []
    for term, *others in zip(*(branch.terms for branch in branches), strict=False):
        # The vector length can be queried only after the test for its ISA.
        if "_vector_bytes()" in term or any(other != term for other in others):
            break
        common_terms.append(term)
    return common_terms


def _list_scratch(contract: Contract) -> list[Buffer]:
    return [buffer for buffer in contract.buffers.values() if buffer.role == "scratch"]


def _build_branch(rule: Rule, arguments: Mapping[str, Operand]) -> Branch:
    kernel, isa = rule.kernel, rule.kernel.isa
    length = f"(int64_t) uk_{isa}_vector_bytes()"
    variables = {
        **arguments,
        "vector_bytes": Operand(length, "int64_t", isa.vector_bytes, MAX_VECTOR_BYTES),
        _SIZE_MAX.name: Operand("(uint64_t) SIZE_MAX", "uint64_t", (1 << 32) - 1, (1 << 64) - 1),
    }
    conditions, results = list(rule.conditions), []
    for buffer in _list_scratch(kernel.contract):
        byte_count: Node = buffer.type.size
        for size in buffer.shape:
            node = size.bind(kernel.contract.unswept_knobs).bind(kernel.constants).node
            conditions.append(replace(size, node=make_call("GtE", node, 0)))
            byte_count = make_call("Mult", byte_count, node)
        # A wrapped byte count would make the caller allocate too little.
        conditions.append(replace(size, node=make_call("LtE", byte_count, _SIZE_MAX)))
        results.append(replace(size, node=byte_count).bind({}))
    results += (
        Expression.parse(name, kernel.location).bind(kernel.constants)
        for name in kernel.contract.published
    )
    terms = {each: each.format_c_condition(variables) for each in conditions}
    return Branch(
        kernel,
        [term for term in dict.fromkeys(terms.values()) if term != "1"],
        [f"(size_t) {result.format_c_value(variables).text}" for result in results],
        {name for each, term in terms.items() if "uk_wide" in term for name in each.names},
    )
