"""Builds each kernel's dispatch rule, and orders the rules of a family."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ukgen.model.errors import SourceLocation
from ukgen.model.expression import Expression, Value
from ukgen.model.expression_tree import Name, make_call
from ukgen.model.kernels import Contract, Kernel, Rule


@dataclass(frozen=True)
class Exclusion:
    """The result of `build_rule` for a kernel that dispatch must not select."""

    kernel: Kernel
    reason: str


@dataclass(frozen=True)
class Preference:
    """A kernel and the `when` conditions under which a spec line prefers it."""

    kernel: Kernel
    when: tuple[Expression, ...]


def find_preconditions(contract: Contract, requires: Iterable[Expression]) -> frozenset[str]:
    """The texts of a family's bounds and `requires` that are the same for all its kernels."""
    bounds = (bound for _, bound in _list_bounds(contract, {}, SourceLocation("", 1)))
    names = {*contract.scalars, *contract.types}
    return frozenset(each.text for each in (*requires, *bounds) if each.names <= names)


def find_buffer_exclusion(kernel: Kernel, general: Contract) -> Exclusion | None:
    """Dispatch sees no pointers, so a kernel may ask no more of a buffer than `general` does."""
    for name, buffer in kernel.contract.buffers.items() if kernel.contract.dispatched else ():
        if not (promised := general.buffers.get(name)):
            continue
        if buffer.indirect != promised.indirect:
            raise kernel.location.make_error(
                f"{kernel.algorithm} changes whether {name} is indirect, and so its C type. Give "
                "that algorithm an `operation`, or a family of its own."
            )
        if buffer.declared_alignment > promised.alignment:
            return Exclusion(
                kernel,
                f"it needs {name} aligned to {buffer.alignment} bytes, and callers promise "
                f"{promised.alignment}",
            )
    return None


def build_rule(preference: Preference, preconditions: frozenset[str]) -> Rule | Exclusion:
    """The rule whose conditions are the kernel's bounds, `requires` and `when`, over arguments."""
    kernel, contract = preference.kernel, preference.kernel.contract
    if not contract.dispatched:
        return Exclusion(kernel, f"the signature of {kernel.algorithm} is not the family's")
    if kernel.overread:
        return Exclusion(kernel, f"it reads {kernel.overread} bytes past its inputs (overread)")
    conditions = []
    unswept = _bind_conditions(contract.unswept_knobs, kernel.constants)
    for constraint in _list_constraints(kernel):
        condition = constraint.bind(unswept)
        if not (knobs := condition.names & contract.knob_names):
            conditions.append(condition)
        elif constraint.text not in preconditions:
            return Exclusion(
                kernel,
                f'it requires "{constraint.text}" ({constraint.location}), and callers do not pass '
                f"the swept knob {min(knobs)}",
            )
    formulas = _bind_conditions(contract.knob_formulas, kernel.constants)
    when = (each.bind(kernel.constants).bind(formulas) for each in preference.when)
    # Every candidate is correct without its `when`, so one that has no value can be omitted.
    conditions += (each for each in when if not each.names & contract.knob_names)
    for condition in conditions:
        if condition.constant is not None and not condition.constant:
            return Exclusion(kernel, f'"{condition.text}" ({condition.location}) is never true')
    variable = tuple(each for each in conditions if each.constant is None)
    is_catch_all = not kernel.target and all(each.text in preconditions for each in variable)
    return Rule(kernel, variable, is_catch_all)


def _bind_conditions(
    expressions: Mapping[str, Expression], constants: Mapping[str, Value | Expression]
) -> dict[str, Expression]:
    return {name: expression.bind(constants) for name, expression in expressions.items()}


def _list_constraints(kernel: Kernel) -> Iterator[Expression]:
    """The conditions outside which the kernel is not verified."""
    contract = kernel.contract
    # Fixing these restricts no caller: dispatch returns the value, or it never varies.
    unconstrained = contract.knob_names & {
        *contract.published,
        *(contract.unswept_knobs.keys() - contract.knob_formulas.keys()),
    }
    for name, bound in _list_bounds(contract, kernel.constants, kernel.location):
        if name not in unconstrained or name not in kernel.constants:
            yield bound.bind({key: value for key, value in kernel.constants.items() if key != name})
    yield from kernel.requires


def _list_bounds(
    contract: Contract, constants: Mapping[str, Value | Expression], location: SourceLocation
) -> Iterator[tuple[str, Expression]]:
    """For each scalar, the value that `constants` fix it at, or else its `min` and `max`."""
    for name, scalar in contract.scalars.items():
        if (fixed := constants.get(name)) is not None:
            text = f"({fixed.text})" if isinstance(fixed, Expression) else fixed
            value = fixed if isinstance(fixed, Expression) else Expression(fixed, "", location)
            # The kernel is verified with the value as rounded to the scalar's type.
            node = make_call("Eq", Name(name), value.round_to(scalar.type).node)
            yield name, Expression(node, f"{name} == {text}", location)
            continue
        for comparison, bound in ((">=", scalar.minimum), ("<=", scalar.maximum)):
            if bound:
                yield name, Expression.parse(f"{name} {comparison} ({bound.text})", bound.location)


class PreferenceOrder:
    """A family's preferences in dispatch order. Each spec that is added precedes the earlier ones."""

    def __init__(self) -> None:
        self.preferences: list[Preference] = []
        self._variants: list[Preference] = []

    def add_spec(self, variants: Sequence[Preference], rules: Sequence[Preference]) -> None:
        """A kernel in `rules` loses its earlier positions, and keeps the `when` of its variants."""
        self._variants[:0] = variants
        reordered = {rule.kernel for rule in rules}
        self.preferences = [
            *(each for each in variants if each.kernel not in reordered),
            *(
                Preference(rule.kernel, variant.when + rule.when)
                for rule in rules
                for variant in self._variants
                if variant.kernel is rule.kernel
            ),
            *(each for each in self.preferences if each.kernel not in reordered),
        ]


def insert_tuned_rules(
    rules: Sequence[Rule], tuned_rules: Sequence[tuple[Rule, str]]
) -> tuple[list[Rule], list[Exclusion]]:
    """Inserts each tuned rule before the kernel that its `instead_of` names, which may be tuned too.

    A name that no rule has is not an error, because a stored tuning may outlast that kernel.
    """
    ordered, pending = list(rules), list(tuned_rules)
    while ready := next(
        (entry for entry in pending if any(_is_replaced(rule, *entry) for rule in ordered)), None
    ):
        pending.remove(ready)
        ordered = list(_insert_tuned_rule(ordered, *ready))
    return ordered, [
        Exclusion(
            rule.kernel,
            f"instead_of names {name}, which is not a dispatched {rule.kernel.isa} kernel of "
            f"{rule.kernel.contract.name}",
        )
        for rule, name in pending
    ]


def _is_replaced(rule: Rule, tuned: Rule, replaced_name: str) -> bool:
    return rule.kernel.name == replaced_name and is_interchangeable(rule.kernel, tuned.kernel)


def is_interchangeable(first: Kernel, second: Kernel) -> bool:
    """Whether both kernels have the same ISA and dispatch function."""
    return (first.isa, first.contract.name) == (second.isa, second.contract.name)


def can_shadow(earlier: Kernel, later: Kernel) -> bool:
    """Whether a rule of `earlier` competes with one of `later` on every target that has `later`."""
    return is_interchangeable(earlier, later) and earlier.target in (None, later.target)


def _insert_tuned_rule(rules: Iterable[Rule], tuned: Rule, replaced_name: str) -> Iterator[Rule]:
    """The inserted rule matches only calls that the replaced kernel would have received."""
    for rule in rules:
        if _is_replaced(rule, tuned, replaced_name):
            conditions = tuple(dict.fromkeys((*rule.conditions, *tuned.conditions)))
            yield Rule(tuned.kernel, conditions, rule.catch_all and tuned.catch_all)
        yield rule
