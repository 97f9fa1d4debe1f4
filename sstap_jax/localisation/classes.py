"""Gives a run's detector its classes: from a file of scores if one is named, else from KGMA."""

import dataclasses
from pathlib import Path

from ml_collections import ConfigDict

from sstap_jax.console import console
from sstap_jax.data.dataset import Dataset
from sstap_jax.data.videos import Video
from sstap_jax.detection import naming
from sstap_jax.detection.class_scores import read_class_scores
from sstap_jax.detection.detector import Classifier, Detector
from sstap_jax.errors import InputError, some
from sstap_jax.files import atomic_path, local_copy, read_json, write_json


def check(config: ConfigDict, dataset: Dataset) -> None:
    """Says before training what would spoil the detections after it."""
    wanted = set(naming.class_names(dataset.scored))
    if config.classes.scores:
        rows = read_class_scores(Path(config.classes.scores)).of(x.name for x in dataset.scored)
        known = set().union(*rows)
        if wanted and not known & wanted:
            raise InputError(
                f"{config.classes.scores} has the classes {some(sorted(known), 3)}, and the "
                f"annotations {some(sorted(wanted), 3)}. Use a file made for this data."
            )
    elif lacking := sorted(wanted - set(naming.class_names(dataset.labelled))):
        console.print(
            f"No labelled video holds {some(lacking, 20)}. Those classes cannot be detected, and "
            "count as missed."
        )


def fit(
    config: ConfigDict,
    workdir: Path,
    detector: Detector,
    labelled: list[Video],
    unlabelled: list[Video],
) -> None:
    names = naming.class_names(labelled)
    if names and not config.classes.scores:
        import kgma_jax  # with scikit-learn, which runs without classes need not wait for

        console.print("Fitting KGMA to name the segments.")
        clips, targets, _ = naming.collect_examples(detector, labelled, unlabelled, config.seed)
        if fitted := bool(targets.max() > 0):
            estimator = kgma_jax.KGMA(
                frames=naming.FRAMES, random_state=config.seed, **config.classes.kgma
            )
            with atomic_path(workdir / "classifier.npz") as scratch:
                kgma_jax.save(estimator.fit(clips, targets), scratch)
        about = {"names": names, "purity": naming.class_purity(labelled), "fitted": fitted}
        write_json(workdir / "classes.json", about)


def load(config: ConfigDict, workdir: Path, detector: Detector) -> Detector:
    classifier: Classifier | None = None
    if config.classes.scores:
        classifier = read_class_scores(Path(config.classes.scores))
    elif (workdir / "classes.json").exists():
        import kgma_jax

        about = read_json(workdir / "classes.json")
        try:
            estimator = None
            if about["fitted"]:
                with local_copy(workdir / "classifier.npz") as path:
                    estimator = kgma_jax.load(path)
        except ValueError as error:
            raise InputError(str(error)) from error
        names, purity = about["names"], about["purity"]
        classifier = naming.SegmentClassifier(estimator, names, purity, detector.framing)
    return dataclasses.replace(detector, classifier=classifier)


def external_data(config: ConfigDict) -> str:
    if not config.classes.scores:
        return ""
    return (
        f"Classes come from {Path(config.classes.scores).name}. Such files are made with every "
        "training video's label, so the mAP is not a few-label result."
    )
