"""Tables and progress bars."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click
import rich.console
import rich.progress
import rich.table

from ukgen.model.progress import Progress

LOG_INTERVAL_SECONDS = 10  # Between progress lines in a log.


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[str] = ()
) -> None:
    table = rich.table.Table(box=None, pad_edge=False, header_style="bold")
    cells = list(rows)
    # No word is ever split, so that names can be copied. The terminal wraps what then overflows.
    min_widths = [
        max((len(word) for cell in column for word in cell.split()), default=0)
        for column in zip(headings, *cells, strict=True)
    ]
    for heading, min_width in zip(headings, min_widths, strict=True):
        table.add_column(
            heading, justify="right" if heading in right else "left", min_width=min_width
        )
    for row in cells:
        table.add_row(*row)
    # A pipe has no width, and its lines must stay whole for grep.
    terminal_width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 1000
    width = max(terminal_width, sum(min_widths) + 2 * len(headings))
    console = rich.console.Console(width=width, markup=False, highlight=False)
    with console.capture() as captured:
        console.print(table, crop=False)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Bars on a terminal; otherwise a periodic log line. Both go to standard error."""
    console = rich.console.Console(stderr=True)
    # No refresh thread: the verifier forks.
    bars = rich.progress.Progress(
        console=console, transient=True, auto_refresh=False, disable=not console.is_terminal
    )
    last_log_time = time.monotonic()

    def start_task(task: str, total: int) -> Callable[[], None]:
        bar, completed_count = bars.add_task(task, total=total), 0

        def advance_task() -> None:
            nonlocal completed_count, last_log_time
            completed_count += 1
            bars.update(bar, completed=completed_count, refresh=True)
            if bars.disable and time.monotonic() - last_log_time > LOG_INTERVAL_SECONDS:
                last_log_time = time.monotonic()
                click.echo(f"{task}: {completed_count} of {total}", err=True)

        return advance_task

    if bars.disable:
        yield start_task
    else:
        with bars:
            yield start_task
