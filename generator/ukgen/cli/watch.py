"""The loop of `ukgen verify --watch`."""

from collections.abc import Callable, Iterator, Sequence
from copy import replace
from pathlib import Path

import click
import watchfiles

from ukgen.cli import describe_error
from ukgen.model.errors import UkgenError
from ukgen.verify.changes import compute_kernel_digests
from ukgen.verify.isolation import Selection, select_kernels
from ukgen.verify.schedule import Result
from ukgen.workspace import Workspace


def watch_project(patterns: Sequence[str], verify: Callable[[Selection], list[Result]]) -> None:
    """After each edit, calls `verify` on the kernels that changed or have not passed."""
    verified_digests: dict[str, str] = {}
    for _ in _iterate_edits(Workspace().root):
        try:
            selection = select_kernels(Workspace(), patterns)
            digests = compute_kernel_digests(selection.project, selection.tree, selection.kernels)
            affected_kernels = [
                kernel
                for kernel in selection.kernels
                if verified_digests.get(kernel.name) != digests[kernel.name]
            ]
            if affected_kernels or selection.errors:
                results = verify(replace(selection, kernels=affected_kernels))
                failed_names = {result.kernel.name for result in results if result.failure}
                for kernel in affected_kernels:
                    verified_digests.pop(kernel.name, None)
                for name in {result.kernel.name for result in results} - failed_names:
                    verified_digests[name] = digests[name]
            else:
                click.echo("That edit affects none of these kernels.", err=True)
        except (UkgenError, OSError) as error:
            click.echo(describe_error(error), err=True)
        click.echo("Watching specs/ and templates/. Ctrl-C stops.\n", err=True)


def _iterate_edits(root: Path) -> Iterator[None]:
    """Yields once at the start, and then after each batch of edits."""
    directories = filter(Path.is_dir, (root / "specs", root / "templates"))
    batches = watchfiles.watch(*directories, rust_timeout=200, yield_on_timeout=True)
    # The first timeout shows that the watcher is running, so it misses no edit during the first run.
    for index, batch in enumerate(batches):
        if batch or index == 0:
            yield
