"""The recall that a flawless network would reach with a run's steps and longest proposal."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from sstap_jax.data.videos import Framing, Video
from sstap_jax.geometry import tiou

_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_TOLERATED_LOSS = 5  # points of average recall
_COVERED_SHARE = 0.98
_ENOUGH_STEPS = 8  # an action of so many steps loses about 8 points to the grid


class Ceiling(NamedTuple):
    """In percent: recall at tIoU 0.5, and its mean over 0.5:0.05:0.95. `advice` would lift it."""

    at_half: float
    average: float
    advice: list[str]

    def __str__(self) -> str:
        figures = (
            f"Recall ceiling on the labelled segments: {self.at_half:.1f}% at tIoU 0.5, "
            f"{self.average:.1f}% averaged over 0.5 to 0.95."
        )
        return "\n".join([figures, *self.advice])


def best_overlaps(
    segments: Float[np.ndarray, "count 2"], max_duration: float
) -> Float[np.ndarray, " count"]:
    """Each segment's highest tIoU with a map cell, which starts at a step next to its start."""
    near = np.stack([np.floor(segments), np.ceil(segments)], axis=1)
    starts = near[:, :, None, 0]
    ends = near[:, None, :, 1].clip(starts + 1, starts + max_duration)
    cells = np.stack(np.broadcast_arrays(starts, ends), axis=-1)
    return tiou(segments[:, None, None], cells).max(axis=(1, 2))


def recall_ceiling(labelled: list[Video], framing: Framing) -> Ceiling:
    entries = [(video, video.annotation.segments) for video in labelled if video.annotation]
    steps = np.concatenate([times / framing.step_seconds(video) for video, times in entries])
    lengths, longest = np.diff(steps)[:, 0], framing.max_duration
    recalls, uncapped = (
        100 * (best_overlaps(steps, limit)[:, None] >= _THRESHOLDS - 1e-9).mean(axis=0)
        for limit in (longest, math.inf)
    )
    advice, pooling = [], framing.snippets_per_step
    if uncapped.mean() - recalls.mean() > _TOLERATED_LOSS:
        needed = math.ceil(np.quantile(lengths, _COVERED_SHARE, method="higher"))
        remedy = f"Set model.max_duration={needed}"
        if pooling is not None:
            remedy += (
                f" and data.window={max(2 * needed, framing.window)} or, at less cost, "
                f"data.snippets_per_step={math.ceil(pooling * needed / longest)}"
            )
        advice.append(
            f"{np.mean(lengths > longest):.0%} of them are longer than the longest proposal "
            f"({longest} steps). {remedy}."
        )
    if 100 - uncapped.mean() > 4 * _TOLERATED_LOSS:
        median = np.median(lengths)
        if pooling is None:
            remedy = "Set data.rescale=false, so that windows slide over each video"
        elif pooling > 1:
            remedy = f"Lower data.snippets_per_step from {pooling:g}"
        else:
            remedy = f"Extract features {math.ceil(max(_ENOUGH_STEPS / median, 2))} times as often"
        advice.append(f"The steps are coarse: half of them last {median:.2g} or fewer. {remedy}.")
    return Ceiling(float(recalls[0]), float(recalls.mean()), advice)
