"""Annotations and predictions as the code knows them, whatever file they came from."""

import dataclasses
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Shaped

from sstap_jax.errors import InputError, some
from sstap_jax.geometry import within


@dataclasses.dataclass(frozen=True)
class Annotation:
    """What is known of one recording. Times are in seconds.

    Attributes:
        segments: Starts and ends as the file gives them, empty and repeated ones included.
        labels: Each segment's class, or "" if it has none.
        subset: In lower case, or "" if the file names none.
        duration: The recording's length, if the file gives it.
        labelled_spans: The parts that were annotated. None means all of it.
    """

    segments: Float[np.ndarray, "segments 2"]
    labels: Shaped[np.ndarray, " segments"]
    subset: str = ""
    duration: float | None = None
    labelled_spans: Float[np.ndarray, "spans 2"] | None = None

    def covers(self, segments: Float[np.ndarray, "count 2"]) -> Bool[np.ndarray, " count"]:
        """Whether the middle of each segment lies in an annotated part."""
        if self.labelled_spans is None:
            return np.ones(len(segments), bool)
        return within(segments.mean(axis=1), self.labelled_spans)

    def select(self, keep: Bool[np.ndarray, " segments"]) -> Self:
        return dataclasses.replace(self, segments=self.segments[keep], labels=self.labels[keep])


class Predictions(NamedTuple):
    """One recording's proposals or, with `labels`, detections. Times are in seconds."""

    segments: Float[np.ndarray, "count 2"]
    scores: Float[np.ndarray, " count"]
    labels: Shaped[np.ndarray, " count"] | None = None

    def select(self, keep: Any) -> "Predictions":
        labels = None if self.labels is None else self.labels[keep]
        return Predictions(self.segments[keep], self.scores[keep], labels)


def in_subset(annotations: dict[str, Annotation], subset: str, key: str) -> dict[str, Annotation]:
    """The entries of `subset`. `key` is the setting that asked for it, for the error."""
    wanted = subset.strip().lower()
    chosen = {name: entry for name, entry in annotations.items() if entry.subset == wanted}
    if not chosen:
        present = sorted({entry.subset for entry in annotations.values()})
        raise InputError(
            f"The annotations have no subset {subset!r}, only {some(map(repr, present), 10)}. "
            f"Set {key} to one of those."
        )
    return chosen


def match_ids(names: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Each of `names` that is in `known` as it is or, failing that, with or without `v_`."""
    names = list(names)
    matched = {name: name for name in names if name in known}
    for name in names:
        for other in (f"v_{name}", name.removeprefix("v_")):
            if name not in matched and other in known and matched.get(other) != other:
                matched[name] = other
    return matched
