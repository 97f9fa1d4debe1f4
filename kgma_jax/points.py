"""Clips and pooled vectors as points on a Grassmann manifold.

A point is a subspace, held as orthonormal rows. A clip that spans fewer dimensions than the rank
has rows of zeros for the rest, which every kernel ignores.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kgma_jax.arrays import float_dtype, pad_rows

Clips = Float[np.ndarray, "n width"] | Sequence[Float[np.ndarray, "_frames width"]]
Points = Float[np.ndarray, "n rank dim"]

_CLIPS_PER_CALL = 64
_OFFSET_SAMPLE = 1000
# Directions this much weaker than the strongest are float32 rounding, not motion.
_RANK_TOLERANCE = 1e-5


class PointSettings(NamedTuple):
    """How a clip becomes a subspace. Pooled vectors use only `power_norm`."""

    frames: int = 16
    lags: int = 8
    rank: int = 5
    power_norm: bool = False


def power_normalize(vectors: Float[np.ndarray, "*n width"]) -> Float[np.ndarray, "*n width"]:
    """The paper's normalisation: sign(x) sqrt|x|, scaled to unit length."""
    return _unit_length(np.sign(vectors) * np.sqrt(np.abs(vectors)))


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


def sign_offset(clips: Clips, settings: PointSettings) -> float:
    """A constant coordinate c that lets a subspace tell x from -x.

    Both span one line, so standardised features would fold opposite classes together. c is the
    least value that makes x.y + c^2 non-negative for 99% of pairs of clip means: 0 for features
    that are non-negative or share a large common part.
    """
    sample = clips[:: -(-len(clips) // _OFFSET_SAMPLE)]
    means = np.array(
        [np.atleast_2d(_normalized(clip, settings)).mean(axis=0, dtype=float) for clip in sample]
    )
    return float(np.sqrt(max(0.0, -np.quantile(means @ means.T, 0.01))))


def grassmann_points(clips: Clips, settings: PointSettings, offset: float = 0.0) -> Points:
    """The line through each pooled vector, or the time-lagged subspace of each clip.

    A non-zero `offset` (see `sign_offset`) is appended to every vector or frame first.
    """

    def prepared(vectors: np.ndarray) -> np.ndarray:
        vectors = _normalized(np.asarray(vectors, float_dtype()), settings)
        return np.insert(vectors, vectors.shape[-1], offset, axis=-1) if offset else vectors

    if np.ndim(clips[0]) == 1:
        return _unit_length(prepared(np.asarray(clips)))[:, None]
    dim = settings.lags * prepared(clips[0]).shape[-1]
    points = np.empty((len(clips), settings.rank, dim), float_dtype())
    for start in range(0, len(clips), _CLIPS_PER_CALL):
        chunk = clips[start : start + _CLIPS_PER_CALL]
        resampled = np.stack([resample(prepared(clip), settings.frames) for clip in chunk])
        bases = lagged_subspace(pad_rows(resampled, _CLIPS_PER_CALL), settings.lags, settings.rank)
        points[start : start + len(chunk)] = np.asarray(bases)[: len(chunk)]
    return points


def _normalized(vectors: np.ndarray, settings: PointSettings) -> np.ndarray:
    return power_normalize(vectors) if settings.power_norm else vectors


def _unit_length(vectors: np.ndarray) -> np.ndarray:
    # Summed in float64, where squares of float32 values neither overflow nor vanish.
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors, dtype=float))[..., None]
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > 0)
