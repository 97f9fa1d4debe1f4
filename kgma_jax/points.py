"""Clips and pooled vectors as points on a Grassmann manifold.

A point is a subspace, held as orthonormal rows. A clip that spans fewer dimensions than the rank
has rows of zeros for the rest, which every kernel ignores.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kgma_jax.arrays import float_dtype, pad_rows
from kgma_jax.frames import Clips, FrameMap, unit_length

Points = Float[np.ndarray, "n rank dim"]

_CLIPS_PER_CALL = 64
# Directions this much weaker than the strongest are float32 rounding, not motion.
_RANK_TOLERANCE = 1e-5


class PointSettings(NamedTuple):
    """How a clip becomes a subspace."""

    frames: int = 16
    lags: int = 8
    rank: int = 5


def resample(
    clip: Float[np.ndarray, "length width"], frames: int
) -> Float[np.ndarray, "frames width"]:
    """Linear resampling in time, with a wider window when shrinking so that no frame is skipped."""
    centres = np.linspace(0, len(clip) - 1, frames)
    reach = max(1.0, (len(clip) - 1) / max(frames - 1, 1))
    weights = np.maximum(0, 1 - np.abs(centres[:, None] - np.arange(len(clip))) / reach)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(float_dtype()) @ clip


@functools.partial(jax.jit, static_argnames=("lags", "rank"))
def lagged_subspace(
    clip: Float[Array, "*batch frames width"], lags: int, rank: int
) -> Float[Array, "*batch rank lags*width"]:
    """The leading singular vectors of the windows [x_t, ..., x_(t + lags - 1)].

    The span of single frames forgets their order, and so confuses sitting down with standing up.
    The span of windows does not.
    """
    count = clip.shape[-2] - lags + 1
    windows = jnp.concatenate([clip[..., lag : lag + count, :] for lag in range(lags)], axis=-1)
    basis, strengths, _ = jnp.linalg.svd(windows.mT, full_matrices=False)
    spanned = strengths > _RANK_TOLERANCE * strengths[..., :1]
    rows = (basis.mT * spanned[..., None])[..., :rank, :]
    return jnp.pad(rows, [(0, 0)] * (rows.ndim - 2) + [(0, rank - rows.shape[-2]), (0, 0)])


def grassmann_points(
    clips: Clips, settings: PointSettings | None = None, frame_map: FrameMap | None = None
) -> Points:
    """The line through each pooled vector, or the time-lagged subspace of each clip.

    Clips are resampled to one length first, so nothing is compiled again for another.
    """
    (frames, lags, rank), frame_map = settings or PointSettings(), frame_map or FrameMap()
    if np.ndim(clips[0]) == 1:
        return unit_length(frame_map.project(frame_map.normalize(np.asarray(clips))))[:, None]

    def subspaces(chunk: Clips) -> Points:
        resampled = np.stack([resample(frame_map.normalize(clip), frames) for clip in chunk])
        padded = pad_rows(frame_map.project(resampled), _CLIPS_PER_CALL)
        return np.asarray(lagged_subspace(padded, lags, rank))[: len(chunk)]

    starts = range(0, len(clips), _CLIPS_PER_CALL)
    return np.concatenate([subspaces(clips[start : start + _CLIPS_PER_CALL]) for start in starts])
