"""The kernels that dispatch can select."""

import dataclasses
from collections.abc import Callable, Collection, Iterable

from ukgen.dispatch.rules import can_shadow
from ukgen.model.errors import UkgenError
from ukgen.model.expression import Expression, Values
from ukgen.model.kernels import Contract, Family, Kernel, Project, Rule
from ukgen.model.machines import Isa
from ukgen.model.operators import Operator, OperatorVariant


def group_rules_by_isa(
    project: Project, family: Family, contract: Contract
) -> dict[Isa, list[Rule]]:
    """Highest priority first, each ISA with its rules up to the first catch-all."""
    grouped: dict[Isa, list[Rule]] = {isa: [] for isa in list(project.isas.values())[::-1]}
    for rule in family.rules:
        rules = grouped[rule.kernel.isa]
        if rule.kernel.contract.name == contract.name and not (rules and rules[-1].catch_all):
            rules.append(rule)
    return {isa: rules for isa, rules in grouped.items() if rules}


def find_reachable_kernels(project: Project, isas: Collection[str]) -> list[Kernel]:
    """The kernels that dispatch can select on a CPU with these ISAs."""
    kernels: list[Kernel] = []
    for family in project.families.values():
        for contract in family.contracts:
            for isa, rules in group_rules_by_isa(project, family, contract).items():
                if isa.name in isas:
                    kernels += (rule.kernel for rule in rules)
                    if rules[-1].catch_all:
                        break
    return list(dict.fromkeys(kernels))


def restrict_project(project: Project, kernels: Iterable[Kernel]) -> Project:
    """The same project with only these kernels."""
    kept = set(kernels)
    families = {
        name: dataclasses.replace(
            family,
            kernels=tuple(kernel for kernel in family.kernels if kernel in kept),
            rules=tuple(rule for rule in family.rules if rule.kernel in kept),
        )
        for name, family in project.families.items()
    }
    return dataclasses.replace(project, families=families)


def restrict_to_contracts(project: Project, names: Collection[str]) -> Project:
    """The same project with only the kernels and dispatch functions of these contracts."""
    kernels = (kernel for kernel in project.kernels if kernel.contract.name in names)
    families = {}
    for name, family in restrict_project(project, kernels).families.items():
        contracts = tuple(each for each in family.contracts if each.name in names)
        if contracts or family.kernels:
            families[name] = dataclasses.replace(family, contracts=contracts)
    return dataclasses.replace(project, families=families)


def list_available_variants(project: Project, operator: Operator) -> list[OperatorVariant]:
    """Those whose dispatch functions are all in the project."""
    names = {each.name for family in project.families.values() for each in family.contracts}
    return [each for each in operator.variants if names.issuperset(each.kernels.values())]


def restrict_to_target(project: Project, target_name: str) -> Project:
    """The same project without the kernels that are limited to another target."""
    return restrict_project(
        project, (k for k in project.kernels if k.target in (None, target_name))
    )


def rule_holds(rule: Rule, values: Values) -> bool:
    """As in C, a condition that divides by zero or overflows is false."""
    try:
        return all(condition(values) for condition in rule.conditions)
    except UkgenError:
        return False


def select_rule(
    project: Project,
    family: Family,
    contract: Contract,
    get_values: Callable[[Kernel], Values | None],
) -> Rule | None:
    """The rule that dispatch selects for one call.

    `get_values` returns the call's scalars and `vector_bytes`, or None if the kernel cannot run it.
    """
    for rules in group_rules_by_isa(project, family, contract).values():
        for rule in rules:
            if (values := get_values(rule.kernel)) and rule_holds(rule, values):
                return rule
    return None


def explain_dispatch(family: Family, kernel: Kernel) -> list[str]:
    """A sentence for each rule that can select the kernel, or else the reason that none can."""
    sentences = []
    reason = family.exclusions.get(kernel.name, "no rule names it")
    earlier_rules: list[Rule] = []
    for rule in family.rules:
        if rule.kernel is kernel:
            conditions = set(rule.conditions)
            shadowing = (e for e in earlier_rules if e.catch_all or conditions >= set(e.conditions))
            if earlier := next(shadowing, None):
                reason = (
                    f"{earlier.kernel.name} ({earlier.kernel.location}) precedes it, and accepts "
                    "every call that it does"
                )
            else:
                text = " and ".join(_format_conjunct(each) for each in rule.conditions)
                sentences.append(f"Dispatch may pick it{text and ' when '}{text}.")
        if can_shadow(rule.kernel, kernel):
            earlier_rules.append(rule)
    return sentences or [f"Dispatch never picks it: {reason}."]


def _format_conjunct(condition: Expression) -> str:
    binds_weakly = {"or", "if"} & set(condition.text.split())
    return f"({condition.text})" if binds_weakly else condition.text


def restrict_to_operator(
    project: Project, operator: Operator, kernels: Iterable[Kernel]
) -> Project:
    """The same project with only this operator, the families that it calls, and these kernels."""
    families = {
        name: family
        for name, family in project.families.items()
        if any(contract.name in operator.dispatch_names for contract in family.contracts)
    }
    operators = {operator.name: operator}
    alone = dataclasses.replace(
        project, families=families, operators=operators, sources=(), header_parts=()
    )
    return restrict_project(alone, kernels)
