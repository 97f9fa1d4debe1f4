"""A trained network with all that is needed to use it on new recordings."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, PyTree
from numpy.typing import ArrayLike

from sstap_jax.data.features import check_width, summarise
from sstap_jax.data.videos import Framing, Video
from sstap_jax.detection.decode import Scoring, cell_scores, decode
from sstap_jax.detection.maps import score_videos
from sstap_jax.detection.nms import NmsSettings
from sstap_jax.detection.pieces import cut, join
from sstap_jax.errors import InputError
from sstap_jax.models.backbone import Backbone
from sstap_jax.segments import Predictions


class Detection(NamedTuple):
    start: float
    end: float
    score: float
    label: str


class Classifier(Protocol):
    def __call__(
        self, video: Video, found: Predictions
    ) -> tuple[Sequence[str], Float[np.ndarray, "count classes"]]:
        """The names of the classes, and each segment's score for each."""


@dataclasses.dataclass(frozen=True)
class Detector:
    """What `sstap_jax.load` returns.

    Attributes:
        proposals: Soft-NMS for recall.
        detections: Soft-NMS for mAP, which wants fewer near copies.
        top_classes: Each segment is detected as this many classes.
        snippet_seconds: The time base of the training videos, if they shared one.
    """

    model: Backbone
    params: PyTree = dataclasses.field(repr=False)
    framing: Framing
    scoring: Scoring
    proposals: NmsSettings
    detections: NmsSettings
    top_classes: int
    snippet_seconds: float | None = None
    classifier: Classifier | None = None

    def propose(
        self, features: ArrayLike, snippet_seconds: float | None = None
    ) -> Float[np.ndarray, "count 3"]:
        """Start and end in seconds, and score, for features (time, channels). Best first."""
        video = self.video("The array", np.asarray(features), snippet_seconds)
        [found] = next(self.localise([video], self.proposals))
        return np.column_stack([found.segments, found.scores])

    def detect(self, features: ArrayLike, snippet_seconds: float | None = None) -> list[Detection]:
        """Segments with class names, best first, as `predict` writes them.

        They are the candidates of `propose` with fewer near copies, each with its best classes.
        """
        video = self.video("The array", np.asarray(features), snippet_seconds)
        [found] = next(self.localise([video], self.detections))
        segments, scores, labels = self.classify(video, found)
        assert labels is not None
        return list(map(Detection, *segments.T.tolist(), scores.tolist(), labels.tolist()))

    def video(self, name: str, features: np.ndarray, snippet_seconds: float | None) -> Video:
        """Checks features that the network has not seen. `name` is for the errors."""
        seconds = self.snippet_seconds if snippet_seconds is None else snippet_seconds
        if seconds is None:
            raise InputError(
                "The run's training videos share no time base. Give the time from one row of "
                "features to the next: --snippet-seconds, or snippet_seconds= in Python."
            )
        if not 0 < seconds < math.inf:
            raise InputError(f"snippet_seconds is {seconds}; it must be above 0.")
        snippets = summarise(features, name).snippets
        check_width(features.shape, len(self.framing.mean), name, "the run's features")
        return Video(name, features, snippets, seconds, snippets * seconds)

    def localise(
        self, videos: Sequence[Video], *settings: NmsSettings
    ) -> Iterator[list[Predictions]]:
        """For each video, its segments under each of `settings`, from one pass of the network."""
        cuts = [cut(video, self.framing) for video in videos]
        outputs = self._localise_whole([piece.video for one in cuts for piece in one], settings)
        for video, pieces in zip(videos, cuts, strict=True):
            by_setting = zip(*(next(outputs) for _ in pieces), strict=True)
            yield [join(pieces, found, video.duration) for found in by_setting]

    def _localise_whole(
        self, videos: Sequence[Video], settings: Sequence[NmsSettings]
    ) -> Iterator[list[Predictions]]:
        outputs = score_videos(self.model, self.params, self.framing, videos)
        for video, probabilities in zip(videos, outputs, strict=True):
            scores = cell_scores(probabilities, self.scoring)
            if not np.isfinite(scores).all():
                raise InputError(f"The network overflows on {video.name}. Check its scale.")
            yield [self._in_seconds(video, scores, one) for one in settings]

    def classify(self, video: Video, found: Predictions) -> Predictions:
        """Each segment once for each of its best classes, its score times that class's."""
        if self.classifier is None:
            raise InputError("This run knows no classes: its annotations name none. Use propose.")
        names, class_scores = self.classifier(video, found)
        best = np.argsort(-class_scores, axis=1, kind="stable")[:, : self.top_classes]
        scores = (found.scores[:, None] * np.take_along_axis(class_scores, best, axis=1)).ravel()
        segments = found.segments.repeat(best.shape[1], axis=0)
        named = Predictions(segments, scores, np.array(names, object)[best.ravel()])
        return named.select(np.argsort(-scores, kind="stable"))

    def _in_seconds(self, video: Video, scores: np.ndarray, settings: NmsSettings) -> Predictions:
        step_seconds = self.framing.step_seconds(video)
        # Features may run on past the annotated duration; no segment starts there.
        segments, kept = decode(scores[:, : math.ceil(video.duration / step_seconds)], settings)
        seconds = (segments * step_seconds).round(9).clip(0, video.duration)
        return Predictions(seconds, kept).select(seconds[:, 1] > seconds[:, 0])
