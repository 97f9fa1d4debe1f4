"""Convolution along time."""

import functools
import math
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from flax.linen.dtypes import promote_dtype
from jaxtyping import Array, Float, Int

from sstap_jax.models.product import product

_THINNEST_GROUP = 16  # thinner groups are faster as one product with a block-diagonal kernel


def _like_first(*arrays: Any, dtype: Any = None, inexact: bool = True) -> list[Any]:
    return promote_dtype(*arrays, dtype=arrays[0].dtype)


def _last_axis_product(values: Array, kernel: Array, *_: Any, **__: Any) -> Array:
    return product(values.reshape(-1, len(kernel)), kernel).reshape(*values.shape[:-1], -1)


# Like every layer here, it keeps float32 parameters and computes in the type of its input.
Dense = functools.partial(
    nn.Dense,
    kernel_init=nn.initializers.xavier_uniform(),
    promote_dtype=_like_first,
    dot_general=_last_axis_product,
)


def zero_padding(
    features: Float[Array, "time *rest"], length: Int[Array, ""] | int
) -> Float[Array, "time *rest"]:
    """Zero from snippet `length` on, which is what a window of that length would be padded with."""
    real = jnp.arange(len(features)) < length
    return jnp.where(jnp.expand_dims(real, range(1, features.ndim)), features, 0)


class TemporalConv(nn.Module):
    """A grouped convolution that does not see padding.

    It is written as a matrix product because XLA's CPU gradient of a convolution is very slow
    inside a loop. The kernel has `nn.Conv`'s layout.

    Attributes:
        width: Output channels.
        groups: Lowered to a common divisor where the channel counts do not divide by it.
    """

    width: int
    groups: int = 1
    size: int = 3

    @nn.compact
    def __call__(
        self, features: Float[Array, "time channels"], length: Int[Array, ""] | int
    ) -> Float[Array, "time width"]:
        time, channels = features.shape
        groups = math.gcd(self.groups, channels, self.width)
        shape = (self.size, channels // groups, self.width)
        kernel = self.param("kernel", nn.initializers.xavier_uniform(), shape).astype(
            features.dtype
        )
        bias = self.param("bias", nn.initializers.zeros, (self.width,)).astype(features.dtype)
        padded = jnp.pad(zero_padding(features, length), ((self.size // 2,) * 2, (0, 0)))
        if channels // groups < _THINNEST_GROUP:
            own = np.arange(groups)[:, None, None] == np.arange(self.width) * groups // self.width
            kernel, groups = kernel[:, None] * own, 1
        by_group = padded.reshape(len(padded), groups, -1).swapaxes(0, 1)
        taps = jnp.concatenate([by_group[:, tap : tap + time] for tap in range(self.size)], axis=2)
        kernels = kernel.reshape(-1, groups, self.width // groups).swapaxes(0, 1)
        if groups == 1:
            return product(taps[0], kernels[0]) + bias
        return (taps @ kernels).swapaxes(0, 1).reshape(time, self.width) + bias
