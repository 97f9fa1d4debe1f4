"""SSTAP's two self-supervised tasks (section 3.4), each for one window.

`base` maps features to the backbone's base features, and `head` is the task's own head.
"""

import itertools
import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from sstap_jax.models.temporal import TemporalConv, zero_padding
from sstap_jax.training.perturbations import Features, dropout, mask_steps

_ORDER_DROPOUT = 0.5


class ReconstructionHead(nn.Module):
    channels: int
    groups: int = 4

    @nn.compact
    def __call__(self, base: Float[Array, "time width"], length: Int[Array, ""]) -> Features:
        hidden = nn.relu(TemporalConv(base.shape[1], self.groups)(base, length))
        return TemporalConv(self.channels, self.groups)(hidden, length)


class OrderHead(nn.Module):
    clips: int = 2

    @nn.compact
    def __call__(
        self,
        base: Float[Array, "time width"],
        length: Int[Array, ""],
        dropout_key: PRNGKeyArray | None = None,
    ) -> Float[Array, " orders"]:
        curve = zero_padding(nn.relu(TemporalConv(1)(base, length))[:, 0], length)
        if dropout_key is not None:
            curve = dropout(dropout_key, curve, _ORDER_DROPOUT, curve.shape)
        return nn.Dense(math.factorial(self.clips))(curve)


def reconstruction_loss(
    key: PRNGKeyArray,
    base: Callable[[Features], Array],
    head: Callable[..., Features],
    features: Features,
    length: Int[Array, ""],
    masked_share: float,
) -> Float[Array, ""]:
    """The mean squared error of the features, rebuilt from a copy with steps masked."""
    rebuilt = head(base(mask_steps(key, features, masked_share)), length)
    errors = zero_padding(rebuilt - features, length) ** 2
    return errors.mean(axis=1).sum() / jnp.maximum(length, 1)


def reorder_clips(
    features: Features, length: Int[Array, ""], order: Int[Array, " clips"]
) -> Features:
    """Cuts the real steps into equal clips and puts them in `order`. A remainder stays."""
    size = length // len(order)
    steps = jnp.arange(len(features))
    clip, offset = jnp.divmod(steps, jnp.maximum(size, 1))
    moved = order[jnp.minimum(clip, len(order) - 1)] * size + offset
    return features[jnp.where(steps < size * len(order), moved, steps)]


def order_loss(
    key: PRNGKeyArray,
    base: Callable[[Features], Array],
    head: Callable[..., Array],
    features: Features,
    length: Int[Array, ""],
    clips: int,
) -> Float[Array, ""]:
    """The cross-entropy of telling which order the clips were put in."""
    order_key, dropout_key = jax.random.split(key)
    orders = jnp.array(list(itertools.permutations(range(clips))))
    drawn = jax.random.randint(order_key, (), 0, len(orders))
    logits = head(base(reorder_clips(features, length, orders[drawn])), length, dropout_key)
    return optax.softmax_cross_entropy_with_integer_labels(logits, drawn) * (length >= clips)
