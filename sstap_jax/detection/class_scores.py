"""Video-level class scores from a file, which the papers multiply their proposals by."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from sstap_jax.data.videos import Video
from sstap_jax.errors import InputError, some
from sstap_jax.files import load_array, read_json
from sstap_jax.formats.thumos import THUMOS_CLASSES
from sstap_jax.segments import Predictions, match_ids

_UNTRIMMEDNET_SHAPE = (1574, 101)


@dataclasses.dataclass(frozen=True)
class VideoClasses:
    """A `Classifier` that gives every segment its video's scores."""

    path: Path
    scores: dict[str, dict[str, float]]

    def __call__(
        self, video: Video, found: Predictions
    ) -> tuple[list[str], Float[np.ndarray, "count classes"]]:
        [scores] = self.of([video.name])
        return list(scores), np.tile(list(scores.values()), (len(found.scores), 1))

    def of(self, names: Iterable[str]) -> list[dict[str, float]]:
        names = list(names)
        ids = match_ids(names, self.scores)
        if missing := [name for name in names if name not in ids]:
            raise InputError(
                f"{self.path} has no class scores for {some(missing)}; it has "
                f"{some(self.scores, 3)}. Train without classes.scores to name other recordings."
            )
        return [self.scores[ids[name]] for name in names]


def read_class_scores(path: Path) -> VideoClasses:
    """UntrimmedNet's .npy for THUMOS14's test videos, or one of three JSON layouts."""
    content = load_array(path) if path.suffix.lower() == ".npy" else read_json(path)
    try:
        scores = _from_array(content) if isinstance(content, np.ndarray) else _from_json(content)
        for name, row in scores.items():
            if not row or not all(0 <= score < np.inf for score in row.values()):
                raise ValueError(f"{name} needs scores that are finite and not negative")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a file of class scores ({error}). docs/detection.md has the layouts."
        ) from error
    return VideoClasses(path, scores)


def _from_array(table: np.ndarray) -> dict[str, dict[str, float]]:
    if table.shape != _UNTRIMMEDNET_SHAPE:
        raise ValueError(f"its shape is {table.shape}, UntrimmedNet's {_UNTRIMMEDNET_SHAPE}")
    return {
        f"video_test_{number:07d}": {name: row[id - 1] for id, name in THUMOS_CLASSES.items()}
        for number, row in enumerate(table.tolist(), start=1)
    }


def _from_json(content: dict[str, Any]) -> dict[str, dict[str, float]]:
    if "results" not in content:
        return {video: {str(x["class"]): float(x["score"])} for video, x in content.items()}
    names = content.get("class", content.get("classes"))
    return {
        video: (
            {str(item["label"]): float(item["score"]) for item in row}
            if names is None
            else dict(zip(map(str, names), np.array(row, float).ravel().tolist(), strict=True))
        )
        for video, row in content["results"].items()
    }
