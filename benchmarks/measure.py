"""Timing and peak memory, shared by the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

import jax


def fastest(functions: Sequence[Callable[[], object]], rounds: int = 3) -> list[float]:
    """Each function's best time in seconds, after a first call that compiles.

    They take turns, so that a busy moment on the machine does not favour one.
    """
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(rounds + 1):
        for function, taken in zip(functions, times, strict=True):
            began = time.perf_counter()
            jax.block_until_ready(function())
            taken.append(time.perf_counter() - began)
    return [min(taken[1:]) for taken in times]


def whole_process(*arguments: object, **environment: str) -> tuple[float, float]:
    """The seconds and peak resident gigabytes of `python ARGUMENTS`."""
    began = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return time.perf_counter() - began, usage.ru_maxrss / 2**20
