"""Maps a function over items in forked processes that exit with their parent."""

import ctypes
import multiprocessing
import multiprocessing.util
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from ukgen.model.errors import UkgenError

_PR_SET_PDEATHSIG = 1
_worker_state: list[Any] = []


class WorkerDiedError(UkgenError):
    """A worker crashed, or was killed."""


def count_cores() -> int:
    return len(os.sched_getaffinity(0))


def map_in_workers[Item, Outcome](
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    close: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Item, Outcome]]:
    """Yields outcomes in completion order. Only they are pickled; workers inherit `function` and `items`.

    Each worker calls `close` when it exits.
    """
    context = multiprocessing.get_context("fork")
    unrelated_children = set(multiprocessing.active_children())
    with ProcessPoolExecutor(
        min(count_cores(), len(items)), context, _initialize_worker, (function, items, close)
    ) as pool:
        try:
            futures = {pool.submit(_process_item, index): item for index, item in enumerate(items)}
            for future in as_completed(futures):
                yield futures[future], future.result()
        except BrokenProcessPool:
            raise WorkerDiedError(
                "a worker process terminated unexpectedly, possibly out of memory."
            ) from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - unrelated_children:
                worker.kill()
            raise


def _initialize_worker(
    function: Callable[[Any], Any], items: Sequence[Any], close: Callable[[], None]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Kills this worker when its parent exits, which closes the channels of its runners.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    multiprocessing.util.Finalize(None, close, exitpriority=0)
    _worker_state[:] = function, items


def _process_item(index: int) -> Any:
    function, items = _worker_state
    return function(items[index])
