"""Times several functions in short, interleaved, shuffled samples, so that noise affects all alike."""

import random
import statistics
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

Timer = Callable[[int], float]  # The seconds that this many calls take.


@dataclass(frozen=True)
class Timing:
    """Seconds for one call: the quartiles of the samples."""

    low: float
    median: float
    high: float

    @property
    def spread(self) -> float:
        return (self.high - self.low) / self.median

    def is_faster_than(self, other: Timing, margin: float) -> bool:
        return self.high * margin < other.low


def measure_interleaved[Key: Hashable](
    timers: Mapping[Key, Timer], rounds: int = 11, sample_seconds: float = 0.002
) -> dict[Key, Timing]:
    repeats = {key: _calibrate_repeat_count(timer, sample_seconds) for key, timer in timers.items()}
    samples: dict[Key, list[float]] = {key: [] for key in timers}
    order, generator = list(timers), random.Random(0)
    for _ in range(rounds):
        generator.shuffle(order)
        for key in order:
            # Warm up: the previous sample may have evicted this one's data.
            timers[key](1 + repeats[key] // 8)
            samples[key].append(timers[key](repeats[key]) / repeats[key])
    return {
        key: Timing(*statistics.quantiles(times, method="inclusive"))
        for key, times in samples.items()
    }


def _calibrate_repeat_count(timer: Timer, seconds: float) -> int:
    timer(1)
    repeats = 1
    while (elapsed := timer(repeats)) < seconds / 4:
        repeats *= 4
    return max(1, round(repeats * seconds / elapsed))
