"""Timing and peak memory, shared by the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import jax

HEADER = "| What | Ours | Peer | Ratio | Peak memory |\n|---|---|---|---|---|"
_ROUNDS, _ENOUGH_SECONDS = 5, 5
# Linux counts a parent's memory in its child's peak, so a small process stands between them.
_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Row(NamedTuple):
    what: str
    seconds: float
    peer_seconds: float | None = None
    gigabytes: float | None = None
    peer_gigabytes: float | None = None

    def __str__(self) -> str:
        peer = " | "
        if self.peer_seconds:
            peer = f"{self.peer_seconds:.3g} s | {self.peer_seconds / self.seconds:.1f}x"
        sizes = " against ".join(f"{size:.2f} GB" for size in self[3:] if size)
        return f"| {self.what} | {self.seconds:.3g} s | {peer} | {sizes} |"


class Usage(NamedTuple):
    seconds: float
    gigabytes: float

    def row(self, what: str) -> Row:
        return Row(what, self.seconds, gigabytes=self.gigabytes)


def fastest(function: Callable[[], object]) -> float:
    """The best of up to five calls, in seconds. After five seconds in all, two are enough."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < _ROUNDS and sum(times[1:]) < _ENOUGH_SECONDS):
        began = time.perf_counter()
        jax.block_until_ready(function())
        times.append(time.perf_counter() - began)
    return min(times)


def whole_process(*arguments: object, **environment: str) -> Usage:
    """Of `python ARGUMENTS`. The memory is the host's."""
    began = time.perf_counter()
    command = [sys.executable, "-c", _MEASURED, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Usage(time.perf_counter() - began, int(done.stdout) * 1024 / 1e9)
