"""A recording's features on the model's time axis, whose unit is the step.

A step is one snippet, the mean of several, or a fixed share of the recording.
"""

import dataclasses
import math
from pathlib import Path

import numpy as np
from jaxtyping import Float

from sstap_jax.files import load_array
from sstap_jax.segments import Annotation


@dataclasses.dataclass(frozen=True)
class Video:
    """A recording.

    Attributes:
        source: The features (snippets, channels), or a .npy file that is mapped when needed.
        snippets: How many rows they have.
        snippet_seconds: The time from one row to the next.
        duration: No prediction ends later, in seconds.
        annotation: None if it is unlabelled.
        footage: The video file that the features were extracted from, if that is known.
    """

    name: str
    source: Path | np.ndarray
    snippets: int
    snippet_seconds: float
    duration: float
    annotation: Annotation | None = None
    footage: Path | None = None

    def features(self) -> Float[np.ndarray, "snippets channels"]:
        # Not kept open: a process may hold far fewer maps than a data set has videos.
        return load_array(self.source) if isinstance(self.source, Path) else self.source

    @property
    def annotated_seconds(self) -> float:
        if self.annotation is None:
            return 0.0
        if (spans := self.annotation.labelled_spans) is None:
            return self.duration
        # With starts and ends sorted apart, overlapping spans are still counted once.
        starts, ends = np.sort(spans.clip(0, self.duration), axis=0).T
        return float((ends - np.maximum(starts, np.append(0, ends)[:-1])).sum())


@dataclasses.dataclass(frozen=True)
class Framing:
    """How recordings become the model's input. It is chosen in training and stored with the run.

    Attributes:
        window: Steps that the model sees at once.
        max_duration: The longest proposal, in steps.
        snippets_per_step: None rescales each recording to one window.
        mean: Subtracted from each channel.
        deviation: Then divides it.
        subsample: A step is its first snippet, and not the mean of them all.
    """

    window: int
    max_duration: int
    snippets_per_step: float | None
    mean: Float[np.ndarray, " channels"]
    deviation: Float[np.ndarray, " channels"]
    subsample: bool = False

    def steps(self, video: Video) -> int:
        if self.snippets_per_step is None:
            return self.window
        return math.ceil(video.snippets / self.snippets_per_step)

    def step_seconds(self, video: Video) -> float:
        return self._ratio(video) * video.snippet_seconds

    def window_starts(self, video: Video) -> list[int]:
        """Windows that cover the video, so that each possible proposal lies whole in one."""
        last = max(self.steps(video) - self.window, 0)
        return [*range(0, last, self.stride), last]

    @property
    def stride(self) -> int:
        return max(min(self.window // 2, self.window - self.max_duration + 1), 1)

    def read(self, video: Video, start: int, stop: int) -> Float[np.ndarray, "steps channels"]:
        """The standardised features of the steps from `start` to `stop`."""
        features, ratio = video.features(), self._ratio(video)
        if self.subsample:
            steps = features[(np.arange(start, stop) * ratio).astype(int)].astype(np.float32)
        else:
            steps = resample(features, ratio, start, stop)
        return (steps - self.mean) / self.deviation

    def read_window(
        self, video: Video, start: int
    ) -> tuple[Float[np.ndarray, "window channels"], np.int32]:
        """A window padded with zeros, and its real length."""
        length = min(self.window, self.steps(video) - start)
        padded = np.zeros((self.window, len(self.mean)), np.float32)
        padded[:length] = self.read(video, start, start + length)
        return padded, np.int32(length)

    def _ratio(self, video: Video) -> float:
        return self.snippets_per_step or video.snippets / self.window


def resample(
    features: Float[np.ndarray, "snippets channels"], ratio: float, start: int, stop: int
) -> Float[np.ndarray, "steps channels"]:
    """Step s is the mean of evenly spaced points on the snippets from s * ratio to (s + 1) * ratio.

    A whole ratio gives the plain mean, and one below 1 linear interpolation.
    """
    points = math.ceil(ratio)
    positions = (np.arange(start * points, stop * points) + 0.5) * (ratio / points) - 0.5
    positions = positions.clip(0, len(features) - 1)
    below = positions.astype(int)
    sampled = features[below].astype(np.float32)
    if (share := (positions - below).astype(np.float32)[:, None]).any():
        sampled += share * (features[np.minimum(below + 1, len(features) - 1)] - sampled)
    return sampled if points == 1 else sampled.reshape(stop - start, points, -1).mean(axis=1)
