"""Reads the keys of a variant that describe an existing source file and its target."""

from ukgen.model.errors import SourceLocation, format_unknown_name
from ukgen.model.kernels import ASSEMBLY_SUFFIXES, Contract, Scalar, SourceOptions
from ukgen.model.machines import Isa
from ukgen.spec import schema
from ukgen.spec.contract import Section


def read_source(line: Section, contract: Contract) -> tuple[str | None, SourceOptions | None]:
    """The file's name, and its options unless it is plain C that may use the primitives."""
    source: schema.Source | str | None = line.spec.source
    if not isinstance(source, schema.Source):
        return source, SourceOptions() if source and source.endswith(ASSEMBLY_SUFFIXES) else None
    pointers = [each.name for each in contract.arguments if not isinstance(each, Scalar)]
    for name in source.c_types:
        location = line.get_location("source", "c_types", name)
        if source.file.endswith(ASSEMBLY_SUFFIXES):
            raise location.make_error("c_types is for C sources; assembly has no types.")
        if name not in pointers:
            raise location.make_error(format_unknown_name("buffer or struct", name, pointers))
    options = SourceOptions(tuple(source.include_directories), source.defines, source.c_types)
    return source.file, options


def resolve_target(target: object, isa: Isa, template: str, location: SourceLocation) -> str | None:
    if target is not None and target not in isa.targets:
        raise location.make_error(
            f"for {isa}: {format_unknown_name('target', str(target), isa.targets)}"
        )
    if target is None and template.endswith(ASSEMBLY_SUFFIXES):
        if len(isa.targets) > 1 or not isa.extends:
            raise location.make_error(
                f"{template} is assembly, so this variant needs a target: {', '.join(isa.targets)}."
            )
        return next(iter(isa.targets))
    return None if target is None else str(target)
