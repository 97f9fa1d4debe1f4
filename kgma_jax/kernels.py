"""Grassmann kernels, eq. (5) to (7). With principal angles t_1 <= t_2 <= ... between subspaces:

projection: sum_i cos^2 t_i        canonical: cos t_1        combined: their sum
"""

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kgma_jax.arrays import float_dtype, matmul, pad_rows
from kgma_jax.devices import on_each_device, replicate, split_rows
from kgma_jax.points import Points

KERNELS = ("combined", "projection", "canonical")
MAX_RANK = 16  # The canonical kernel compiles to rank^3 operations.

# The lower triangle of a small symmetric matrix, each entry an array over pairs of subspaces.
_Triangle = list[list[Array]]


@functools.partial(jax.jit, static_argnames="kernel")
def grassmann_kernel(
    left: Float[Array, "n rank dim"], right: Float[Array, "m other_rank dim"], kernel: str
) -> Float[Array, "n m"]:
    """One of `KERNELS` between all pairs, at once. `kernel_matrix` does it in bounded memory.

    The cosines are the singular values of X Y'. The canonical kernel has no useful gradient, and
    is not positive semi-definite.
    """
    if kernel not in KERNELS:
        raise ValueError(f"kernel is {kernel!r}; choose one of {', '.join(KERNELS)}.")
    (n, rank, dim), (m, other_rank, _) = left.shape, right.shape
    if rank > MAX_RANK:
        raise ValueError(f"The rank is {rank}; the kernels take at most {MAX_RANK}.")
    # Pairs lie along the last axes, so that each step below is one vectorised pass over them.
    overlaps = matmul(
        left.swapaxes(0, 1).reshape(-1, dim), right.swapaxes(0, 1).reshape(-1, dim).T
    ).reshape(rank, n, other_rank, m)

    def product(i: int, j: int) -> Array:
        return _total([overlaps[i, :, k] * overlaps[j, :, k] for k in range(other_rank)])

    gram = [[product(i, j) for j in range(i + 1)] for i in range(rank)]
    projection = _total([row[-1] for row in gram])
    if kernel == "projection":
        return projection
    canonical = jnp.sqrt(_largest_eigenvalue(gram, trace=projection))
    return canonical if kernel == "canonical" else projection + canonical


def kernel_matrix(
    left: Points, right: Points | None = None, kernel: str = "combined"
) -> Float[np.ndarray, "n m"]:
    """`grassmann_kernel` in fixed tiles: little memory beyond the result, and one compilation.

    Each device takes one tile of a band of rows. Without `right`, `left` is compared with itself
    in half the time.
    """
    symmetric = right is None
    right = left if right is None else right
    size = 512 if left.shape[1] == 1 else 128
    # Shapes are kept few, since each is compiled.
    height, width = (size if len(points) > 64 else 64 for points in (left, right))
    height *= jax.local_device_count()

    def tile(points: Points, start: int, rows: int) -> Points:
        return pad_rows(np.asarray(points[start : start + rows], float_dtype()), rows)

    columns = {start: replicate(tile(right, start, width)) for start in range(0, len(right), width)}
    matrix = np.empty((len(left), len(right)), float_dtype())
    for top in range(0, len(left), height):
        band = split_rows(tile(left, top, height))
        # A whole band is queued before its first tile is read, to keep the devices busy.
        pending = {
            start: on_each_device(grassmann_kernel, band, column, kernel)
            for start, column in columns.items()
            if start >= top or not symmetric
        }
        for start, values in pending.items():
            block = matrix[top : top + height, start : start + width]
            block[:] = np.asarray(values)[: block.shape[0], : block.shape[1]]
            if symmetric:
                matrix[start : start + width, top : top + height] = block.T
    return matrix


class StreamKernel(NamedTuple):
    """sum_s w_s k(X_s, Y_s) over a clip's feature types, such as RGB and flow."""

    name: str = "combined"
    weights: tuple[float, ...] = (1.0,)

    def __call__(
        self, left: Sequence[Points], right: Sequence[Points] | None = None
    ) -> Float[np.ndarray, "n m"]:
        def term(stream: int) -> np.ndarray:
            other = None if right is None else right[stream]
            values = kernel_matrix(left[stream], other, self.name)
            return np.multiply(values, self.weights[stream], out=values)

        return functools.reduce(operator.iadd, map(term, range(len(self.weights))))


def _total(terms: list[Array]) -> Array:
    return functools.reduce(jnp.add, terms)


def _largest_eigenvalue(gram: _Triangle, trace: Float[Array, "n m"]) -> Float[Array, "n m"]:
    """Bisects between trace / rank and trace, down to the last bit.

    Unlike a batched SVD this vectorises across pairs, and unlike power iteration it is as
    accurate when the two smallest angles are nearly equal.
    """
    if len(gram) == 1:
        return trace

    def halve(_: int, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        low, share = bracket
        middle = low + share * trace
        return jnp.where(_exceeds_spectrum(middle, gram), low, middle), share / 2

    bracket = trace / len(gram), jnp.asarray(0.5, trace.dtype)
    return jax.lax.fori_loop(0, jnp.finfo(trace.dtype).nmant + 1, halve, bracket)[0]


def _exceeds_spectrum(value: Float[Array, "n m"], gram: _Triangle) -> Bool[Array, "n m"]:
    """Whether value I - gram is positive definite: all its pivots of elimination are positive."""
    rest = [[-entry for entry in row[:-1]] + [value - row[-1]] for row in gram]
    positive = jnp.asarray(True)
    while rest:
        (pivot,), *rest = rest
        positive &= pivot > 0
        ratios = [row[0] / pivot for row in rest]
        rest = [[entry - row[0] * ratios[j] for j, entry in enumerate(row[1:])] for row in rest]
    return positive
