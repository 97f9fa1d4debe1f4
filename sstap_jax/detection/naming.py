"""Names segments with a classifier of clips, trained on the few labelled videos."""

import dataclasses
import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from sstap_jax.data.videos import Framing, Video, resample
from sstap_jax.detection.detector import Detector
from sstap_jax.geometry import overlapping_pairs
from sstap_jax.segments import Predictions

UNLABELLED = -1
FRAMES = 8
_BACKGROUND_TIOU = 0.3
# More examples than these cost time and memory, and no longer change the classifier.
_MOST_A_CLASS = 200
_MOST_UNLABELLED = 1500
_MOST_VIDEOS = 500
_FEWEST_BACKGROUND = 20
_CLIPS_AT_ONCE = 1024


class Examples(NamedTuple):
    """`targets` index `names`. One more than the last is background, and -1 is unlabelled."""

    clips: Float[np.ndarray, "count frames channels"]
    targets: Int[np.ndarray, " count"]
    names: list[str]


@dataclasses.dataclass(frozen=True)
class SegmentClassifier:
    """A `Classifier` over a scikit-learn estimator that was fitted on `Examples`.

    Attributes:
        estimator: None if the examples had one class and no background.
        purity: From 0, if a recording's classes say nothing about each other, to 1, if each
            labelled recording holds one class. It is how far a segment leans on the others.
    """

    estimator: Any
    names: list[str]
    purity: float
    framing: Framing

    def __call__(
        self, video: Video, found: Predictions
    ) -> tuple[list[str], Float[np.ndarray, "count classes"]]:
        if self.estimator is None or not len(found.scores):
            return self.names, np.ones((len(found.scores), len(self.names)))
        blocks = np.split(found.segments, range(_CLIPS_AT_ONCE, len(found.scores), _CLIPS_AT_ONCE))
        own = np.concatenate(
            [self.estimator.predict_proba(cut_clips(self.framing, video, x)) for x in blocks]
        )[:, : len(self.names)].clip(1e-12)
        # The recording's classes act as a prior, which leaves the chance of background as it was.
        leaning = own * (found.scores @ own) ** self.purity
        return self.names, leaning * (own.sum(axis=1) / leaning.sum(axis=1))[:, None]


def cut_clips(
    framing: Framing, video: Video, segments: Float[np.ndarray, "count 2"]
) -> Float[np.ndarray, "count frames channels"]:
    """Each segment's standardised snippets, resampled to one length."""
    features = video.features()
    clips = np.empty((len(segments), FRAMES, features.shape[1]), np.float32)
    for clip, (start, end) in zip(clips, segments / video.snippet_seconds, strict=True):
        first = min(round(start), len(features) - 1)
        snippets = features[first : max(round(end), first + 1)]
        clip[:] = resample(snippets, len(snippets) / FRAMES, 0, FRAMES)
    return (clips - framing.mean) / framing.deviation


def class_names(labelled: Iterable[Video]) -> list[str]:
    labels = (video.annotation.labels for video in labelled if video.annotation)
    return sorted(set(itertools.chain.from_iterable(labels)) - {""})


def actions_a_second(labelled: list[Video]) -> float:
    segments = sum(len(x.annotation.segments) for x in labelled if x.annotation)
    return segments / sum(x.annotated_seconds for x in labelled)


def class_purity(labelled: Iterable[Video]) -> float:
    """Cohen's kappa for two segments of one recording having the same class."""
    per_video = [video.annotation.labels for video in labelled if video.annotation]
    pairs = [labels for labels in per_video if len(labels) > 1]
    if len(pairs) < 2 or (chance := _agreement(np.concatenate(per_video))) == 1:
        return 0.0
    return max(
        (float(np.mean([_agreement(labels) for labels in pairs])) - chance) / (1 - chance), 0
    )


def collect_examples(
    detector: Detector, labelled: list[Video], unlabelled: list[Video], seed: int
) -> Examples:
    """Labelled segments, the proposals that miss them, and confident proposals elsewhere."""
    random = np.random.default_rng(seed)

    def sample(items: list[Any], most: int) -> list[Any]:
        return [items[index] for index in np.sort(random.permutation(len(items))[:most])]

    def proposals(videos: list[Video]) -> Iterable[tuple[Video, Predictions]]:
        videos = sample(videos, _MOST_VIDEOS)
        outputs = detector.localise(videos, detector.detections)
        return ((video, found) for video, [found] in zip(videos, outputs, strict=True))

    names = class_names(labelled)
    actions: dict[str, list[tuple[Video, np.ndarray]]] = {name: [] for name in ["", *names]}
    for video in labelled:
        assert video.annotation is not None
        for segment, label in zip(video.annotation.segments, video.annotation.labels, strict=True):
            actions[label].append((video, segment))
    groups = {index: sample(actions[name], _MOST_A_CLASS) for index, name in enumerate(names)}

    # Proposals, and not random stretches, because they are what the classifier will be shown.
    misses = [
        (video, segment)
        for video, found in proposals(labelled)
        for segment in found.segments[_is_background(video, found)]
    ]
    count = sum(map(len, groups.values()))
    groups[len(names)] = sample(misses, max(count // 2, _FEWEST_BACKGROUND))

    # Half as many as there would be actions, if these were as frequent as in the labelled videos.
    rate = actions_a_second(labelled)
    confident = [
        (video, segment)
        for video, found in proposals(unlabelled)
        for segment in found.segments[: math.ceil(rate * video.duration / 2)]
    ]
    groups[UNLABELLED] = sample(confident, _MOST_UNLABELLED)

    chosen = itertools.chain.from_iterable(groups.values())
    clips = [cut_clips(detector.framing, video, segment[None]) for video, segment in chosen]
    targets = np.repeat(list(groups), [len(group) for group in groups.values()])
    return Examples(np.concatenate(clips), targets, names)


def _is_background(video: Video, found: Predictions) -> np.ndarray:
    assert video.annotation is not None
    rows, _, overlaps = overlapping_pairs(found.segments, video.annotation.segments)
    background = video.annotation.covers(found.segments)
    background[rows[overlaps >= _BACKGROUND_TIOU]] = False
    return background


def _agreement(labels: np.ndarray) -> float:
    """The chance that two different ones of `labels` are equal."""
    counts = np.unique(labels, return_counts=True)[1]
    return float(counts @ (counts - 1) / (len(labels) * (len(labels) - 1)))
