"""Cuts a very long recording into overlapping pieces, so that its whole map is never in memory."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sstap_jax.data.videos import Framing, Video
from sstap_jax.segments import Predictions

_MOST_CELLS = 1 << 20
_FEWEST_MARGINS = 16  # in a piece, so that little is computed twice


class Piece(NamedTuple):
    """`video` begins at `origin`, and owns what starts from `first` to `stop`. In seconds."""

    video: Video
    origin: float = 0.0
    first: float = -math.inf
    stop: float = math.inf


def cut(video: Video, framing: Framing) -> list[Piece]:
    # Beyond a margin, neither a window nor a rival in Soft-NMS reaches a piece's own segments.
    margin = framing.window + 2 * framing.max_duration
    size = max(_MOST_CELLS // framing.max_duration, _FEWEST_MARGINS * margin)
    if framing.snippets_per_step is None or framing.steps(video) <= size + margin:
        return [Piece(video)]
    # Whole strides, so that a piece's windows are those that the whole recording would have.
    margin, size = (framing.stride * math.ceil(steps / framing.stride) for steps in (margin, size))
    features, step_seconds, pieces = video.features(), framing.step_seconds(video), []
    for first in range(
        0, min(framing.steps(video), math.ceil(video.duration / step_seconds)), size
    ):
        low, high = (
            round(step * framing.snippets_per_step)
            for step in (max(first - margin, 0), first + size + margin)
        )
        rows, origin = features[low:high], low * video.snippet_seconds
        part = dataclasses.replace(
            video, source=rows, snippets=len(rows), duration=video.duration - origin
        )
        pieces.append(Piece(part, origin, first * step_seconds, (first + size) * step_seconds))
    return pieces


def join(pieces: Sequence[Piece], found: Sequence[Predictions], duration: float) -> Predictions:
    """The pieces' own segments in the recording's time, best first."""
    if len(pieces) == 1:
        return found[0]
    parts = []
    for piece, (segments, scores, _) in zip(pieces, found, strict=True):
        moved = (segments + piece.origin).round(9).clip(0, duration)
        own = (moved[:, 0] >= piece.first) & (moved[:, 0] < piece.stop)
        parts.append((moved[own], scores[own]))
    joined = Predictions(*map(np.concatenate, zip(*parts, strict=True)))
    return joined.select(np.argsort(-joined.scores, kind="stable"))
