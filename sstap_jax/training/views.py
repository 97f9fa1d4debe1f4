"""The perturbed copy of a window on which the student takes its supervised loss."""

import dataclasses
from typing import NamedTuple

import jax
from jaxtyping import Array, Float, PRNGKeyArray

from sstap_jax.data.batches import Window
from sstap_jax.training import perturbations


class View(NamedTuple):
    """`edges` says where the steps of `seen` lie in `original`, if time was warped."""

    original: Window
    seen: Window
    edges: Float[Array, "*batch time+1"] | None


@dataclasses.dataclass(frozen=True)
class Perturbation:
    """Each part is off at 0. They are applied in this order."""

    warp_divergence: float = 0.0
    shifted_share: float = 0.0
    noise: float = 0.0
    masked_share: float = 0.0
    channel_dropout: float = 0.0

    def __call__(self, key: PRNGKeyArray, window: Window) -> View:
        warp_key, shift_key, noise_key, mask_key, dropout_key = jax.random.split(key, 5)
        features, length, segments, annotated = window
        edges = None
        if self.warp_divergence:
            edges = perturbations.warp_edges(warp_key, len(features), length, self.warp_divergence)
            features = perturbations.warp(features, edges)
            segments = perturbations.warp_segments(segments, edges)
            annotated = perturbations.warp(annotated.astype(float), edges) > 0.5
        if self.shifted_share:
            features = perturbations.shift(shift_key, features, length, self.shifted_share)
        if self.noise:
            features += self.noise * jax.random.normal(noise_key, features.shape)
        if self.masked_share:
            features = perturbations.mask_steps(mask_key, features, self.masked_share)
        features = perturbations.dropout(
            dropout_key, features, self.channel_dropout, features.shape[1:]
        )
        return View(window, Window(features, length, segments, annotated), edges)
