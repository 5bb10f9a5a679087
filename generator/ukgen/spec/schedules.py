"""Reads the description that each schedule has beside its C, in templates/schedules/."""

import functools

from ukgen.model.elements import ELEMENTS
from ukgen.model.layout import BUILT_IN
from ukgen.model.operators import Role, Schedule, ScheduleTensor
from ukgen.spec import operator_schema
from ukgen.spec.document import read_document

_DIRECTORY = "templates/schedules"


def list_schedule_names() -> list[str]:
    return sorted(path.stem for path in (BUILT_IN / _DIRECTORY).glob("*.yaml"))


@functools.cache
def read_schedule(name: str) -> Schedule:
    path = f"{_DIRECTORY}/{name}.yaml"
    spec = read_document(BUILT_IN / path, f"ukgen:{path}").validate(operator_schema.Schedule)
    return Schedule(
        name,
        tuple(spec.sources),
        {
            key: Role(role.struct, tuple(role.provided), tuple(role.published), role.required)
            for key, role in spec.roles.items()
        },
        tuple(
            ScheduleTensor(
                each.role, each.rank, ELEMENTS[each.type] if each.type else None, each.optional
            )
            for each in spec.tensors
        ),
        spec.layouts,
        tuple(spec.plan_arguments),
        tuple(spec.create_arguments),
    )
