"""Names the segments of finished runs in other ways, and prints mAP over 0.3:0.1:0.7 beside KGMA's.

python -m benchmarks.classifiers [--scores FILE] WORKDIR...
"""

import argparse
import dataclasses
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sstap_jax
from sstap_jax.data.dataset import load_dataset
from sstap_jax.data.results import read_results
from sstap_jax.detection import naming
from sstap_jax.detection.class_scores import read_class_scores
from sstap_jax.workdir import read_config


def logistic_regression(examples: naming.Examples, parts: int, strength: float) -> object:
    """On the means of equal parts of a clip. Scaling them is the same as setting C."""

    def pooled(clips: np.ndarray) -> np.ndarray:
        return strength**0.5 * np.hstack([x.mean(axis=1) for x in np.split(clips, parts, axis=1)])

    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    return make_pipeline(FunctionTransformer(pooled), model).fit(examples.clips, examples.targets)


def compare(workdir: Path, scores: Path | None) -> dict[str, float]:
    detector, config = sstap_jax.load(workdir), read_config(workdir)
    dataset = load_dataset(config)
    examples = naming.collect_examples(detector, dataset.labelled, [], config.seed)
    classifiers = {
        f"logistic regression, {parts} parts, C {strength:g}": dataclasses.replace(
            detector.classifier, estimator=logistic_regression(examples, parts, strength)
        )
        for parts, strength in itertools.product((2, 4), (0.01, 0.1, 1))
    } | ({scores.name: read_class_scores(scores)} if scores else {})

    truth = {video.name: video.annotation for video in dataset.scored}
    segments = [found for [found] in detector.localise(dataset.scored, detector.detections)]
    found = {"KGMA": read_results(workdir / "detections.json")}
    for name, classifier in classifiers.items():
        classify = dataclasses.replace(detector, classifier=classifier).classify
        found[name] = dict(zip(truth, map(classify, dataset.scored, segments), strict=True))
    return {
        name: sstap_jax.evaluate(truth, detections, protocol="thumos").scores["mAP"]
        for name, detections in found.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--scores", type=Path, help="a file of video-level class scores")
    parser.add_argument("workdirs", type=Path, nargs="+")
    arguments = parser.parse_args()
    table = pd.DataFrame([compare(workdir, arguments.scores) for workdir in arguments.workdirs])
    print(pd.concat([table, table.agg(["mean", "std"])]).round(1).T.to_string())
