"""Predicts a run's scored videos, and writes the results and the report."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import jax
from ml_collections import ConfigDict

from sstap_jax import hosts
from sstap_jax.console import console, print_scores, progress
from sstap_jax.data.dataset import Dataset
from sstap_jax.data.results import read_results, write_results
from sstap_jax.data.sources import is_synthetic
from sstap_jax.detection.detector import Detector
from sstap_jax.errors import InputError
from sstap_jax.files import locate, write_json
from sstap_jax.localisation import classes, gathering
from sstap_jax.localisation.prediction import load
from sstap_jax.localisation.training_data import reread_data
from sstap_jax.metrics import Evaluation, evaluate
from sstap_jax.segments import Predictions
from sstap_jax.workdir import read_config

if TYPE_CHECKING:
    from sstap_jax.report.findings import Findings


def score(
    config: ConfigDict, workdir: Path, detector: Detector, dataset: Dataset, resumed_from: int
) -> None:
    truth, own = dataset.truth(), hosts.own_share(dataset.scored)
    outputs = detector.localise(own, detector.proposals, detector.detections)
    proposals, detections = {}, {}
    with hosts.together(), progress("Predicting", len(own)) as advance:
        for video, (for_recall, for_map) in zip(own, outputs, strict=True):
            # The same count for every video, or the evaluator would favour the long ones.
            scored = for_recall.select(truth[video.name].covers(for_recall.segments))
            proposals[video.name] = scored.select(slice(detector.proposals.count))
            if detector.classifier is not None:
                detections[video.name] = detector.classify(video, for_map)
            advance()
    found = map(gathering.predictions, (proposals, detections))
    hosts.on_leader(_write_outcome, config, workdir, detector, dataset, resumed_from, *found)


def _write_outcome(
    config: ConfigDict,
    workdir: Path,
    detector: Detector,
    dataset: Dataset,
    resumed_from: int,
    proposals: dict[str, Predictions],
    detections: dict[str, Predictions],
) -> None:
    external = classes.external_data(config)
    write_results(workdir / "proposals.json", proposals)
    if detections:
        write_results(workdir / "detections.json", detections, external)

    evaluation = _evaluate(config, dataset, proposals, detections or None)
    about: dict[str, object] = {"devices": jax.device_count(), "resumed_from": resumed_from}
    if evaluation is None:
        counts = {"protocol": config.protocol, "videos": len(dataset.scored), "instances": 0}
        write_json(workdir / "results.json", counts | about)
        console.print("No held-out or test segment is there to score.")
    else:
        if evaluation.class_ap:
            write_json(workdir / "class_ap.json", evaluation.class_ap)
        about |= {"class_scores": external} if external else {}
        about |= {"data": "synthetic"} if is_synthetic(config.data) else {}
        write_json(workdir / "results.json", evaluation.scores | about)
        data = "synthetic data, " if is_synthetic(config.data) else ""
        print_scores(f"{config.method} on {data}{dataset.scored_as}", evaluation.scores)
        if external:
            print(external)

    from sstap_jax.report.findings import Findings  # with matplotlib, which prediction skips

    found = proposals, detections or proposals, evaluation
    Findings(workdir, config, detector, dataset, *found).write_report()
    console.print(f"The run is in {workdir}. Open {workdir / 'report.html'} to look at it.")


def read_findings(workdir: str | PathLike[str]) -> "Findings":
    """A finished SSTAP run's predictions beside the truth. Its data must still be there."""
    from sstap_jax.report.findings import Findings

    config = read_config(workdir := locate(workdir))
    if config.task != "localisation" or not (workdir / "results.json").exists():
        raise InputError(f"{workdir} is not an SSTAP run that has been scored. Train there first.")
    dataset, proposals = reread_data(config, workdir), read_results(workdir / "proposals.json")
    if proposals.keys() != {video.name for video in dataset.scored}:
        raise InputError(f"The scored videos of {workdir} have changed. Run its training again.")
    path = workdir / "detections.json"
    detections = read_results(path) if path.exists() else None
    found = proposals, detections or proposals, _evaluate(config, dataset, proposals, detections)
    return Findings(workdir, config, load(workdir), dataset, *found)


def _evaluate(
    config: ConfigDict,
    dataset: Dataset,
    proposals: dict[str, Predictions],
    detections: dict[str, Predictions] | None,
) -> Evaluation | None:
    truth = dataset.truth()
    if not any(len(entry.segments) for entry in truth.values()):
        return None
    return evaluate(truth, proposals, detections, config.protocol)
