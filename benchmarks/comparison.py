"""Checks and times ukgen and the peers on one case."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import click
import numpy as np

from benchmarks import ukgen_entries
from benchmarks.cases import Case
from benchmarks.peers import Peer
from ukgen.bench.fixture import Floor
from ukgen.bench.timing import measure_interleaved
from ukgen.dispatch.ranking import cap_isas
from ukgen.run.packing import allocate_aligned_bytes
from ukgen.run.platforms import HOST, Platform
from ukgen.workspace import Workspace

# A peer this much slower than the fastest in a short first measurement is left out of the long one.
SLOW_PEER_RATIO = 2


@dataclass(frozen=True)
class Outcome:
    case: Case
    kernel: str
    c: float
    python: float
    floor: float
    peers: Mapping[str, float]
    exact_peers: list[str]  # Peers that ran this case without simplification.
    incorrect_peers: list[str]  # Peers whose output failed the check.

    @property
    def fastest(self) -> str:
        return min(self.peers, key=lambda name: self.peers[name])

    @property
    def ratio(self) -> float:
        return self.peers[self.fastest] / self.c

    @property
    def exact_ratio(self) -> float:
        """Against the peers that ran this case without simplification, or against all if none did."""
        return min(self.peers[name] for name in self.exact_peers or self.peers) / self.c

    @property
    def python_ratio(self) -> float:
        return self.peers[self.fastest] / self.python


class Comparison:
    def __init__(self, peers: Mapping[str, Peer]) -> None:
        self._peers = peers
        workspace = Workspace()
        platform = Platform(workspace.project, workspace.tree, HOST)
        self._floor = Floor(platform, cap_isas(workspace.project, platform.native_isas))

    def measure_case(self, case: Case) -> Outcome | None:
        """None if no peer computes this case correctly."""
        c, python, kernel = ukgen_entries.create_entries(case)
        if not (c.check_output(strict=True) and python.check_output(strict=True)):
            raise click.ClickException(
                f"ukgen's output does not match the float64 reference for {case}"
            )
        entries = {
            name: entry for name, peer in self._peers.items() if (entry := peer.prepare_entry(case))
        }
        incorrect_peers = [name for name, entry in entries.items() if not entry.is_correct]
        timers = {
            name: entry.timer for name, entry in entries.items() if name not in incorrect_peers
        }
        if not timers:
            return None
        peers = {
            name: timing.median for name, timing in measure_interleaved(timers, 3, 0.001).items()
        }
        timers = {
            name: timer
            for name, timer in timers.items()
            if peers[name] < SLOW_PEER_RATIO * min(peers.values())
        }
        # A layer also reads its weights.
        elements = (
            math.prod(case.shape) + case.output_channel_count * case.shape[-1],
            math.prod(case.output_shape),
        )
        sizes = (
            count * np.dtype(dtype).itemsize
            for count, dtype in zip(elements, (case.dtype, case.output_dtype), strict=True)
        )
        floor = self._floor.create_timer(*map(allocate_aligned_bytes, sizes))
        timings = measure_interleaved(
            timers | {"c": c.timer, "python": python.timer, "floor": floor}, rounds=21
        )
        exact_peers = [name for name in peers if entries[name].case == case]
        times = {name: timing.median for name, timing in timings.items()}
        return Outcome(
            case,
            kernel,
            times.pop("c"),
            times.pop("python"),
            times.pop("floor"),
            peers | times,
            exact_peers,
            incorrect_peers,
        )
