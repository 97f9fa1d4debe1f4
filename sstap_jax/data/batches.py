"""Draws training windows. A batch is a function of the seed and the step alone."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from sstap_jax.data.videos import Framing, Video
from sstap_jax.errors import InputError
from sstap_jax.geometry import within

_HELD_SHARE = 0.9  # of an action must lie in a window for it to count as an action window
_FEWEST_SLOTS = 16
NO_SEGMENT = -1e4  # both ends of an unused slot: empty, and far from every boundary


class Window(NamedTuple):
    """A stretch of a recording, or with a leading axis a batch of them. Times are in its steps.

    Attributes:
        length: How many steps are real. A window of length 0 only fills the batch.
        segments: The actions in and next to it, not cut at its edges.
        annotated: The steps where an action would be among `segments`.
    """

    features: Float[Any, "*batch time channels"]
    length: Int[Any, "*batch"]
    segments: Float[Any, "*batch slots 2"]
    annotated: Bool[Any, "*batch time"]


class Sampling(NamedTuple):
    """How a batch is made up.

    Attributes:
        labelled: Windows with annotations.
        unlabelled: Windows from all training videos, whatever they hold, without annotations.
        background_share: At most this share of the labelled windows holds no action.
        jitter: Whether a window is moved at random by up to half the stride.
        unknown_only: The unlabelled windows are those with steps that nobody annotated, and keep
            the annotations that they have.
    """

    labelled: int
    unlabelled: int
    background_share: float = 0.0
    jitter: bool = False
    unknown_only: bool = False


class Batches:
    """`batches(step)` takes the next windows of an order that is shuffled anew for each epoch."""

    def __init__(
        self,
        labelled: list[Video],
        unlabelled: list[Video],
        framing: Framing,
        sampling: Sampling,
        seed: int,
    ) -> None:
        self._framing, self._sampling, self._seed = framing, sampling, seed
        self._everywhere = [
            (video, start)
            for video in (labelled + unlabelled if sampling.unlabelled else [])
            for start in framing.window_starts(video)
            if not (sampling.unknown_only and self._is_known(video, start))
        ]
        if not self._everywhere:
            self._sampling = sampling._replace(unlabelled=0)
        self._actions, self._background = [], []
        most = 0
        for video in labelled:
            for start in framing.window_starts(video):
                most = max(most, len(self._segments(video, start, margin=framing.stride)))
                segments = self._segments(video, start)
                inside = np.diff(segments.clip(0, framing.window)) / np.diff(segments)
                if (inside > _HELD_SHARE).any():
                    self._actions.append((video, start))
                elif self._annotated(video, start).any():
                    self._background.append((video, start))
        if not self._actions:
            raise InputError(
                f"No labelled segment fits a window of {framing.window} steps. Raise data.window "
                "or data.snippets_per_step."
            )
        self._slots = max(1 << (most - 1).bit_length(), _FEWEST_SLOTS)
        share = sampling.background_share
        allowed = round(len(self._actions) * share / (1 - share))
        self._background_count = min(len(self._background), allowed)
        self._epoch = functools.lru_cache(maxsize=4)(self._shuffle)

    @property
    def has_unlabelled(self) -> bool:
        return self._sampling.unlabelled > 0

    @property
    def window_shape(self) -> tuple[int, int]:
        return self._framing.window, len(self._framing.mean)

    def __call__(
        self, step: int, multiple: int = 1, share: Callable[[Sequence], Sequence] = list
    ) -> Window:
        """Empty windows fill the batch up to a `multiple`. Only the `share` of it is read."""
        draws = self._draw(step, self._sampling.labelled, labelled=True)
        draws += self._draw(step, self._sampling.unlabelled, labelled=False)
        rows = share([*draws, *[None] * (-len(draws) % multiple)])
        windows = [self._window(*draw) if draw else self._empty() for draw in rows]
        return Window(*map(np.stack, zip(*windows, strict=True)))

    def _draw(self, step: int, count: int, labelled: bool) -> list[tuple[Video, int, bool]]:
        size = len(self._actions) + self._background_count if labelled else len(self._everywhere)
        places = (divmod(index, size) for index in range(step * count, (step + 1) * count))
        return [(*self._epoch(epoch, labelled)[place], labelled) for epoch, place in places]

    def _shuffle(self, epoch: int, labelled: bool) -> list[tuple[Video, int]]:
        random = np.random.default_rng([self._seed, epoch, labelled])
        pool = self._everywhere
        if labelled:
            chosen = random.permutation(len(self._background))[: self._background_count]
            pool = self._actions + [self._background[index] for index in chosen]
        reach = self._framing.stride // 2 if self._sampling.jitter else 0
        moves = random.integers(-reach, reach + 1, len(pool))
        return [(pool[i][0], pool[i][1] + moves[i]) for i in random.permutation(len(pool))]

    def _window(self, video: Video, start: int, labelled: bool) -> Window:
        start = max(min(start, self._framing.steps(video) - self._framing.window), 0)
        features, length = self._framing.read_window(video, start)
        window = self._empty()._replace(features=features, length=np.asarray(length))
        if labelled or (self._sampling.unknown_only and video.annotation is not None):
            nearby = self._segments(video, start)
            window.segments[: len(nearby)] = nearby
            window.annotated[:] = self._annotated(video, start)
        return window

    def _empty(self) -> Window:
        features = np.zeros(self.window_shape, np.float32)
        segments = np.full((self._slots, 2), NO_SEGMENT, np.float32)
        return Window(features, np.asarray(0), segments, np.zeros(len(features), bool))

    def _segments(self, video: Video, start: int, margin: int = 0) -> Float[np.ndarray, "near 2"]:
        """Those that overlap the window or whose boundary labels reach into it."""
        assert video.annotation is not None
        segments = video.annotation.segments / self._framing.step_seconds(video) - start
        reach = margin + 2
        return segments[(segments[:, 1] > -reach) & (segments[:, 0] < self._framing.window + reach)]

    def _is_known(self, video: Video, start: int) -> bool:
        length = min(self._framing.window, self._framing.steps(video) - start)
        return video.annotation is not None and bool(self._annotated(video, start)[:length].all())

    def _annotated(self, video: Video, start: int) -> Bool[np.ndarray, " time"]:
        assert video.annotation is not None
        middles = start + np.arange(self._framing.window) + 0.5
        real = middles < self._framing.steps(video)
        if (spans := video.annotation.labelled_spans) is None:
            return real
        seconds = middles * self._framing.step_seconds(video)
        return real & within(seconds.clip(max=video.duration), spans)
