"""The boundary-matching layer, factorised.

BMN samples each cell's surroundings into bins and then maps (bins x channels) to a width. Both
steps are linear, and a duration's sampling weights w do not depend on where the cell starts, so

    out[d, t] = sum over bins n and offsets k of  w[d, n, k] * (x[t + k] @ kernel[n])

is a correlation along time. A Fourier transform turns it into one small product a frequency, and
the (channels x bins x map) tensor is never built. The transforms are real matrix products, which
every device runs well and which need no gradient of their own.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from sstap_jax.geometry import last_snippets
from sstap_jax.models.bands import Band, Banded
from sstap_jax.models.temporal import zero_padding

_SAMPLES_A_BIN = 3
_CONTEXT = 0.5  # how far beyond each end a cell is sampled, as a share of its length

# A transform's rounding error spreads over the whole window, so it never runs in low precision.
_transform = functools.partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


class _Constants(NamedTuple):
    """Real and imaginary parts alternate along each axis whose name starts with 2."""

    forward: Float[np.ndarray, "2frequencies time"]
    inverse: Float[np.ndarray, "time 2frequencies"]
    taps: list[Float[np.ndarray, "frequencies 2durations 2bins"]]
    edges: list[Float[np.ndarray, "near_edge durations bins"]]


def boundary_matching(
    features: Float[Array, "time channels"],
    kernel: Float[Array, "channels bins width"],
    length: Int[Array, ""],
    bands: tuple[Band, ...],
) -> Banded:
    """BMN's sampling and its 3-D convolution, without the bias. Invalid cells are zero."""
    channels, bins, width = kernel.shape
    constants = _constants(len(features), bins, bands)
    spectrum = _transform(constants.forward, zero_padding(features, length))
    projected = (spectrum @ kernel.reshape(channels, -1)).reshape(-1, 2 * bins, width)
    first_snippet = projected[0, bins:]

    outputs = []
    for band, taps, edge in zip(bands, constants.taps, constants.edges, strict=True):
        sampled = _transform(taps, projected).reshape(len(spectrum), -1)
        cells = _transform(constants.inverse[: band.time], sampled).reshape(band.time, -1, width)
        correction = (edge.reshape(-1, bins) @ first_snippet).reshape(len(edge), -1, width)
        cells += jnp.pad(correction, ((0, band.time - len(edge)), (0, 0), (0, 0)))
        valid = last_snippets(band.stop, band.time)[band.first :].T < length
        outputs.append(jnp.where(valid[..., None], cells, 0))
    return outputs


@functools.lru_cache(maxsize=8)
def _constants(time: int, bins: int, bands: tuple[Band, ...]) -> _Constants:
    # Long enough that samples beyond either end wrap into zeros; odd, so there is no Nyquist term.
    period = (time + int(np.ceil(_CONTEXT * bands[-1].stop))) | 1
    frequencies = 2 * np.pi * np.arange(period // 2 + 1) / period
    angles = np.outer(frequencies, np.arange(time))
    forward = np.stack([np.cos(angles), -np.sin(angles)], axis=1).reshape(-1, time)
    inverse = forward.T * 2 / period
    inverse[:, 0] /= 2
    # The mean has no imaginary part. Its row carries the first snippet through the projection.
    forward[1, 0] = 1
    return _Constants(
        forward.astype(np.float32),
        inverse.astype(np.float32),
        [_tap_spectra(band, bins, period) for band in bands],
        [_edge_weights(band, bins) for band in bands],
    )


def _sample_positions(
    band: Band, bins: int, starts: int
) -> Float[np.ndarray, "starts durations bins samples"]:
    """In the reference code's order of operations: rounding decides which side of -1 one is on."""
    start = np.arange(starts)[:, None, None]
    duration = np.arange(band.first, band.stop)[:, None]
    low = start - (duration + 1) * _CONTEXT
    high = start + duration + (duration + 1) * _CONTEXT
    count = bins * _SAMPLES_A_BIN
    positions = low + (high - low) / (count - 1) * np.arange(count)
    return positions.reshape(starts, -1, bins, _SAMPLES_A_BIN)


def _tap_spectra(
    band: Band, bins: int, period: int
) -> Float[np.ndarray, "frequencies 2durations 2bins"]:
    """The transform of each bin's interpolation weights, as a real matrix a frequency."""
    offsets = _sample_positions(band, bins, starts=1)[0]
    below = np.floor(offsets).astype(int)
    duration, bin_index, _ = np.indices(offsets.shape)
    weights = np.zeros((period, len(offsets), bins))
    for tap in (below, below + 1):
        np.add.at(weights, (tap % period, duration, bin_index), 1 - abs(offsets - tap))
    spectra = np.fft.rfft(weights / _SAMPLES_A_BIN, axis=0).conj()
    real, imaginary = spectra.real, spectra.imag
    return np.block([[real, -imaginary], [imaginary, real]]).astype(np.float32)


def _edge_weights(band: Band, bins: int) -> Float[np.ndarray, "near_edge durations bins"]:
    """What the first snippet gets beyond plain interpolation.

    The reference code gives it the whole weight of a sample in (-1, 0). Published weights were
    trained that way.
    """
    positions = _sample_positions(band, bins, min(band.time, int(_CONTEXT * band.stop) + 1))
    missing = np.where((positions > -1) & (positions < 0), -positions, 0)
    return missing.mean(axis=-1).astype(np.float32)
