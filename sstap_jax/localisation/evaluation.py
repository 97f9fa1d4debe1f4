"""Scores a result file against an annotation file."""

from pathlib import Path

from sstap_jax.console import console
from sstap_jax.data.annotations import read_annotations
from sstap_jax.data.results import read_results
from sstap_jax.data.timing import check_unit
from sstap_jax.errors import InputError, some
from sstap_jax.metrics import Evaluation, evaluate
from sstap_jax.segments import in_subset, match_ids


def evaluate_files(
    annotations: Path, results: Path, subset: str | None, protocol: str = "activitynet"
) -> Evaluation:
    truth, found = read_annotations(annotations), read_results(results)
    subsets = sorted({entry.subset for entry in truth.values()})
    if subset is None and len(subsets) > 1:
        raise InputError(
            f"{annotations} has the subsets {some(subsets)}. Choose one with --subset."
        )
    try:
        truth = truth if subset is None else in_subset(truth, subset, "--subset")
        ids = match_ids(found, truth)
        durations = {name: entry.duration for name, entry in truth.items()}
        check_unit(annotations, {name: entry.segments for name, entry in truth.items()}, durations)
        check_unit(results, {ids[name]: found[name].segments for name in ids}, durations)
        evaluation = evaluate(truth, found, protocol=protocol)
    except InputError as error:
        raise InputError(f"Cannot score {results} against {annotations}. {error}") from error

    if not any(len(one.scores) for one in found.values()):
        console.print(f"{results} holds no prediction, so every instance counts as missed.")
    if outside := sorted(found.keys() - ids.keys()):
        console.print(
            f"Not in the ground truth: {some(outside)}. As in the official evaluator, their "
            "results use up the budget of proposals and count as false detections."
        )
    if backwards := sum((x.segments[:, 1] < x.segments[:, 0]).sum() for x in found.values()):
        console.print(
            f"{backwards} segments of {results} end before they start, and match nothing."
        )
    labels = {label for one in found.values() if one.labels is not None for label in one.labels}
    if evaluation.class_ap and (unknown := sorted(labels - evaluation.class_ap.keys())):
        console.print(f"Classes with no instance in the ground truth, left out: {some(unknown)}.")
    return evaluation
