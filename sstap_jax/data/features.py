"""Checks features in one pass of bounded memory."""

import collections
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from sstap_jax.errors import InputError

_BLOCK_VALUES = 1 << 20
_MOST_SNIPPETS = 5_000_000  # 46 hours at 30 rows a second
_MOST_CHANNELS = 16_384


class Summary(NamedTuple):
    """What one pass over a recording's features finds."""

    snippets: int
    mean: Float[np.ndarray, " channels"]
    variance: Float[np.ndarray, " channels"]
    checksum: int


def summarise(features: Float[np.ndarray, "snippets channels"], name: object) -> Summary:
    """Refuses features of another shape, or with a value that is not finite in float32."""
    check_shape(features.shape, name)
    origin = _float32(features[0]).astype(np.float64)  # sums around it lose no digits to the mean
    total, squares, checksum = np.zeros_like(origin), np.zeros_like(origin), 0
    for rows in row_blocks(features.shape):
        first, block = rows.start, _float32(features[rows])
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


def check_shape(shape: tuple[int, ...], name: object) -> None:
    if len(shape) != 2 or not all(shape):
        raise InputError(f"{name} has the shape {shape}; it must be (time, channels).")
    if shape[1] > _MOST_CHANNELS:
        raise InputError(
            f"{name} has {shape[1]:,} channels; the limit is {_MOST_CHANNELS:,}. If it is "
            "channels x time, transpose it. If not, pool its channels."
        )
    if shape[0] > _MOST_SNIPPETS:
        raise InputError(
            f"{name} has {shape[0]:,} rows; the limit is {_MOST_SNIPPETS:,}. Average neighbouring "
            "rows, or cut the recording into parts."
        )


def check_widths(summaries: Mapping[Any, Summary]) -> None:
    """Refuses files of different widths. The keys name them."""
    shapes = {name: (one.snippets, len(one.mean)) for name, one in summaries.items()}
    lengths = {length for length, _ in shapes.values()}
    [(usual, count)] = collections.Counter(width for _, width in shapes.values()).most_common(1)
    for name, shape in shapes.items():
        if shape[1] != usual and len(lengths) == 1 and count <= len(shapes) / 2:
            raise InputError(
                f"{name} has {shape[1]} columns and another file {usual}, but all have {shape[0]} "
                "rows. If they are channels x time, transpose them. If not, use one extractor."
            )
        check_width(shape, usual, name, "the other files")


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


def row_blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    rows = max(_BLOCK_VALUES // shape[1], 1)
    return (slice(first, min(first + rows, shape[0])) for first in range(0, shape[0], rows))


def _float32(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, np.float32)
