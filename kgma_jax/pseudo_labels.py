"""Soft labels for unlabelled clips, balanced towards the class shares that the pool seems to have.

Few labels give a classifier favourite classes, and self-training feeds on that bias. Forcing equal
shares removes it, but ruins a pool that really is uneven; so the shares are estimated.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from kgma_jax.arrays import matmul

TEMPERATURE = 0.1  # scores regress one-hot labels, so their scale is the same on any data
# The divergence that a classifier's bias alone gives an even pool, measured on held-out clips.
_DIVERGENCE_BY_CHANCE = 0.1
_SINKHORN_ITERATIONS = 30
_TINY = 1e-12


def estimate_shares(
    scores: Float[Array, "n c"], unlabelled: Bool[Array, " n"], prior: Float[Array, " c"]
) -> Float[Array, " c"]:
    """prior^(1 - t) q^t, from the labelled clips' shares to the predicted ones, q.

    The trust t = J^2 / (J^2 + 0.1^2) grows with the symmetric KL divergence J between the two.
    """
    predicted = _pool_mean(jax.nn.softmax(scores / TEMPERATURE), unlabelled)
    divergence = jnp.sum((predicted - prior) * jnp.log(predicted / prior))
    trust = divergence**2 / (divergence**2 + _DIVERGENCE_BY_CHANCE**2)
    shares = prior * (predicted / prior) ** trust
    return shares / shares.sum()


def balanced_labels(
    scores: Float[Array, "n c"], unlabelled: Bool[Array, " n"], shares: Float[Array, " c"]
) -> Float[Array, "n c"]:
    """softmax(scores / T + b), with b found by Sinkhorn's scaling so that the pool has `shares`."""
    affinity = jax.nn.softmax(scores / TEMPERATURE) + _TINY

    def labels(scaling: Array) -> Array:
        return affinity * scaling / matmul(affinity, scaling)[:, None]

    def rescale(_: int, scaling: Array) -> Array:
        scaling = scaling * shares / _pool_mean(labels(scaling), unlabelled)
        return scaling / scaling.max()

    return labels(jax.lax.fori_loop(0, _SINKHORN_ITERATIONS, rescale, jnp.ones_like(shares)))


def _pool_mean(labels: Float[Array, "n c"], unlabelled: Bool[Array, " n"]) -> Float[Array, " c"]:
    members = unlabelled.astype(labels.dtype)
    return matmul(members, labels) / jnp.maximum(members.sum(), 1) + _TINY
