"""The constant matrices of `sstap_jax.models.matching`, made in float64 once for each shape."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from sstap_jax.models.sampling import CONTEXT, Sampler

_BANDS_OF_A_TRIANGLE = 4
_THINNEST_BAND = 16  # thinner ones cost more in small products than they save in skipped cells


class Side(NamedTuple):
    """A band's cells in one half of the window.

    Attributes:
        first: What the first snippet gets beyond plain interpolation, in the cells that follow
            the `untouched` ones.
    """

    starts: Int[np.ndarray, " cells"]
    durations: Int[np.ndarray, " cells"]
    untouched: int
    first: Float[np.ndarray, "touched bins"]


class Band(NamedTuple):
    """Every other duration of a range, whose cells therefore have their centres on one grid.

    Attributes:
        taps: The transform of each bin's weights.
    """

    taps: Float[np.ndarray, "frequencies bins durations"]
    cosines: Float[np.ndarray, "centres frequencies"]
    sines: Float[np.ndarray, "centres frequencies"]
    sides: tuple[Side, Side]


class Plan(NamedTuple):
    """All constants of one layer.

    Attributes:
        analysis: The Hartley transform about the window's centre: cos + sin, then cos - sin.
        last: What the last snippet gets beyond plain interpolation, by how far before it a cell
            starts. The last row is zero. None if no sampler clamps.
        places: Where each valid cell stands among those of all sides of all bands.
    """

    analysis: Float[np.ndarray, "2frequencies time"]
    bands: list[Band]
    last: Float[np.ndarray, "distances durations bins"] | None
    places: Int[np.ndarray, "time durations"]


@functools.lru_cache(maxsize=8)
def plan_matching(samplers: tuple[Sampler, ...], time: int, durations: int) -> Plan:
    longest = min(durations, time)
    # Samples beyond either end must wrap into zeros. A long cell's outermost ones are beyond the
    # window wherever it starts, so they are left out. An odd period has no Nyquist term.
    lengths = np.arange(1, longest + 1)
    period = (time + int(np.minimum(np.ceil(CONTEXT * lengths), time - lengths).max())) | 1
    angles = np.outer(_frequencies(period), np.arange(time) - (time - 1) / 2)
    analysis = np.vstack([np.cos(angles) + np.sin(angles), np.cos(angles) - np.sin(angles)])

    # A band is a rectangle as long as its shortest duration's row. Several follow a triangle.
    count = round(_BANDS_OF_A_TRIANGLE * (longest / time) ** 2)
    count = max(1, min(count, longest // _THINNEST_BAND))
    edges = [longest * index // count for index in range(count + 1)]
    groups = [
        np.arange(first, stop, 2)
        for low, stop in itertools.pairwise(edges)
        for first in range(low, min(low + 2, stop))
    ]
    bands = [_band(samplers, group, time, period) for group in groups]

    starts, rows = np.hstack([side[:2] for band in bands for side in band.sides])
    [valid] = np.nonzero((starts >= 0) & (starts + rows < time))
    places = np.zeros((time, durations), int)
    places[starts[valid], rows[valid]] = valid

    last = None
    if any(sampler.clamps for sampler in samplers):
        last = np.concatenate([_last_weights(one, longest) for one in samplers], axis=-1)
    return Plan(analysis, bands, last, places)


def _frequencies(period: int) -> Float[np.ndarray, " frequencies"]:
    return 2 * np.pi * np.arange(period // 2 + 1) / period


def _band(samplers: tuple[Sampler, ...], durations: np.ndarray, time: int, period: int) -> Band:
    steps = np.arange((time - durations[0] + 1) // 2)
    angles = np.outer((time - 1 - durations[0]) / 2 - steps, _frequencies(period))
    # The mean stands for itself, and each other frequency for its negative too.
    scale = np.where(_frequencies(period) > 0, 1, 0.5) / period

    def side(starts: Int[np.ndarray, "centres durations"]) -> Side:
        first = np.concatenate([_first_weights(one, starts, durations) for one in samplers], axis=2)
        first[(starts < 0) | (starts + durations >= time)] = 0
        first = first.reshape(starts.size, -1)
        [touched] = np.nonzero(first.any(axis=1))
        low, high = (touched[0], touched[-1] + 1) if len(touched) else (0, 0)
        return Side(starts.ravel(), np.tile(durations, len(starts)), int(low), first[low:high])

    early = steps[:, None] - (durations - durations[0]) // 2
    sides = side(early), side(time - 1 - durations - early)
    taps = np.concatenate([_taps(one, durations, time, period) for one in samplers], axis=1)
    return Band(taps, scale * np.cos(angles), scale * np.sin(angles), sides)


def _taps(sampler: Sampler, durations: np.ndarray, time: int, period: int) -> np.ndarray:
    """The Hartley transform of each bin's interpolation weights, about its cell's centre."""
    [offsets], shares = sampler.samples(np.zeros((1, 1), int), durations)
    below = np.floor(offsets).astype(int)
    duration, bin_index, _ = np.indices(offsets.shape)
    weights = np.zeros((period, len(durations), sampler.bins))
    for tap in (below, below + 1):
        can_reach = (tap > durations[duration] - time) & (tap < time)
        weight = can_reach * shares * (1 - abs(offsets - tap))
        np.add.at(weights, (tap % period, duration, bin_index), weight)
    centring = np.exp(1j * np.outer(_frequencies(period), durations / 2))
    spectra = np.fft.rfft(weights, axis=0) * centring[..., None]
    return (spectra.real - spectra.imag).mT


def _first_weights(sampler: Sampler, starts: np.ndarray, durations: np.ndarray) -> np.ndarray:
    positions, shares = sampler.samples(starts, durations)
    reached = positions >= -1 if sampler.clamps else positions > -1
    return (shares * np.where(reached & (positions < 0), -positions, 0)).sum(axis=-1)


def _last_weights(sampler: Sampler, durations: int) -> np.ndarray:
    [offsets], shares = sampler.samples(np.zeros((1, 1), int), np.arange(durations))
    past = offsets - np.arange(int((1 + CONTEXT) * durations) + 2)[:, None, None, None]
    weights = (shares * np.where((past > 0) & (past <= 1), past, 0)).sum(axis=-1)
    return (weights * sampler.clamps).astype(np.float32)
