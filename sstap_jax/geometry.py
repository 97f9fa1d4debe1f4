"""Segments on a line, and the map that indexes them.

Snippet t covers [t, t+1). Map cell (d, t) is the segment [t, t+d+1). `start[t]` scores the left
edge of snippet t and `end[t]` its right edge, so a cell's ends are `start[t]` and `end[t+d]`.

The functions take NumPy or JAX arrays and return the same kind. Scoring needs float64, and should
not wait for JAX to be imported.
"""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int


def tiou(first: Float[Any, "*#shape 2"], second: Float[Any, "*#shape 2"]) -> Float[Any, "*shape"]:
    """Intersection over union of segments (start, end), broadcast. An empty segment scores 0."""
    xp = first.__array_namespace__()
    starts = xp.maximum(first[..., 0], second[..., 0])
    overlap = xp.maximum(xp.minimum(first[..., 1], second[..., 1]) - starts, 0)
    union = (first[..., 1] - first[..., 0]) + (second[..., 1] - second[..., 0]) - overlap
    return overlap / xp.where(overlap > 0, union, 1)


def last_snippets(durations: int, time: int) -> Int[np.ndarray, "durations time"]:
    """The last snippet of each cell, t + d. A cell is valid if that is below the real length."""
    return np.add.outer(np.arange(durations), np.arange(time))


def cell_segments(durations: int, time: int) -> Float[np.ndarray, "durations time 2"]:
    """Each cell's (start, end)."""
    bounds = np.broadcast_arrays(np.arange(time), last_snippets(durations, time) + 1)
    return np.stack(bounds, axis=-1).astype(np.float32)


def within(
    moments: Float[np.ndarray, " count"], spans: Float[np.ndarray, "spans 2"]
) -> Bool[np.ndarray, " count"]:
    """Whether each moment lies in any of the spans."""
    inside = (moments[:, None] >= spans[:, 0]) & (moments[:, None] <= spans[:, 1])
    return np.asarray(inside.any(axis=1))


def overlapping_pairs(
    first: Float[np.ndarray, "n 2"], second: Float[np.ndarray, "m 2"]
) -> tuple[Int[np.ndarray, " pairs"], Int[np.ndarray, " pairs"], Float[np.ndarray, " pairs"]]:
    """Indices into each, and the tIoU, of the pairs that overlap. No n x m matrix is built."""
    order = np.argsort(second[:, 0])
    low = np.searchsorted(np.maximum.accumulate(second[order, 1]), first[:, 0], side="right")
    counts = np.maximum(np.searchsorted(second[order, 0], first[:, 1]) - low, 0)
    rows = np.repeat(np.arange(len(first)), counts)
    columns = order[np.arange(len(rows)) + np.repeat(low + counts - np.cumsum(counts), counts)]
    overlaps = tiou(first[rows], second[columns])
    return rows[overlaps > 0], columns[overlaps > 0], overlaps[overlaps > 0]
