"""From a recording's probabilities to its best segments."""

import functools
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from sstap_jax.chunks import map_windows, stream
from sstap_jax.detection.nms import NmsSettings, soft_nms
from sstap_jax.models.backbone import Scores

# A long recording is decoded in stretches of this many longest proposals, each with the full count.
# That keeps the cost linear, the shapes fixed and the count in step with the length.
_STRETCH = 32
_FEWEST_CANDIDATES = 8192
_CANDIDATES_A_SEGMENT = 32


class Scoring(NamedTuple):
    """A cell's score is (start * end)^boundary_power * (regression * classification)^map_power.

    With `peaks_only`, a segment starts and ends only at local peaks and at probabilities above
    half of the highest, as in BSN. With `late_ends`, `end[t]` scores the left edge of snippet t, as
    in imported weights, so no segment ends with the last snippet.
    """

    boundary_power: float = 1.0
    map_power: float = 1.0
    peaks_only: bool = False
    late_ends: bool = False


def cell_scores(probabilities: Scores, scoring: Scoring) -> Float[np.ndarray, "durations steps"]:
    start, end, regression, classification = map(np.asarray, probabilities)
    starts, ends = start**scoring.boundary_power, end**scoring.boundary_power
    if scoring.peaks_only:
        starts, ends = starts * _chosen(start, always=0), ends * _chosen(end, always=-1)
    if scoring.late_ends:
        ends = np.pad(ends[1:], (0, 1))
    padded = np.pad(ends, (0, len(regression) - 1))
    ends_of_cells = np.lib.stride_tricks.sliding_window_view(padded, len(ends))
    return starts * ends_of_cells * (regression * classification) ** scoring.map_power


def decode(
    scores: Float[np.ndarray, "durations steps"], settings: NmsSettings
) -> tuple[Float[np.ndarray, "kept 2"], Float[np.ndarray, " kept"]]:
    """Segments in steps and their scores, best first, from the scores of a recording's cells."""
    durations, steps = scores.shape
    size, margin = _STRETCH * durations, 2 * durations
    firsts = range(0, steps, size)
    origins = [max(first - margin, 0) for first in firsts]
    candidates = (
        (*_candidates(scores[:, origin : first + size + margin], settings), np.float32(steps))
        for first, origin in zip(firsts, origins, strict=True)
    )
    kept = stream(functools.partial(_suppress, settings), candidates)
    parts = []
    for first, origin, (segments, kept_scores) in zip(firsts, origins, kept, strict=True):
        starts = segments[:, 0] + origin
        own = (starts >= first) & (starts < first + size) & (kept_scores > 0)
        parts.append(np.column_stack([segments.astype(float) + origin, kept_scores])[own])
    rows = np.concatenate(parts)
    rows = rows[np.argsort(-rows[:, 2], kind="stable")]
    return rows[:, :2], rows[:, 2]


def _chosen(curve: Float[np.ndarray, " steps"], always: int) -> Bool[np.ndarray, " steps"]:
    chosen = curve > curve.max() / 2
    chosen[1:-1] |= (curve[1:-1] > curve[:-2]) & (curve[1:-1] > curve[2:])
    chosen[always] = True
    return chosen


def _candidates(
    scores: Float[np.ndarray, "durations steps"], settings: NmsSettings
) -> tuple[Float[np.ndarray, "candidates 2"], Float[np.ndarray, " candidates"]]:
    """The best cells, always equally many."""
    count = max(_FEWEST_CANDIDATES, _CANDIDATES_A_SEGMENT * settings.count)
    flat = np.pad(scores.ravel(), (0, max(count - scores.size, 0)))
    best = np.sort(np.argpartition(-flat, count - 1)[:count])
    duration, start = np.divmod(best, scores.shape[1])
    segments = np.stack([start, start + duration + 1], axis=1)
    return segments.astype(np.float32), flat[best].astype(np.float32)


@functools.partial(jax.jit, static_argnums=0)
def _suppress(settings: NmsSettings, batch: tuple[Array, Array, Array]) -> tuple[Array, Array]:
    def suppress(segments: Array, scores: Array, steps: Array) -> tuple[Array, Array]:
        return soft_nms(segments, scores, settings, steps)

    return map_windows(suppress, *batch)
