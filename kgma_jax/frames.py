"""What is done to each frame, or pooled vector, before it spans a subspace."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from sklearn.utils.extmath import randomized_svd

from kgma_jax.arrays import float_dtype

Clips = Float[np.ndarray, "n width"] | Sequence[Float[np.ndarray, "_frames width"]]

_SAMPLE_CLIPS = 1000
_SAMPLE_FRAMES = 4  # from each of those clips


class FrameMap(NamedTuple):
    """x -> [(power_normalize(x) - mean) basis, offset]. The default leaves x as it is."""

    power_norm: bool = False
    mean: Float[np.ndarray, " width"] | None = None
    basis: Float[np.ndarray, "width channels"] | None = None
    offset: float = 0.0

    def normalize(self, frames: Float[np.ndarray, "*n width"]) -> Float[np.ndarray, "*n width"]:
        frames = np.asarray(frames, float_dtype())
        frames = power_normalize(frames) if self.power_norm else frames
        return frames if self.mean is None else frames - self.mean

    def project(self, frames: Float[np.ndarray, "*n width"]) -> Float[np.ndarray, "*n channels"]:
        """The affine half, which commutes with resampling and so can run on fewer frames."""
        if self.basis is not None:
            frames = np.tensordot(frames, self.basis, axes=1)
        return np.insert(frames, frames.shape[-1], self.offset, axis=-1) if self.offset else frames


def fit_frame_map(
    clips: Clips, power_norm: bool | None = None, center: bool = True, max_channels: int = 128
) -> FrameMap:
    """Estimates a `FrameMap` from a sample of the training clips. No label goes into it.

    `power_norm` None applies it to pooled vectors that are never negative, as the paper does.
    Frames wider than `max_channels` keep that many principal directions, since a pair of
    subspaces costs rank^2 lags times what a pair of vectors does.

    The offset lets a subspace tell x from -x, which span one line. It is the least c that makes
    x.y + c^2 non-negative for 99% of the pairs of clip means.
    """
    pooled = np.ndim(clips[0]) == 1
    if power_norm is None:
        power_norm = pooled and bool(np.min(clips) >= 0)
    frame_map = FrameMap(power_norm)
    rows = np.random.default_rng(0).permutation(len(clips))[:_SAMPLE_CLIPS]
    sample = [clips[row] for row in rows]
    if pooled:
        means = frame_map.normalize(np.stack(sample)).astype(float)
    else:
        means = np.array([frame_map.normalize(clip).mean(axis=0, dtype=float) for clip in sample])
    if center:
        frame_map = frame_map._replace(mean=means.mean(axis=0).astype(float_dtype()))
        means -= frame_map.mean
    if not pooled and means.shape[1] > max_channels:
        frames = np.concatenate([clip[:: -(-len(clip) // _SAMPLE_FRAMES)] for clip in sample])
        *_, directions = randomized_svd(
            frame_map.normalize(frames).astype(float), max_channels, n_iter=2, random_state=0
        )
        frame_map = frame_map._replace(basis=directions.T.astype(float_dtype()))
        means = frame_map.project(means)
    return frame_map._replace(offset=float(np.sqrt(max(0.0, -np.quantile(means @ means.T, 0.01)))))


def power_normalize(vectors: Float[np.ndarray, "*n width"]) -> Float[np.ndarray, "*n width"]:
    """The paper's normalisation: sign(x) sqrt|x|, scaled to unit length."""
    return unit_length(np.sign(vectors) * np.sqrt(np.abs(vectors)))


def unit_length(vectors: Float[np.ndarray, "*n width"]) -> Float[np.ndarray, "*n width"]:
    """Zero stays zero."""
    # Summed in float64, where squares of float32 values neither overflow nor vanish.
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors, dtype=float))[..., None]
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > 0)
