"""Runs a network over whole recordings."""

import functools
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Array, PyTree

from sstap_jax.chunks import stream
from sstap_jax.data.videos import Framing, Video
from sstap_jax.geometry import last_snippets
from sstap_jax.models.backbone import Backbone, Scores


def score_videos(
    model: Backbone, params: PyTree, framing: Framing, videos: Sequence[Video]
) -> Iterator[Scores]:
    """Each video's probabilities, in NumPy, on all its steps. Invalid cells are 0.

    Overlapping windows are averaged. An output counts more the further it is from its window's
    edge, beyond which the network saw nothing.
    """
    windows = (
        framing.read_window(video, start)
        for video in videos
        for start in framing.window_starts(video)
    )
    outputs = stream(functools.partial(_probabilities, model), windows, params)
    for video in videos:
        steps = framing.steps(video)
        length = min(steps, framing.window)
        weights = _window_weights(framing.max_duration, length)
        sums, totals = (
            [np.zeros((*weight.shape[:-1], steps), np.float32) for weight in weights]
            for _ in range(2)
        )
        for start in framing.window_starts(video):
            for part, output in enumerate(next(outputs)):
                sums[part][..., start : start + length] += weights[part] * output[..., :length]
                totals[part][..., start : start + length] += weights[part]
        yield Scores(*(part / total.clip(1) for part, total in zip(sums, totals, strict=True)))


@functools.partial(jax.jit, static_argnums=0)
def _probabilities(model: Backbone, params: PyTree, windows: tuple[Array, Array]) -> Scores:
    return model.predict(params, *windows)


@functools.lru_cache(maxsize=8)
def _window_weights(durations: int, length: int) -> tuple[np.ndarray, ...]:
    after = length - last_snippets(durations, length)
    cells = np.minimum(np.arange(length) + 1, after).clip(0).astype(np.float32)
    return cells[0], cells[0], cells, cells
