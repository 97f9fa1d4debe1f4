"""Which thresholds, budgets and instances make up a benchmark's scores."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from sstap_jax.errors import InputError, some
from sstap_jax.metrics.precision import average_precision
from sstap_jax.metrics.recall import RecallCurve, recall_curve
from sstap_jax.segments import Annotation, Predictions, match_ids

# From linspace, as in the official code: its ninth value is just below 0.9.
_ACTIVITYNET = np.linspace(0.5, 0.95, 10)
_PRECISION_THRESHOLDS = np.concatenate([[0.3, 0.4], _ACTIVITYNET])
_BUDGETS = (1, 5, 10, 20, 50, 100, 200, 500, 1000)


class Protocol(NamedTuple):
    recall_thresholds: Float[np.ndarray, " thresholds"]
    most_proposals: int
    averaged_thresholds: Float[np.ndarray, " averaged"]
    ignored_label: str | None = None

    def without_ignored(self, annotations: Mapping[str, Annotation]) -> dict[str, Annotation]:
        """Drops the segments that are neither trained on nor scored."""
        return {
            name: entry.select(entry.labels != self.ignored_label)
            for name, entry in annotations.items()
        }


PROTOCOLS = {
    "activitynet": Protocol(_ACTIVITYNET, 100, _ACTIVITYNET),
    "thumos": Protocol(np.linspace(0.5, 1, 11), 1000, np.linspace(0.3, 0.7, 5), "Ambiguous"),
}


class Evaluation(NamedTuple):
    """`scores` is the object of results.json. `class_ap` averages the protocol's thresholds."""

    scores: dict[str, Any]
    curve: RecallCurve
    class_ap: dict[str, float]


def evaluate(
    truth: Mapping[str, Annotation],
    proposals: Mapping[str, Predictions],
    detections: Mapping[str, Predictions] | None = None,
    protocol: str = "activitynet",
) -> Evaluation:
    """AR and AUC of `proposals` and, if both sides have classes, mAP of `detections`. In percent.

    `detections` defaults to `proposals`. Parts of a recording that were not annotated are left out.
    """
    rules = PROTOCOLS[protocol]
    truth = {
        name: entry.select(entry.covers(entry.segments))
        for name, entry in rules.without_ignored(truth).items()
    }
    labels = np.concatenate([entry.labels for entry in truth.values()])
    if not len(labels):
        raise InputError(f"There is no segment to score against in {some(truth)}.")

    proposals = _scored_part(proposals, truth)
    curve = recall_curve(truth, proposals, rules.recall_thresholds, rules.most_proposals)
    scores: dict[str, Any] = {"protocol": protocol, "videos": len(truth), "instances": len(labels)}
    for budget in _BUDGETS[: _BUDGETS.index(rules.most_proposals) + 1]:
        scores[f"AR@{budget}"] = 100 * float(curve.average[budget - 1])
    scores["AUC"] = 100 * curve.area

    detections = proposals if detections is None else _scored_part(detections, truth)
    if not any(labels) or not _have_labels(detections):
        return Evaluation(scores, curve, {})
    named = {name: entry.select(entry.labels != "") for name, entry in truth.items()}
    by_class = average_precision(named, detections, _PRECISION_THRESHOLDS)
    percent = 100 * np.stack(list(by_class.values()))
    for threshold, mean in zip(_PRECISION_THRESHOLDS, percent.mean(axis=0), strict=True):
        scores[f"mAP@{threshold:.2g}"] = float(mean)
    averaged = np.isclose(_PRECISION_THRESHOLDS[:, None], rules.averaged_thresholds).any(axis=1)
    class_ap = percent[:, averaged].mean(axis=1)
    scores["mAP"] = float(class_ap.mean())
    return Evaluation(scores, curve, dict(zip(by_class, class_ap.tolist(), strict=True)))


def _scored_part(
    results: Mapping[str, Predictions], truth: Mapping[str, Annotation]
) -> dict[str, Predictions]:
    """Under the ground truth's ids, and within what was annotated."""
    ids = match_ids(results, truth)
    if results and not ids:
        raise InputError(
            f"No video of the results ({some(results, 3)}) is in the ground truth "
            f"({some(truth, 3)}). Check the subset and the ids."
        )
    return {
        ids.get(name, name): (
            found.select(truth[ids[name]].covers(found.segments)) if name in ids else found
        )
        for name, found in results.items()
    }


def _have_labels(results: Mapping[str, Predictions]) -> bool:
    filled = {name: found for name, found in results.items() if len(found.scores)}
    unnamed = [name for name, found in filled.items() if found.labels is None]
    if 0 < len(unnamed) < len(filled):
        raise InputError(f"Some results have labels, but not those of {some(unnamed)}. Add them.")
    return not unnamed
