"""Average recall against the average number of proposals."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from sstap_jax.geometry import overlapping_pairs
from sstap_jax.segments import Annotation, Predictions


class RecallCurve(NamedTuple):
    """`recall[i, n - 1]` is the share of instances found at threshold i with n proposals."""

    recall: Float[np.ndarray, "thresholds most"]

    @property
    def average(self) -> Float[np.ndarray, " most"]:
        return self.recall.mean(axis=0)

    @property
    def area(self) -> float:
        """The curve starts at one proposal, so a perfect result has 0.99 with `most` = 100."""
        return float(np.trapezoid(self.average) / len(self.average))


def best_first(scores: Float[np.ndarray, " count"]) -> Int[np.ndarray, " count"]:
    """The official order: among equal scores, later entries come first."""
    return np.argsort(scores, kind="stable")[::-1]


def recall_curve(
    truth: Mapping[str, Annotation],
    results: Mapping[str, Predictions],
    thresholds: Float[np.ndarray, " thresholds"],
    most: int = 100,
) -> RecallCurve:
    """Recall with 1 to `most` proposals a video on average.

    This is not top-n: a video's share of the budget follows how many proposals it submitted. The
    arithmetic is in the official order, because flooring makes the result depend on rounding.
    """
    truth = {name: entry for name, entry in truth.items() if len(entry.segments)}
    counts = {name: len(predictions.scores) for name, predictions in results.items()}
    ratio = most * float(len(truth)) / max(sum(counts.values()), 1)
    kept = {name: min(int(counts[name] * ratio), counts[name]) for name in truth if name in counts}
    shares = np.arange(1, most + 1) / most * (most * float(len(truth)) / max(sum(kept.values()), 1))

    newly_found = np.zeros((len(thresholds), most + 1))
    for name, count in kept.items():
        instances = truth[name].segments
        proposals = results[name].segments[best_first(results[name].scores)[:count]]
        ranks, found, overlaps = overlapping_pairs(proposals, instances)
        first_rank = np.full((len(instances), len(thresholds)), count)
        np.minimum.at(
            first_rank, found, np.where(overlaps[:, None] >= thresholds, ranks[:, None], count)
        )
        budgets = np.minimum((count * shares).astype(int), count)
        first_point = np.searchsorted(budgets, first_rank, side="right")
        np.add.at(newly_found, (np.arange(len(thresholds)), first_point), 1)
    total = sum(len(entry.segments) for entry in truth.values())
    return RecallCurve(newly_found[:, :most].cumsum(axis=1) / total)
