"""The named conditions of extensions, which any `when` may refer to."""

from collections.abc import Iterable, Sequence, Set

from ukgen.model.expression import CONSTANTS, Expression, sort_by_dependency
from ukgen.spec.contract import Section


class NamedConditions:
    def __init__(self, extensions: Sequence[Section]) -> None:
        """Of two conditions with one name, that of the earlier extension applies."""
        self._definitions = sort_by_dependency(
            {
                name: entry.parse_expression()
                for extension in reversed(extensions)
                for name, entry in extension.list_entries("conditions")
            }
        )

    def expand(self, when: Expression, declared_names: Set[str]) -> Expression:
        """Substitutes the named conditions into `when`, and checks the names in all of them.

        A name that the kernel's spec declares takes precedence, so a new built-in condition
        cannot change the meaning of a project's spec.
        """
        known = {*declared_names, *self._definitions}
        when.check_names(known)
        used = set(when.names - declared_names)
        for name, definition in reversed(self._definitions.items()):
            if name in used:
                definition.check_names(known)
                used |= definition.names - declared_names
        expanded: dict[str, Expression] = {}
        for name, definition in self._definitions.items():
            if name in used:
                expanded[name] = definition.bind(expanded)
        return when.bind(expanded) if expanded else when


def check_condition_names(extensions: Iterable[Section], declared_names: Set[str]) -> None:
    for extension in extensions:
        for name, entry in extension.list_entries("conditions"):
            if name in declared_names or name in CONSTANTS:
                raise entry.get_location().make_error(
                    f'the family already uses the name "{name}". Rename this condition.'
                )
