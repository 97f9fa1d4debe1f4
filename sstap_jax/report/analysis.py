"""Which detections are right, which threshold serves best, and which lengths are found."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from sstap_jax.geometry import overlapping_pairs
from sstap_jax.metrics.precision import match_detections
from sstap_jax.metrics.recall import best_first
from sstap_jax.segments import Annotation, Predictions

MATCHING_TIOU = 0.5


class Matching(NamedTuple):
    """Matching goes best first, so it holds for every score threshold.

    Attributes:
        scores: Of the detections.
        hits: Whether each took an instance.
        scored: Whether each lies in an annotated part.
        found_at: For each instance, the score of the detection that found it, or -inf.
    """

    scores: Float[np.ndarray, " detections"]
    hits: Bool[np.ndarray, " detections"]
    scored: Bool[np.ndarray, " detections"]
    found_at: Float[np.ndarray, " instances"]


class LengthRecall(NamedTuple):
    """Bin i holds the instances that last from `edges[i]` seconds up to `edges[i + 1]`."""

    edges: Float[np.ndarray, " bins+1"]
    instances: Int[np.ndarray, " bins"]
    recall: dict[int, Float[np.ndarray, " bins"]]


def match(truth: Annotation, found: Predictions) -> Matching:
    """As for AP at tIoU 0.5. Classes must agree where both sides have one."""
    scored = truth.covers(found.segments)
    rows, columns, overlaps = overlapping_pairs(found.segments, truth.segments)
    fits = scored[rows] & (overlaps >= MATCHING_TIOU)
    if found.labels is not None:
        fits &= (found.labels[rows] == truth.labels[columns]) | (truth.labels[columns] == "")
    rows, columns, hits = rows[fits], columns[fits], np.zeros((1, len(found.scores)), bool)
    match_detections(hits, found.scores, rows, columns, overlaps[fits], np.array([MATCHING_TIOU]))
    found_at = np.full(len(truth.segments), -np.inf)
    np.maximum.at(found_at, columns, np.where(hits[0, rows], found.scores[rows], -np.inf))
    return Matching(found.scores, hits[0], scored, found_at)


def best_threshold(matchings: Collection[Matching]) -> float | None:
    """The score from which on detections give the highest F1. None if none of them is right."""
    if not any(one.hits.any() for one in matchings):
        return None
    scores, hits, scored, found_at = map(np.concatenate, zip(*matchings, strict=True))
    order = best_first(scores[scored])
    ranked, right = scores[scored][order], hits[scored][order].cumsum()
    f1 = 2 * right / (np.arange(1, len(right) + 1) + len(found_at))
    below = np.append(ranked[1:], 0)
    last = np.where(below < ranked, f1, 0).argmax()  # no threshold separates equal scores
    # In the middle of the gap, or a new video's right detections could fall just short of it.
    return float(ranked[last] + below[last]) / 2


def length_recall(
    truth: Mapping[str, Annotation],
    proposals: Mapping[str, Predictions],
    thresholds: Float[np.ndarray, " thresholds"],
    budgets: Iterable[int] = (10, 100),
) -> LengthRecall:
    """Recall with each video's best `budgets` proposals, averaged over `thresholds`.

    Lengths double from bin to bin. The outer bins are open, and an empty bin has NaN.
    """
    lengths = np.concatenate([np.diff(entry.segments)[:, 0] for entry in truth.values()])
    low, high = np.log2(np.quantile(lengths.clip(2**-6), [0.05, 0.95]))
    edges = np.array([0, *2 ** np.arange(np.ceil(low), np.floor(high) + 1), np.inf])
    bins = np.digitize(lengths, edges[1:-1])
    instances = np.bincount(bins, minlength=len(edges) - 1)
    best: dict[int, list[np.ndarray]] = {budget: [] for budget in budgets}
    for name, entry in truth.items():
        found = proposals.get(name, Predictions(np.zeros((0, 2)), np.zeros(0)))
        ranked = found.segments[best_first(found.scores)]
        ranks, columns, overlaps = overlapping_pairs(ranked, entry.segments)
        for budget, parts in best.items():
            parts.append(np.zeros(len(entry.segments)))
            np.maximum.at(parts[-1], columns, overlaps * (ranks < budget))
    recall = {}
    for budget, parts in best.items():
        shares = (np.concatenate(parts)[:, None] >= thresholds).mean(axis=1)
        total = np.bincount(bins, shares, len(instances))
        recall[budget] = total / np.where(instances, instances, np.nan)
    return LengthRecall(edges, instances, recall)


def cosine_similarity(
    features: Float[np.ndarray, "time channels"],
) -> Float[np.ndarray, "time time"]:
    unit = features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-12)
    return unit @ unit.T
