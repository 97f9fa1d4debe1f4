"""Soft-NMS (Bodla et al. 2017) for segments."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from sstap_jax.geometry import tiou


class NmsSettings(NamedTuple):
    """How overlapping candidates are thinned out.

    Attributes:
        count: Segments to keep.
        sigma: A kept segment multiplies another's score by exp(-tIoU^2 / sigma).
        threshold: But only if their tIoU is above this,
        threshold_slope: plus this times the kept segment's share of the recording.
        voting: If set, a kept segment becomes the mean, weighted by score, of the candidates
            whose tIoU with it is at least this.
    """

    count: int = 100  # type: ignore[assignment]  # hides tuple.count
    sigma: float = 0.5
    threshold: float = 0.0
    threshold_slope: float = 0.0
    voting: float | None = None


def soft_nms(
    segments: Float[Array, "candidates 2"],
    scores: Float[Array, " candidates"],
    settings: NmsSettings,
    recording_length: Float[Array, ""] | float = 1.0,
) -> tuple[Float[Array, "count 2"], Float[Array, " count"]]:
    """The kept segments and their lowered scores, best first.

    A candidate with score 0 is padding. If too few others exist, the last scores are 0.
    """

    def keep_best(logarithms: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        best = jnp.argmax(logarithms)
        segment = segments[best]
        overlaps = tiou(segment, segments)
        share = (segment[1] - segment[0]) / recording_length
        near = overlaps > settings.threshold + settings.threshold_slope * share
        lowered = logarithms - near * overlaps**2 / settings.sigma
        if settings.voting is not None:
            votes = scores * (overlaps >= settings.voting)
            moves = votes[:, None] * (segments - segment)
            segment += moves.sum(axis=0) / jnp.maximum(votes.sum(), jnp.finfo(scores.dtype).tiny)
        return lowered.at[best].set(-jnp.inf), (segment, logarithms[best])

    # In logarithms the loop needs no exponential.
    kept, logarithms = jax.lax.scan(keep_best, jnp.log(scores), length=settings.count)[1]
    tiny = jnp.finfo(scores.dtype).tiny
    return kept, jnp.where(logarithms > -jnp.inf, jnp.maximum(jnp.exp(logarithms), tiny), 0)
