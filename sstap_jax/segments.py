"""Annotations and predictions as the code knows them, whatever file they came from."""

import collections
import dataclasses
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Shaped

from sstap_jax.errors import InputError, some
from sstap_jax.geometry import within
from sstap_jax.video_files import SUFFIXES

_SUBSETS = {"train": "training", "val": "validation", "valid": "validation", "test": "testing"}
_THUMOS_ID = re.compile(r"video_(validation|test)_\d{7}")
_VIDEO_SUFFIX = re.compile(rf"\.({'|'.join(x[1:] for x in SUFFIXES)}|np[yz]|h5|hdf5|csv)$")


@dataclasses.dataclass(frozen=True)
class Annotation:
    """What is known of one recording. Times are in seconds.

    Attributes:
        segments: Starts and ends as the file gives them, empty and repeated ones included.
        labels: Each segment's class, or "" if it has none.
        subset: In lower case, or "" if the file names none.
        duration: The recording's length, if the file gives it.
        labelled_spans: The parts that were annotated. None means all of it.
        fps: Its frames a second, if the file gives them.
        feature_seconds: The time that its features span, if the file gives that too.
    """

    segments: Float[np.ndarray, "segments 2"]
    labels: Shaped[np.ndarray, " segments"]
    subset: str = ""
    duration: float | None = None
    labelled_spans: Float[np.ndarray, "spans 2"] | None = None
    fps: float | None = None
    feature_seconds: float | None = None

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


def standard_subset(subset: str) -> str:
    """One spelling for `Test`, `test` and `testing`, and so on."""
    subset = unicodedata.normalize("NFKC", subset).strip().rstrip(".").lower()
    return _SUBSETS.get(subset, subset)


def thumos_subset(name: str) -> str:
    """What a THUMOS14 video is for, by its id: its `validation` videos are the training set."""
    found = _THUMOS_ID.search(name.lower())
    return {"validation": "training", "test": "testing"}[found[1]] if found else ""


def in_subset(annotations: dict[str, Annotation], subset: str, key: str) -> dict[str, Annotation]:
    """The entries of `subset`. `key` is the setting that asked for it, for the error."""
    present = sorted({entry.subset for entry in annotations.values()})
    wanted = {name for name in present if standard_subset(name) == standard_subset(subset)}
    if not wanted:
        # Files call either of THUMOS14's sets `validation`. If each is one subset, the ids tell.
        roles = {(thumos_subset(name), entry.subset) for name, entry in annotations.items()}
        if len(dict(roles)) == len(roles) == len(present):
            wanted = {name for role, name in roles if role and role == standard_subset(subset)}
    if not wanted:
        raise InputError(
            f"The annotations have no subset {subset!r}, only {some(map(repr, present), 10)}. "
            f"Set {key} to one of those."
        )
    return {name: entry for name, entry in annotations.items() if entry.subset in wanted}


def plain_id(name: str) -> str:
    """An id without folders, suffix, `v_` and letter case, or the zeros that spreadsheets drop."""
    name = re.split(r"[/\\]", unicodedata.normalize("NFC", name).strip().casefold())[-1]
    name = _VIDEO_SUFFIX.sub("", name).removeprefix("v_")
    return name.lstrip("0") if name.isdigit() else name


def match_ids(names: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Each of `names` that is in `known`: as it is, with or without `v_`, or by its `plain_id`.

    No two names get the same match, and a name that could mean two gets none.
    """
    names = list(names)
    matched = {name: name for name in names if name in known}
    for spelling in (lambda name: name.removeprefix("v_"), plain_id):
        if left := [name for name in names if name not in matched]:
            free = _unique_by(spelling, set(known) - set(matched.values()))
            matched |= {
                x: free[key] for key, x in _unique_by(spelling, left).items() if key in free
            }
    return matched


def _unique_by(spelling: Callable[[str], str], names: Collection[str]) -> dict[str, str]:
    keys = list(map(spelling, names))
    counts = collections.Counter(keys)
    return {key: name for key, name in zip(keys, names, strict=True) if counts[key] == 1}
