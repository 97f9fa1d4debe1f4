"""Decides which videos are labelled, unlabelled and scored. It reads no segment."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from ml_collections import ConfigDict

from sstap_jax.errors import InputError, some
from sstap_jax.segments import Annotation, in_subset, thumos_subset

_DEFAULT_HOLDOUT = 0.2
_PUBLISHED = ("thumos", "activitynet")


class Split(NamedTuple):
    """Names of annotated videos. `scored_as` describes the last group, which may be empty."""

    labelled: list[str]
    unlabelled: list[str]
    scored: list[str]
    scored_as: str


def split_videos(annotations: dict[str, Annotation], data: ConfigDict, seed: int) -> Split:
    """With one seed, a smaller `label_fraction` keeps a subset of a larger one's labels."""
    unassigned = [name for name, entry in annotations.items() if not entry.subset]
    if 0 < len(unassigned) < len(annotations):
        raise InputError(
            f"{data.annotations} gives no subset for {some(unassigned)}. Give every video one, "
            "or none."
        )
    if unassigned and data.name in _PUBLISHED:
        raise InputError(
            f"{data.annotations} names no subsets, so test videos would be trained on. Use a file "
            "that does; docs/formats.md lists them."
        )
    training = annotations
    if not unassigned:
        training = in_subset(annotations, data.train_subset, "data.train_subset")
    if data.name == "thumos" and (test := [x for x in training if thumos_subset(x) == "testing"]):
        raise InputError(
            f"The subset {data.train_subset!r} of {data.annotations} holds THUMOS14's test videos "
            f"({some(test, 3)}). Set data.train_subset to that of its video_validation_ videos."
        )
    annotated = [
        name
        for name, entry in training.items()
        if entry.labelled_spans is None or len(entry.labelled_spans)
    ]

    held_out = _hold_out(annotated, data.holdout_fraction, bool(unassigned), seed)
    if held_out or unassigned:
        scored, scored_as = held_out, "held-out videos"
    else:
        scored = list(in_subset(annotations, data.test_subset, "data.test_subset"))
        scored_as = f"subset {data.test_subset}"
        if scored[0] in training:
            raise InputError(
                f"data.train_subset and data.test_subset are both {data.test_subset!r}. To score "
                "without a test subset, set data.holdout_fraction."
            )

    candidates = _shuffled(set(annotated) - set(held_out), f"labels {seed}")
    labelled = candidates[: _share(data.label_fraction, len(candidates))]
    if not labelled:
        raise InputError(
            f"data.label_fraction {data.label_fraction:g} of {len(candidates)} annotated training "
            "videos rounds to no video. Raise it."
        )
    unlabelled = training.keys() - {*labelled, *held_out}
    return Split(sorted(labelled), sorted(unlabelled), sorted(scored), scored_as)


def _hold_out(names: list[str], fraction: float | None, no_subsets: bool, seed: int) -> list[str]:
    if fraction is None:
        wanted = max(_share(_DEFAULT_HOLDOUT, len(names)), 1)
        count = min(wanted, len(names) - 1) if no_subsets else 0
    elif not 0 < (count := _share(fraction, len(names))) < len(names) and fraction:
        raise InputError(
            f"data.holdout_fraction {fraction:g} of {len(names)} annotated training videos "
            f"leaves no video to {'train on' if count else 'score'}. Change it."
        )
    return _shuffled(names, f"holdout {seed}")[:count]


def _share(fraction: float, count: int) -> int:
    return int(fraction * count + 0.5)


def _shuffled(names: Iterable[str], salt: str) -> list[str]:
    # By hash, so that the draw survives a new NumPy, a reordered file and an added video.
    return sorted(names, key=lambda name: hashlib.sha256(f"{salt} {name}".encode()).digest())
