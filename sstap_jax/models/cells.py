"""A map stored as a list of cells, and its 3 x 3 convolution.

When proposals may be as long as the window, half of the map is invalid. A list skips that half, and
lets each layer leave its cells in the order that its matrix products give.
"""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from sstap_jax import chunks
from sstap_jax.models.product import product
from sstap_jax.models.temporal import zero_padding

_TILE = 4
# XLA gives a batch of small products one thread, but runs two such batches side by side. Larger
# products share the threads as they are, and halving them only costs memory.
_MOST_TILES_TO_HALVE = 1024
_NOWHERE = 2**30  # the place of a cell that reads as zero


class Cells(NamedTuple):
    """Cell (d, t) is `values[places[t, d]]`, or without places `values[t, d]`."""

    values: Float[Array, "*cells channels"]
    places: Int[Array, "time durations"] | None = None

    def apply(self, layer: Callable[[Array], Array]) -> "Cells":
        return self._replace(values=layer(self.values))

    def dense(self) -> Float[Array, "time durations channels"]:
        if self.places is None:
            return self.values
        return self.values.at[self.places].get(mode="fill", fill_value=0)


class MapConv(nn.Module):
    """A 3 x 3 convolution and a ReLU. The kernel's axes are (time, duration, in, out).

    Attributes:
        margin: Cells with t + d >= time + margin may be left out. Invalid cells are not zero once
            a bias is added, so each later convolution needs a margin of two more.
    """

    width: int
    margin: int = 0

    @nn.compact
    def __call__(self, cells: Cells, length: Int[Array, ""]) -> Cells:
        shape, dtype = (3, 3, cells.values.shape[-1], self.width), cells.values.dtype
        kernel = self.param("kernel", nn.initializers.xavier_uniform(), shape).astype(dtype)
        bias = self.param("bias", nn.initializers.zeros, (self.width,)).astype(dtype)

        def activate(values: Array) -> Array:
            return nn.relu(values.astype(dtype) + bias)

        if chunks.on_cpu():
            return _convolve_tiles(cells, kernel, activate, length, self.margin)
        # Accelerators have their own kernels, and multiply too coarsely for Winograd's.
        image, layouts = zero_padding(cells.dense(), length)[None], ("NHWC", "HWIO", "NHWC")
        [out] = jax.lax.conv_general_dilated(image, kernel, (1, 1), "SAME", None, None, layouts)
        return Cells(activate(out))


def _convolve_tiles(
    cells: Cells,
    kernel: Float[Array, "3 3 channels width"],
    activate: Callable[[Array], Array],
    length: Int[Array, ""],
    margin: int,
) -> Cells:
    """Winograd's F(4 x 4, 3 x 3) (Lavin and Gray 2016): 36 products for 16 cells, not 144."""
    assert cells.places is not None
    (time, durations), (channels, width) = cells.places.shape, kernel.shape[2:]
    corners = np.mgrid[:time:_TILE, :durations:_TILE].reshape(2, -1)
    corners = corners[:, corners.sum(axis=0) < time + margin]

    def tiles(corners: np.ndarray, side: int) -> tuple[np.ndarray, ...]:
        return tuple(np.indices((side, side)).reshape(2, -1, 1) + corners[:, None])

    real = jnp.where(jnp.arange(time)[:, None] < length, cells.places, _NOWHERE)
    bordered = jnp.pad(real, (1, _TILE), constant_values=_NOWHERE)

    of_patch, of_kernel, to_tile = _winograd_matrices()
    kernels = (of_kernel @ kernel.reshape(9, -1)).reshape(-1, channels, width)
    places = np.full((time + _TILE, durations + _TILE), _NOWHERE)
    blocks: list[Array] = []
    halved = 1 < corners.shape[1] <= _MOST_TILES_TO_HALVE
    for some in np.array_split(corners, 2 if halved else 1, axis=1):
        patches = Cells(cells.values, bordered[tiles(some, _TILE + 2)]).dense().astype(jnp.float32)
        patches = product(of_patch, patches.reshape(len(patches), -1)).reshape(patches.shape)
        values = product(to_tile, (patches @ kernels).reshape(len(patches), -1)).reshape(-1, width)
        rows = sum(map(len, blocks)) + np.arange(len(values))
        places[tiles(some, _TILE)] = rows.reshape(_TILE**2, -1)
        blocks.append(activate(values))
    return Cells(jnp.concatenate(blocks), jnp.asarray(places[:time, :durations]))


def _winograd_matrices() -> list[Array]:
    """Toom-Cook at 0, infinity and four points that keep float32's rounding error lowest."""
    points = np.array([0, 0.625, -0.625, 1.5, -1.5])

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    along_an_axis = np.linalg.inv(evaluation(_TILE + 2)).T, evaluation(3), evaluation(_TILE).T
    return [jnp.asarray(np.kron(matrix, matrix), jnp.float32) for matrix in along_an_axis]
