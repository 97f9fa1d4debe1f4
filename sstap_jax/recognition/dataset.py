"""Joins features with labels, and draws the clips and labels that a fit may see."""

import collections
import dataclasses
import hashlib
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int, Shaped

from kgma_jax.frames import Clips
from kgma_jax.ridge import place_in_class
from sstap_jax.errors import InputError, some
from sstap_jax.recognition.features import Features, select
from sstap_jax.recognition.labels import TESTING, TRAINING, UNUSED
from sstap_jax.segments import plain_id

UNLABELLED = "-1"


@dataclasses.dataclass(frozen=True)
class ClipSet:
    names: Shaped[np.ndarray, " n"]
    clips: Clips
    labels: Shaped[np.ndarray, " n"]  # class names, or UNLABELLED

    def __len__(self) -> int:
        return len(self.names)

    @property
    def labelled(self) -> Bool[np.ndarray, " n"]:
        return self.labels != UNLABELLED

    def where(self, mask: Bool[np.ndarray, " n"]) -> Self:
        rows = np.flatnonzero(mask)
        return type(self)(self.names[rows], select(self.clips, rows), self.labels[rows])


class Split(NamedTuple):
    training: ClipSet
    testing: ClipSet


def join(features: Features, table: pd.DataFrame, adopt: bool) -> tuple[Split, list[str]]:
    """The subsets in the features' order, and notes for the user.

    With `adopt`, clips that the table does not list are unlabelled training clips.
    """
    find = _finder(features.names)
    entries: dict[int, tuple[str, str, str]] = {}
    unknown = []
    for clip, label, subset, place in table.itertuples(index=False):
        entry = label or UNLABELLED, subset, place
        if (row := find(clip)) is None:
            unknown += [] if subset == UNUSED else [(clip, place)]
        elif (first := entries.setdefault(row, entry))[:2] != entry[:2]:
            raise InputError(
                f"{place}: the clip {clip!r} has another label or subset in {first[2]}. Keep one."
            )
    if unknown:
        raise InputError(
            f"{unknown[0][1]}: there are no features for {some(repr(c) for c, _ in unknown)}. A "
            "clip is its file's stem, or its row number counted from 0; the features hold "
            f"{len(features.names)}: {some(features.names, 3)}."
        )
    absent = UNLABELLED, TRAINING if adopt else "", ""
    labels, subsets, _ = np.array([entries.get(i, absent) for i in range(len(features.names))]).T
    everything = ClipSet(np.array(features.names), features.clips, labels)
    split = Split(everything.where(subsets == TRAINING), everything.where(subsets == TESTING))
    notes = []
    if unlisted := [name for row, name in enumerate(features.names) if row not in entries]:
        fate = "are unlabelled training clips" if adopt else "are left out"
        notes.append(f"{len(unlisted)} clips without a row of labels {fate}: {some(unlisted)}.")
    if unused := int((subsets == UNUSED).sum()):
        notes.append(f"{unused} clips in neither training nor testing are left out.")
    if unseen := sorted(set(split.testing.labels) - set(split.training.labels) - {UNLABELLED}):
        notes.append(
            f"No training clip is labelled {some(unseen)}; such test clips count as wrong."
        )
    return split, notes


def draw(
    training: ClipSet, labels_per_class: int | None, clips_per_class: int | None, seed: int
) -> ClipSet:
    """Keeps up to so many clips of each class, and the labels of up to so many of those.

    One seed gives nested draws: the 3 labelled clips of a class are among its 5.
    """
    places = _random_places(training, seed)
    hidden = places >= (labels_per_class or len(training))
    drawn = dataclasses.replace(training, labels=np.where(hidden, UNLABELLED, training.labels))
    return drawn.where(~training.labelled | (places < (clips_per_class or len(training))))


def hold_out(training: ClipSet, fraction: float, seed: int) -> Split:
    """Sets a share of each class aside: at least one clip, but never the last."""
    _, classes, counts = np.unique(training.labels, return_inverse=True, return_counts=True)
    quota = np.minimum(np.maximum(1, np.round(fraction * counts)), counts - 1)
    held = training.labelled & (_random_places(training, seed) < quota[classes])
    return Split(training.where(~held), training.where(held))


def fingerprint(splits: Sequence[Split]) -> str:
    """Changes with any feature, label or subset."""
    digest = hashlib.sha256()
    for subset in (subset for split in splits for subset in split):
        digest.update(repr((subset.names.tolist(), subset.labels.tolist())).encode())
        for clip in subset.clips:
            digest.update(clip.tobytes())
    return digest.hexdigest()


def _random_places(clips: ClipSet, seed: int) -> Int[np.ndarray, " n"]:
    order = np.random.default_rng(seed).permutation(len(clips))
    return place_in_class(clips.labels[order])[np.argsort(order)]


def _finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Matches a clip's exact name, or else the only name that it can be a spelling of."""
    exact = {name: row for row, name in enumerate(names)}
    loose = collections.defaultdict(list)
    for row, name in enumerate(names):
        loose[_plain(name)].append(row)

    def find(clip: str) -> int | None:
        candidates = loose.get(_plain(clip), [])
        return exact.get(clip, candidates[0] if len(candidates) == 1 else None)

    return find


def _plain(name: str) -> str:
    """`plain_id`, also of the 7.0 that pandas makes of a row number, and of `run.avi.npy`."""
    # A name of zeros alone has the empty id, and an empty cell must not stand for row 0.
    return name and (plain_id(re.sub(r"(?i)\.npy$|(?<=\d)\.0+$", "", name)) or "0")
