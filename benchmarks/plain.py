"""The sampling layers as their papers state them: a cell at a time, with no factorisation.

They are the oracle of the tests, and what the benchmark of G-TAD is measured against.
"""

import math
from fractions import Fraction

import numpy as np


def boundary_matching_weights(length: int, durations: int, bins: int) -> np.ndarray:
    """What each step adds to each bin of each cell: (steps, bins, durations, starts)."""
    weights = np.zeros((length, bins, durations, length), np.float32)
    for duration, start in _valid_cells(length, durations):
        low, high = start - (duration + 1) / 2, start + duration + (duration + 1) / 2
        for sample in range(3 * bins):
            position = low + (high - low) / (3 * bins - 1) * sample
            fraction = position - math.floor(position)
            # int() rounds towards zero, which sends both taps of a sample in (-1, 0) to step 0.
            for step, share in ((int(position), 1 - fraction), (math.ceil(position), fraction)):
                if 0 <= step < length:
                    weights[step, sample // 3, duration, start] += share / 3
    return weights


def subgraph_align_weights(length: int, durations: int, bins: int) -> np.ndarray:
    """As `boundary_matching_weights`, in exact arithmetic."""
    weights = np.zeros((length, bins, durations, length), np.float32)
    for duration in range(durations):
        width = 2 * duration + 1
        count = math.ceil(width / bins)
        for sample in range(bins * count):
            offset = Fraction((2 * sample + 1) * width, 2 * bins * count) - Fraction(
                duration + 1, 2
            )
            for start in range(length - duration):
                if -1 <= (position := start + float(offset)) <= length:
                    position = min(max(position, 0), length - 1)
                    cell, step = weights[:, sample // count, duration, start], int(position)
                    cell[step] += (1 - (position - step)) / count
                    cell[min(step + 1, length - 1)] += (position - step) / count
    return weights


def _valid_cells(length: int, durations: int) -> list[tuple[int, int]]:
    return [(d, start) for d in range(durations) for start in range(length - d)]
