"""The progress callback of long-running tasks."""

from collections.abc import Callable
from typing import Protocol


class Progress(Protocol):
    def __call__(self, task: str, total: int) -> Callable[[], None]:
        """Starts a task of `total` steps, and returns the function to call after each step."""


def ignore_progress(task: str, total: int) -> Callable[[], None]:
    return lambda: None
