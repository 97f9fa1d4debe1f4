"""BMN's boundary-matching layer and G-TAD's SGAlign, factorised.

Both sample each cell's surroundings into bins and then map (bins x channels) to a width. The two
steps are linear, and a duration's sampling weights w do not depend on where the cell starts, so

    out[d, t] = sum over bins n and offsets k of  w[d, n, k] * (x[t + k] @ kernel[n])

is a correlation along time. A Fourier transform turns it into one small product a frequency, and
the (channels x bins x map) tensor is never built. The transforms are real matrix products, which
every device runs well and which need no gradient of their own. The rules at a window's edges add a
multiple of its first or last snippet.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from sstap_jax.geometry import last_snippets
from sstap_jax.models.bands import Band, Banded
from sstap_jax.models.sampling import CONTEXT, Sampler
from sstap_jax.models.temporal import zero_padding

# A transform's rounding error spreads over the whole window, so it never runs in low precision.
_transform = functools.partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


class Source(NamedTuple):
    """A sequence, how it is sampled, and the map from its bins to the output."""

    features: Float[Array, "time channels"]
    sampler: Sampler
    kernel: Float[Array, "channels bins width"]


class _BandConstants(NamedTuple):
    """Along an axis whose name starts with 2 lie real and then imaginary parts."""

    taps: Float[np.ndarray, "frequencies 2durations 2bins"]
    first: Float[np.ndarray, "steps_from_first durations bins"]
    last: Float[np.ndarray, "steps_to_last durations bins"]


def match(sources: Sequence[Source], length: Int[Array, ""], bands: tuple[Band, ...]) -> Banded:
    """The sum over `sources` of their sampled and projected bins. Invalid cells are zero."""
    time, width = len(sources[0].features), sources[0].kernel.shape[-1]
    samplers = tuple(source.sampler for source in sources)
    clamps = any(sampler.clamps for sampler in samplers)
    # Long enough that samples beyond either end wrap into zeros; odd, so there is no Nyquist term.
    period = (time + int(np.ceil(CONTEXT * bands[-1].stop))) | 1
    forward, inverse = _fourier_matrices(time, period, spare=clamps)
    analysis = jnp.asarray(forward)
    if clamps:
        analysis = analysis.at[-1].set(jnp.arange(time) == length - 1)

    def project(source: Source) -> Float[Array, "frequencies 2 bins width"]:
        spectrum = _transform(analysis, zero_padding(source.features, length))
        projected = spectrum @ source.kernel.reshape(len(source.kernel), -1)
        return projected.reshape(-1, 2, source.sampler.bins, width)

    projected = jnp.concatenate([project(source) for source in sources], axis=2)
    first_snippet, last_snippet = projected[0, 1], projected[-1, 1]
    projected = projected.reshape(len(projected), -1, width)

    def weigh(weights: Array | np.ndarray, snippet: Array) -> Float[Array, "steps durations width"]:
        return (weights.reshape(-1, len(snippet)) @ snippet).reshape(len(weights), -1, width)

    outputs = []
    for band in bands:
        taps, first, last = _band_constants(samplers, band, period, spare=clamps)
        sampled = _transform(taps, projected).reshape(len(forward), -1)
        cells = _transform(inverse[: band.time], sampled).reshape(band.time, -1, width)
        cells += jnp.pad(weigh(first, first_snippet), ((0, band.time - len(first)), (0, 0), (0, 0)))
        if clamps:
            distances = (length - 1 - jnp.arange(band.time)).clip(0, len(last) - 1)
            cells += weigh(jnp.asarray(last)[distances], last_snippet)
        valid = last_snippets(band.stop, band.time)[band.first :].T < length
        outputs.append(jnp.where(valid[..., None], cells, 0))
    return outputs


@functools.lru_cache(maxsize=8)
def _fourier_matrices(
    time: int, period: int, spare: bool
) -> tuple[Float[np.ndarray, "2frequencies time"], Float[np.ndarray, "time 2frequencies"]]:
    """Rows that the inverse ignores carry the edge snippets through the projection.

    The mean's imaginary part carries the first. A `spare` frequency makes room for the last.
    """
    angles = np.outer(2 * np.pi * np.arange(period // 2 + 1) / period, np.arange(time))
    forward = np.stack([np.cos(angles), -np.sin(angles)], axis=1).reshape(-1, time)
    forward = np.pad(forward, ((0, 2 * spare), (0, 0)))
    inverse = forward.T * 2 / period
    inverse[:, 0] /= 2
    forward[1, 0] = 1
    return forward.astype(np.float32), inverse.astype(np.float32)


@functools.lru_cache(maxsize=32)
def _band_constants(
    samplers: tuple[Sampler, ...], band: Band, period: int, spare: bool
) -> _BandConstants:
    durations = np.arange(band.first, band.stop)
    spectra = np.concatenate([_spectra(one, durations, period) for one in samplers], axis=2)
    spectra = np.pad(spectra, ((0, int(spare)), (0, 0), (0, 0)))
    taps = np.block([[spectra.real, -spectra.imag], [spectra.imag, spectra.real]])
    near_first = np.arange(min(band.time, int(CONTEXT * band.stop) + 1))
    # The last row is zero, and stands for every greater distance.
    near_last = np.arange(int((1 + CONTEXT) * band.stop) + 2 if spare else 0)
    first = np.concatenate([_first_weights(one, near_first, durations) for one in samplers], axis=2)
    last = np.concatenate([_last_weights(one, near_last, durations) for one in samplers], axis=2)
    return _BandConstants(*(array.astype(np.float32) for array in (taps, first, last)))


def _spectra(sampler: Sampler, durations: np.ndarray, period: int) -> np.ndarray:
    """The transform of each bin's interpolation weights: (frequencies, durations, bins)."""
    [offsets], shares = sampler.samples(np.zeros(1, int), durations)
    below = np.floor(offsets).astype(int)
    duration, bin_index, _ = np.indices(offsets.shape)
    weights = np.zeros((period, len(durations), sampler.bins))
    for tap in (below, below + 1):
        np.add.at(weights, (tap % period, duration, bin_index), shares * (1 - abs(offsets - tap)))
    return np.fft.rfft(weights, axis=0).conj()


def _first_weights(sampler: Sampler, starts: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """What the first snippet gets beyond plain interpolation."""
    positions, shares = sampler.samples(starts, durations)
    reached = positions >= -1 if sampler.clamps else positions > -1
    return (shares * np.where(reached & (positions < 0), -positions, 0)).sum(axis=-1)


def _last_weights(sampler: Sampler, distances: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """Likewise the last, for cells that start so many steps before it."""
    [offsets], shares = sampler.samples(np.zeros(1, int), durations)
    past = offsets - distances[:, None, None, None]
    return (shares * np.where((past > 0) & (past <= 1), past, 0)).sum(axis=-1) * sampler.clamps
