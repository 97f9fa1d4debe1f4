"""Checks what users hand to the estimator, and says which clip is wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Int
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from kgma_jax.arrays import float_dtype
from kgma_jax.frames import Clips

_MAX_MAGNITUDE = 1e30  # leaves float32 room to sum a clip's frames


def holds_sequences(clips: Any) -> bool:
    """Whether `clips` is a collection of (frames, width) arrays rather than a table of vectors."""
    if isinstance(clips, np.ndarray) and clips.dtype != object:
        return clips.ndim == 3
    items = clips.array if hasattr(clips, "array") else clips  # a pandas column of arrays
    listed = isinstance(clips, list | tuple | np.ndarray) or items is not clips
    return listed and len(items) > 0 and np.ndim(items[0]) == 2


def check_sequences(clips: Sequence[Any]) -> Clips:
    """Each clip as a finite (frames, width) array of one width."""
    arrays = [np.asarray(clip) for clip in clips]
    for index, clip in enumerate(arrays):
        if clip.ndim != 2 or not clip.size or clip.dtype.kind not in "fiub":
            raise ValueError(
                f"Clip {index} is a {clip.dtype} array of shape {clip.shape}; each clip must be "
                "(frames, features) real numbers, with at least one frame."
            )
        if clip.shape[1] != arrays[0].shape[1]:
            raise ValueError(
                f"Clip {index} has {clip.shape[1]} features a frame, but clip 0 has "
                f"{arrays[0].shape[1]}. Clips must be (frames, features), all of one width."
            )
        if len(bad := unusable_rows(clip)):
            raise _not_finite(f"Frame {bad[0]} of clip {index}")
    return arrays


def check_vectors(vectors: np.ndarray) -> Clips:
    if len(bad := unusable_rows(vectors)):
        raise _not_finite(f"Row {bad[0]} of X")
    return np.asarray(vectors, float_dtype())


def unusable_rows(rows: np.ndarray) -> Int[np.ndarray, " bad"]:
    """The rows that hold NaN, infinity or a magnitude above 1e30."""
    extremes = np.abs(np.array([rows.min(axis=1), rows.max(axis=1)], float))
    return np.flatnonzero(~(extremes <= _MAX_MAGNITUDE).all(axis=0))


def is_unlabelled(y: np.ndarray) -> Bool[np.ndarray, " n"]:
    # numpy turns the -1 of ["run", -1] into text.
    return np.isin(y.astype(str), ["-1", "-1.0"])


def encode_labels(y: Any, clips: int) -> tuple[np.ndarray, Int[np.ndarray, " n"]]:
    """The sorted classes, and each clip's place among them or -1."""
    if y is None:
        raise ValueError("KGMA requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if len(y) != clips:
        raise ValueError(f"X has {clips} clips but y has {len(y)} labels. Mark unlabelled ones -1.")
    for row in np.flatnonzero(np.isin(y.astype(str), ["", "nan", "inf", "None", "<NA>"])):
        if not isinstance(y[row], str) or not y[row]:
            raise ValueError(
                f"The label of clip {row} is {y[row] if str(y[row]) else 'empty'}. "
                "Mark unlabelled clips -1."
            )
    labelled = ~is_unlabelled(y)
    if not labelled.any():
        raise ValueError("Every label is -1. Label at least one clip in each of two classes.")
    classes, places = np.unique(y[labelled], return_inverse=True)
    # Twice over, as scikit-learn warns of regression targets when most labels are distinct.
    check_classification_targets(np.tile(classes, 2))
    if len(classes) < 2:
        raise ValueError(
            f"The labelled clips hold only one class, {classes[0]!s}. Label clips of another; "
            "-1 means unlabelled."
        )
    labels = np.full(clips, -1)
    labels[labelled] = places
    return classes, labels


def _not_finite(place: str) -> ValueError:
    return ValueError(f"{place} holds NaN, infinity or a value above 1e30. Repair or drop it.")
