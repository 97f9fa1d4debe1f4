"""Average precision of detections."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Bool, Float, Int

from sstap_jax.geometry import overlapping_pairs
from sstap_jax.metrics.recall import best_first
from sstap_jax.segments import Annotation, Predictions


def average_precision(
    truth: Mapping[str, Annotation],
    results: Mapping[str, Predictions],
    thresholds: Float[np.ndarray, " thresholds"],
) -> dict[str, Float[np.ndarray, " thresholds"]]:
    """The AP of each class of `truth`. Detections in other videos are false positives."""
    classes, instances = np.unique(
        np.concatenate([entry.labels for entry in truth.values()]), return_counts=True
    )
    index_of = {label: index for index, label in enumerate(classes)}

    def indices(labels: np.ndarray | None) -> Int[np.ndarray, " count"]:
        return np.array([] if labels is None else [index_of.get(x, -1) for x in labels], int)

    hits, labels, scores = [np.zeros((len(thresholds), 0), bool)], [indices(None)], [np.zeros(0)]
    for name, detections in results.items():
        labels.append(indices(detections.labels))
        scores.append(detections.scores)
        hits.append(np.zeros((len(thresholds), len(detections.scores)), bool))
        if name in truth:
            rows, columns, overlaps = overlapping_pairs(detections.segments, truth[name].segments)
            same = labels[-1][rows] == indices(truth[name].labels)[columns]
            match_detections(
                hits[-1], scores[-1], rows[same], columns[same], overlaps[same], thresholds
            )

    order = best_first(np.concatenate(scores))
    ranked_hits, ranked_labels = (
        np.concatenate(hits, axis=1)[:, order],
        np.concatenate(labels)[order],
    )
    return {
        label: _area(ranked_hits[:, ranked_labels == index], instances[index])
        for label, index in index_of.items()
    }


def match_detections(
    hits: Bool[np.ndarray, "thresholds detections"],
    scores: Float[np.ndarray, " detections"],
    detections: Int[np.ndarray, " pairs"],
    instances: Int[np.ndarray, " pairs"],
    overlaps: Float[np.ndarray, " pairs"],
    thresholds: Float[np.ndarray, " thresholds"],
) -> None:
    """Fills in `hits`: best first, each detection takes the free instance that it overlaps most."""
    order = np.lexsort((-instances, overlaps, detections, scores[detections]))[::-1]
    pairs = list(zip(*(x[order].tolist() for x in (detections, instances, overlaps)), strict=True))
    for row in np.argsort(thresholds):
        threshold = float(thresholds[row])
        pairs = [pair for pair in pairs if pair[2] >= threshold]
        taken_by: dict[int, int] = {}
        matched = None
        for detection, instance, _ in pairs:
            if detection != matched and instance not in taken_by:
                taken_by[instance] = matched = detection
        hits[row, list(taken_by.values())] = True


def _area(
    hits: Bool[np.ndarray, "thresholds ranked"], instances: int
) -> Float[np.ndarray, " thresholds"]:
    """Under the precision-recall curve, with precision made non-increasing."""
    precision = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return (envelope * hits).sum(axis=1) / instances
