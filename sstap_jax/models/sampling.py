"""Where BMN and G-TAD sample a cell's surroundings, and what they do at a window's edges."""

import dataclasses
from typing import ClassVar

import numpy as np
from jaxtyping import Float, Int

CONTEXT = 0.5  # how far beyond each end a cell is sampled, as a share of its length

Positions = Float[np.ndarray, "starts durations bins samples"]
Weights = Float[np.ndarray, "durations 1 samples"]


@dataclasses.dataclass(frozen=True)
class Sampler:
    """Cuts a cell's region into bins, each a weighted sum of interpolated samples.

    A sample in (-1, 0) takes all of the first snippet. If `clamps`, so does one at -1, and one up
    to a step past the last snippet takes all of that. The bins mirror each other about the cell's
    centre.
    """

    bins: int
    clamps: ClassVar[bool]

    def samples(
        self, starts: Int[np.ndarray, "starts #durations"], durations: Int[np.ndarray, " durations"]
    ) -> tuple[Positions, Weights]:
        raise NotImplementedError


class BoundaryMatching(Sampler):
    """BMN: three samples a bin, evenly spaced from one end of the region to the other."""

    clamps = False

    def samples(self, starts: np.ndarray, durations: np.ndarray) -> tuple[Positions, Weights]:
        # In the reference code's order of operations: rounding decides which side of -1 one is on.
        start, duration = starts[..., None], durations[:, None]
        low = start - (duration + 1) * CONTEXT
        high = start + duration + (duration + 1) * CONTEXT
        positions = low + (high - low) / (3 * self.bins - 1) * np.arange(3 * self.bins)
        weights = np.full((len(durations), 1, 3), 1 / 3)
        return positions.reshape(len(starts), len(durations), self.bins, 3), weights


class SubgraphAlign(Sampler):
    """G-TAD: equal bins, each with a sample for every step that it spans."""

    clamps = True

    def samples(self, starts: np.ndarray, durations: np.ndarray) -> tuple[Positions, Weights]:
        length = durations[:, None, None] + 1
        width = length - 1 + 2 * CONTEXT * length
        counts = np.ceil(width / self.bins)
        sample = np.arange(counts.max())
        # One division, so that a sample exactly on an edge is not rounded across it.
        offsets = (np.arange(self.bins)[:, None] * counts + sample + 0.5) * width
        offsets = offsets / (self.bins * counts) - CONTEXT * length
        return starts[..., None, None] + offsets, (sample < counts) / counts
