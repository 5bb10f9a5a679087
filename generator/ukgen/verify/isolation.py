"""Keeps an error in one family from blocking the verification of the others."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ukgen.cache import CacheError
from ukgen.dispatch.selection import restrict_project
from ukgen.model.errors import MissingToolError, UkgenError
from ukgen.model.kernels import Kernel, Project
from ukgen.model.tree import Tree
from ukgen.render.library import Renderer
from ukgen.run.platforms import Platform
from ukgen.verify.schedule import Result
from ukgen.workspace import Workspace

type KernelsByPlatform = list[tuple[Platform, Sequence[Kernel]]]


@dataclass(frozen=True)
class Selection:
    """The kernels that patterns select, without those of families that do not load or render."""

    project: Project
    tree: Tree
    kernels: list[Kernel]
    errors: list[str] = field(default_factory=list)  # Of families that the patterns may select.
    warnings: list[str] = field(default_factory=list)  # The errors of the other families.


def select_kernels(workspace: Workspace, patterns: Sequence[str]) -> Selection:
    """Also updates generated/, but only if every family renders."""
    try:
        project, tree = workspace.project, workspace.tree
    except UkgenError as error:
        project_error = error
    else:
        kernels = project.select(patterns)
        workspace.generate()
        return Selection(project, tree, kernels)

    project, spec_errors = workspace.reader.read_valid_families()
    template_errors = _find_template_errors(project)
    if not (errors := spec_errors | template_errors):
        raise project_error
    try:
        kernels = project.select(patterns)
    except UkgenError:
        if spec_errors:  # The pattern may name a kernel of a spec that does not load.
            raise project_error from None
        raise
    selected_families = {kernel.family for kernel in kernels} | {
        name for name in spec_errors if _may_select_family(patterns, name, project)
    }
    valid_kernels = [kernel for kernel in project.kernels if kernel.family not in errors]
    project = restrict_project(project, valid_kernels)
    return Selection(
        project,
        Renderer(project).render_library(),
        [kernel for kernel in kernels if kernel.family not in errors],
        errors=[str(errors[name]) for name in errors if name in selected_families],
        warnings=[str(errors[name]) for name in errors if name not in selected_families],
    )


def _find_template_errors(project: Project) -> dict[str, UkgenError]:
    errors = {}
    for name, family in project.families.items():
        try:
            Renderer(restrict_project(project, family.kernels)).render_all()
        except UkgenError as error:
            errors[name] = error
    return errors


def _may_select_family(patterns: Sequence[str], name: str, project: Project) -> bool:
    """The kernels of family `name` are unknown, so each pattern must name another family."""
    kernel_names = {kernel.name for kernel in project.kernels}

    def excludes_family(pattern: str) -> bool:
        return pattern in kernel_names or (
            any(other in pattern for other in project.families)
            and not fnmatchcase(f"_{name}__", f"*{pattern}*")
            and not any(part in name for part in pattern.split("*") if part in project.families)
        )

    return not patterns or not all(excludes_family(pattern.lower()) for pattern in patterns)


def verify_families(
    work: KernelsByPlatform, verify: Callable[[KernelsByPlatform], list[Result]]
) -> tuple[list[Result], Mapping[str, str]]:
    """Returns the results, and by family each compile error or error in a reference.

    One run over all families uses the cores best, so they run separately only after an error.
    """
    names = list(dict.fromkeys(kernel.family for _, kernels in work for kernel in kernels))
    try:
        return verify(work), {}
    except CacheError, MissingToolError:
        raise
    except UkgenError as error:
        if len(names) <= 1:
            return [], dict.fromkeys(names or [""], str(error))
    results: list[Result] = []
    errors: dict[str, str] = {}
    for name in names:
        family_work: KernelsByPlatform = [
            (platform, [kernel for kernel in kernels if kernel.family == name])
            for platform, kernels in work
        ]
        family_results, family_errors = verify_families(family_work, verify)
        results += family_results
        errors |= family_errors
    return results, errors
