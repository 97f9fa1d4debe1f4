"""Opens feature files, and checks them in one pass of bounded memory."""

import collections
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from sstap_jax.errors import InputError
from sstap_jax.files import load_array

_BLOCK_VALUES = 1 << 20


class Summary(NamedTuple):
    """What one pass over a recording's features finds."""

    snippets: int
    mean: Float[np.ndarray, " channels"]
    variance: Float[np.ndarray, " channels"]
    checksum: int


def summarise(features: Float[np.ndarray, "snippets channels"], name: object) -> Summary:
    """Refuses features of another shape, or with a value that is not finite in float32."""
    if features.ndim != 2 or not features.size:
        raise InputError(f"{name} has the shape {features.shape}; it must be (time, channels).")
    origin = features[0].astype(np.float64)  # sums around it lose no digits to a large mean
    total, squares, checksum = np.zeros_like(origin), np.zeros_like(origin), 0
    for first, block in _blocks(features):
        if not (finite := np.isfinite(block)).all():
            row, channel = np.argwhere(~finite)[0]
            raise InputError(
                f"{name} has {features[first + row, channel]} in row {first + row}, channel "
                f"{channel}. Features must be finite: fill in or drop such values."
            )
        checksum = zlib.crc32(block.data, checksum)
        centred = block - origin
        total += centred.sum(axis=0)
        squares += np.einsum("tc,tc->c", centred, centred)
    shift = total / len(features)
    return Summary(len(features), origin + shift, squares / len(features) - shift**2, checksum)


def summarise_files(paths: dict[str, Path]) -> dict[str, Summary]:
    """As `summarise`, and refuses files of different widths."""
    summaries = {name: summarise(load_array(path), path) for name, path in paths.items()}
    widths = collections.Counter(len(summary.mean) for summary in summaries.values())
    usual = widths.most_common(1)[0][0]
    for name, summary in summaries.items():
        check_width((summary.snippets, len(summary.mean)), usual, paths[name], "the other files")
    return summaries


def check_width(shape: tuple[int, ...], channels: int, name: object, others: str) -> None:
    if shape[1] != channels:
        remedy = "It seems to be channels x time: transpose it." if shape[0] == channels else ""
        raise InputError(
            f"{name} has {shape[1]} channels, but {others} have {channels}. "
            + (remedy or "All features must come from one extractor.")
        )


def standardisation(
    summaries: Iterable[Summary],
) -> tuple[Float[np.ndarray, " channels"], Float[np.ndarray, " channels"]]:
    """Each channel's mean and deviation over all snippets. A constant channel gets deviation 1."""
    counts, means, variances, _ = map(np.array, zip(*summaries, strict=True))
    mean = np.average(means, axis=0, weights=counts)
    deviation = np.sqrt(np.average(variances.clip(0) + (means - mean) ** 2, axis=0, weights=counts))
    varies = deviation > np.finfo(np.float32).eps * abs(mean)
    return mean.astype(np.float32), np.where(varies, deviation, 1).astype(np.float32)


def _blocks(features: np.ndarray) -> Iterator[tuple[int, Float[np.ndarray, "rows channels"]]]:
    rows = max(_BLOCK_VALUES // features.shape[1], 1)
    for first in range(0, len(features), rows):
        with np.errstate(over="ignore"):
            block = np.ascontiguousarray(features[first : first + rows], np.float32)
        yield first, block
