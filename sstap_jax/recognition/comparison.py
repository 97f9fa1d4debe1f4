"""The paper's protocol: KGMA, its variants and the baselines on the same draws of labels."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from kgma_jax import KGMA, SOLVERS, pose
from sstap_jax.recognition import baselines
from sstap_jax.recognition.dataset import ClipSet, Split

MAX_CLIPS = 12_000  # the baselines hold several n x n matrices

VARIANTS: dict[str, dict[str, Any]] = {
    "KSPG": {"solver": "spg"},
    "KALS": {"solver": "als"},
    "KGMA as printed": {"objective": "printed", "beta": None},
}


def accuracy(predicted: np.ndarray, testing: ClipSet) -> float:
    """The percentage of labelled clips that are classified rightly."""
    return 100 * float((predicted == testing.labels)[testing.labelled].mean())


def fit_and_score(model: KGMA, split: Split) -> float:
    model.fit(split.training.clips, split.training.labels)
    return accuracy(model.predict(split.testing.clips), split.testing)


def compare(
    model: KGMA, split: Split, peers: Mapping[str, baselines.Baseline] | None = None
) -> dict[str, float]:
    """Each method's test accuracy on one draw. `peers` adds baselines of the caller's own."""
    training, testing = split
    scores = {"KGMA": fit_and_score(fitted := clone(model), split)}
    for name, changes in VARIANTS.items():
        scores[name] = fit_and_score(clone(model).set_params(**changes), split)
    alone = Split(training.where(training.labelled), testing)
    scores["KGMA, labelled clips alone"] = fit_and_score(clone(model), alone)

    listed = [*training.clips, *testing.clips]
    clips = listed if fitted.sequences_ else np.stack(listed)
    labels = np.full(len(clips), -1)
    known = np.flatnonzero(training.labelled)
    labels[known] = np.searchsorted(fitted.classes_, training.labels[known])

    def score(predicted: baselines.Labels) -> float:
        return accuracy(fitted.classes_[predicted[len(training) :]], testing)

    # What the semi-supervised baselines are given.
    scores["KGMA, test clips in the pool"] = score(clone(model).fit(clips, labels).transduction_)
    views = baselines.build_views(clips, fitted)
    for name, baseline in {**baselines.applicable(views), **(peers or {})}.items():
        scores[name] = score(baselines.tuned(baseline, views, labels))
    return scores


def solver_traces(model: KGMA, training: ClipSet) -> dict[str, np.ndarray]:
    """The objective of the first round under each iterative solver, from one start."""
    embedding, labels = clone(model).embed(training.clips, training.labels)
    task = pose(embedding, labels, model.settings())
    return {
        name.upper(): SOLVERS[name](task.problem, task.start, model.tol, model.max_iter).trace
        for name in ("pbb", "spg", "als")
    }


def summarise(draws: Iterable[Mapping[str, Any]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The mean and the sample deviation over draws, as methods x labels a class."""
    rows = list(draws)
    scores = pd.DataFrame([row["accuracy"] for row in rows])
    groups = scores.groupby(np.array([row["labels_per_class"] for row in rows]))
    return groups.mean().T, groups.std().fillna(0.0).T


def table(draws: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """The summary as text, with the mean over the numbers of labels."""
    means, deviations = summarise(draws)
    cells = means.map("{:.1f}".format) + deviations.map(" +/- {:.1f}".format)
    cells = cells.rename(columns="{} labels".format)
    return cells.assign(Mean=means.mean(axis=1).map("{:.1f}".format))
