"""A map stored as bands of durations, each cut short where its cells leave the window.

When proposals may be as long as the window, half of the map is invalid. Bands skip most of that
half. Each is laid out (time, durations, channels), the order that the matrix products give.
"""

import itertools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from sstap_jax.models.temporal import zero_padding

Banded = list[Float[Array, "_time _durations channels"]]

_BANDS_OF_A_TRIANGLE = 5
_THINNEST_BAND = 16  # below this the copied neighbours cost more than the skipped cells save


class Band(NamedTuple):
    """The cells (d, t) with first <= d < stop and t < time."""

    first: int
    stop: int
    time: int


def split_map(durations: int, time: int, convolutions: int) -> tuple[Band, ...]:
    """Bands that hold every cell on which a valid one depends after so many 3 x 3 convolutions.

    Invalid cells are not zero once a bias is added, so they do reach their valid neighbours. Each
    convolution looks one further in both d and t, which is two further in t + d.
    """
    count = round(_BANDS_OF_A_TRIANGLE * min(durations / time, 1) ** 2)
    count = max(1, min(count, durations // _THINNEST_BAND))
    edges = [durations * index // count for index in range(count + 1)]
    return tuple(
        Band(first, stop, max(1, min(time, time - first + 2 * convolutions)))
        for first, stop in itertools.pairwise(edges)
    )


def join(bands: Banded) -> Float[Array, "channels durations time"]:
    """The whole map, zero where no band reaches."""
    time = len(bands[0])
    return jnp.concatenate([_with_time(band, time) for band in bands], axis=1).T


class MapConv(nn.Module):
    """A 3 x 3 convolution over a banded map. The kernel's axes are (time, duration, in, out)."""

    width: int

    @nn.compact
    def __call__(self, bands: Banded, length: Int[Array, ""]) -> Banded:
        shape = (3, 3, bands[0].shape[-1], self.width)
        kernel = self.param("kernel", nn.initializers.xavier_uniform(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        border = jnp.zeros_like(bands[0][:, :1])
        outputs = []
        for shorter, band, longer in zip(
            [border, *bands[:-1]], bands, [*bands[1:], border], strict=True
        ):
            parts = [_with_time(part, len(band)) for part in (shorter[:, -1:], band, longer[:, :1])]
            bordered = zero_padding(jnp.concatenate(parts, axis=1), length)
            outputs.append(_convolve_bordered(bordered, kernel) + bias)
        return outputs


def _with_time(band: Float[Array, "_ rows width"], time: int) -> Float[Array, "time rows width"]:
    return jnp.pad(band[:time], ((0, max(0, time - len(band))), (0, 0), (0, 0)))


def _convolve(band: Array, kernel: Array, duration_padding: int) -> Array:
    padding = ((1, 1), (duration_padding, duration_padding))
    return jax.lax.conv_general_dilated(
        band[None], kernel, (1, 1), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )[0]


@jax.custom_vjp
def _convolve_bordered(
    band: Float[Array, "time rows+2 channels"], kernel: Float[Array, "3 3 channels width"]
) -> Float[Array, "time rows width"]:
    """Has its own gradient because XLA's is, on a CPU, twice as slow, and 30 times in a loop."""
    return _convolve(band, kernel, 0)


def _forward(band: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    return _convolve(band, kernel, 0), (band, kernel)


def _backward(inputs: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    band, kernel = inputs
    time, rows, width = cotangent.shape
    # Three shifts of each factor give all nine taps from one product.
    by_duration = jnp.concatenate([band[:, tap : tap + rows] for tap in range(3)], axis=-1)
    padded = jnp.pad(cotangent, ((1, 1), (0, 0), (0, 0)))
    by_time = jnp.concatenate([padded[2 - tap : 2 - tap + time] for tap in range(3)], axis=-1)
    taps = by_duration.reshape(time * rows, -1).T @ by_time.reshape(time * rows, -1)
    return (
        _convolve(cotangent, kernel[::-1, ::-1].swapaxes(2, 3), 2),
        taps.reshape(3, -1, 3, width).transpose(2, 0, 1, 3),
    )


_convolve_bordered.defvjp(_forward, _backward)
