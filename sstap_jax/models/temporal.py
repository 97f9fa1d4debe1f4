"""Convolution along time."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int


def zero_padding(
    features: Float[Array, "time *rest"], length: Int[Array, ""]
) -> Float[Array, "time *rest"]:
    """Zero from snippet `length` on, which is what a window of that length would be padded with."""
    real = jnp.arange(len(features)) < length
    return jnp.where(jnp.expand_dims(real, range(1, features.ndim)), features, 0)


class TemporalConv(nn.Module):
    """A grouped convolution of size 3 that does not see padding.

    It is written as a matrix product because XLA's CPU gradient of a convolution is very slow
    inside a loop. The kernel has `nn.Conv`'s layout.

    Attributes:
        width: Output channels.
        groups: Lowered to a common divisor where the channel counts do not divide by it.
    """

    width: int
    groups: int = 1

    @nn.compact
    def __call__(
        self, features: Float[Array, "time channels"], length: Int[Array, ""]
    ) -> Float[Array, "time width"]:
        time, channels = features.shape
        groups = math.gcd(self.groups, channels, self.width)
        kernel = self.param(
            "kernel", nn.initializers.xavier_uniform(), (3, channels // groups, self.width)
        )
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        padded = jnp.pad(zero_padding(features, length), ((1, 1), (0, 0)))
        taps = jnp.stack([padded[tap : tap + time] for tap in range(3)], axis=1)
        grouped = jnp.einsum(
            "tkgc,kcgw->tgw",
            taps.reshape(time, 3, groups, -1),
            kernel.reshape(3, -1, groups, self.width // groups),
        )
        return grouped.reshape(time, self.width) + bias
