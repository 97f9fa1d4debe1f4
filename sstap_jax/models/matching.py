"""BMN's boundary-matching layer and G-TAD's SGAlign, factorised.

Both sample each cell's surroundings into bins and then map (bins x channels) to a width. The two
steps are linear, and a duration's sampling weights w do not depend on where the cell starts, so

    out[d, t] = sum over bins n and offsets k of  w[d, n, k] * (x[t + k] @ kernel[n])

is a correlation along time. A Fourier transform turns it into one small product a frequency, and
the (channels x bins x map) tensor is never built. The transforms are real matrix products, which
every device runs well and which need no gradient of their own. Two symmetries each halve one:

- A cell's bins mirror each other about its centre. Measured from there, their transforms are
  conjugate in pairs, so real weights on sums of mirrored bins do the work of complex ones.
- Two cells that mirror each other about the window's centre share their sums of cosines and of
  sines. One adds them and the other subtracts.

The rules at a window's edges add a multiple of its first or last snippet.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from sstap_jax.geometry import last_snippets
from sstap_jax.models.cells import Cells
from sstap_jax.models.matching_constants import Plan, plan_matching
from sstap_jax.models.product import product, products
from sstap_jax.models.sampling import Sampler
from sstap_jax.models.temporal import zero_padding


class Source(NamedTuple):
    """A sequence, how it is sampled, and the map from its bins to the output."""

    features: Float[Array, "time channels"]
    sampler: Sampler
    kernel: Float[Array, "channels bins width"]


def match(
    sources: Sequence[Source],
    length: Int[Array, ""],
    durations: int,
    layer: Callable[[Array], Array] = lambda cells: cells,
) -> Cells:
    """The sum over `sources` of their sampled and projected bins, zero in invalid cells.

    `layer` is applied to each cell, a block at a time, while the block is in the cache.
    """
    time, width = len(sources[0].features), sources[0].kernel.shape[-1]
    plan = plan_matching(tuple(source.sampler for source in sources), time, durations)
    real, imaginary, first, last = (
        jnp.concatenate(parts, axis=-2)
        for parts in zip(*(_project(source, length, plan) for source in sources), strict=True)
    )
    taps = [jnp.asarray(band.taps.astype(real.dtype)) for band in plan.bands]
    real_parts, imaginary_parts = products(taps, real), products(taps, imaginary)
    blocks = []
    for band, real_part, imaginary_part in zip(
        plan.bands, real_parts, imaginary_parts, strict=True
    ):
        even = _transform(band.cosines, real_part.reshape(len(real), -1)).reshape(-1, width)
        odd = _transform(band.sines, imaginary_part.reshape(len(real), -1)).reshape(-1, width)
        for cells, side in zip((even + odd, even - odd), band.sides, strict=True):
            if len(side.first):
                after = len(cells) - side.untouched - len(side.first)
                cells += jnp.pad(_transform(side.first, first), ((side.untouched, after), (0, 0)))
            if plan.last is not None:
                distances = (length - 1 - side.starts).clip(0, len(plan.last) - 1)
                cells += _transform(jnp.asarray(plan.last)[distances, side.durations], last)
            blocks.append(layer(cells))
    values = jnp.concatenate([*blocks, layer(jnp.zeros((1, width), real.dtype))])
    valid = length > last_snippets(durations, time).T
    return Cells(values, jnp.where(valid, plan.places, len(values) - 1))


def _project(source: Source, length: Int[Array, ""], plan: Plan) -> list[Array]:
    """What the taps weigh for the real and the imaginary part, and the first and last snippet."""
    features = zero_padding(source.features, length)
    spectrum = _transform(plan.analysis, features)
    rows = jnp.concatenate([spectrum, features[:1], features[jnp.maximum(length - 1, 0)][None]])
    kernel = source.kernel.astype(rows.dtype)
    projected = product(rows, kernel.reshape(len(kernel), -1)).reshape(-1, *kernel.shape[1:])
    plus, minus, first, last = jnp.split(projected, np.cumsum([len(spectrum) // 2] * 2 + [1]))
    return [plus + minus[:, ::-1], minus - plus[:, ::-1], first[0], last[0]]


def _transform(matrix: Array | np.ndarray, values: Array) -> Array:
    # Its rounding error spreads over the whole window, so it keeps all the precision of its type.
    return product(jnp.asarray(matrix.astype(values.dtype)), values, "highest")
