"""KGMA's accuracy on the real clip sets in $SSTAP_DATA. Prints the tables of docs/kgma-results.md.

    python benchmarks/kgma_accuracy.py [baselines] [anchors] [imbalance] [solvers]

`baselines` needs graphlearning, and keeps each finished draw in --workdir.
"""

import argparse
import functools
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from sklearn.svm import LinearSVC

from kgma_jax import KGMA, SOLVERS, Settings, Status, pose
from sstap_jax.recognition import baselines, comparison
from sstap_jax.recognition.dataset import ClipSet, Split
from sstap_jax.recognition.defaults import default_config
from sstap_jax.recognition.run import read_splits
from sstap_jax.recognition.study import Study

SETS = ("jhmdb-deep768", "jhmdb-pose", "utd-mhad")


def poisson_learning() -> dict[str, baselines.Baseline]:
    """graphlearning's Poisson learning on its best graph, told or not that classes are even."""
    import graphlearning

    def classify(graph: object, priors: np.ndarray | None, labels: np.ndarray) -> np.ndarray:
        known = np.flatnonzero(labels >= 0)
        # Its default, conjugate gradients, stalls on a graph with several components.
        model = graphlearning.ssl.poisson(graph, priors, solver="gradient_descent")
        return model.fit_predict(known, labels[known])

    def plain(views: baselines.Views, labels: np.ndarray) -> Iterator[baselines.Classifier]:
        settings = (functools.partial(classify, g, None) for g in baselines.neighbour_graphs(views))
        chosen[:] = [max(settings, key=lambda setting: baselines.held_out_hits(setting, labels))]
        yield from chosen

    def even(_: baselines.Views, labels: np.ndarray) -> Iterator[baselines.Classifier]:
        # On the graph that `plain` has just chosen, since priors take 50 times as long.
        yield functools.partial(classify, chosen[0].args[0], np.ones(labels.max() + 1))

    chosen: list[functools.partial] = []
    return {"Poisson learning": plain, "Poisson learning, equal priors": even}


def open_study(name: str, draws: int, workdir: Path) -> Study:
    folder, config = Path(os.environ["SSTAP_DATA"]) / name, default_config()
    config.data.features = str(next(folder.glob("features*")))
    config.data.labels = str(folder / "labels.csv")
    config.comparison.draws = draws
    return Study(config, read_splits(config), workdir / name)


def against_baselines(study: Study) -> pd.DataFrame:
    return comparison.table(study.compare(poisson_learning()))


def anchors(study: Study) -> pd.DataFrame:
    """On the same draws: the linear SVM as it comes, few landmarks, and no label hidden."""
    ((_, testing),), settings, rows = study.splits, study.config.comparison, []
    ceiling = comparison.fit_and_score(KGMA(), study.splits[0])
    for labels, index in itertools.product(settings.labels_per_class, range(settings.draws)):
        drawn = study.training_set(0, labels, index)
        known = drawn.where(drawn.labelled)
        svm = LinearSVC(dual=False).fit(baselines.pool(known.clips), known.labels)
        untuned = comparison.accuracy(svm.predict(baselines.pool(testing.clips)), testing)
        sparse = comparison.fit_and_score(KGMA(max_landmarks=256), Split(drawn, testing))
        scores = {
            "Linear SVM, untuned": untuned,
            "KGMA, 256 landmarks": sparse,
            "KGMA, every label": ceiling,
        }
        rows.append({"labels_per_class": labels, "accuracy": scores})
    return comparison.table(rows)


def thin_pool(drawn: ClipSet, truth: np.ndarray, shares: np.ndarray, seed: int) -> ClipSet:
    """Keeps every labelled clip, and of each class's unlabelled ones a share, dealt at random."""
    random, kept = np.random.default_rng(seed), drawn.labelled
    for name, share in zip(random.permutation(np.unique(truth)), shares, strict=True):
        pool = random.permutation(np.flatnonzero((truth == name) & ~drawn.labelled))
        kept[pool[: round(share * len(pool))]] = True
    return drawn.where(kept)


def under_imbalance(study: Study) -> pd.DataFrame:
    ((training, testing),), settings, rows = study.splits, study.config.comparison, []
    order = np.linspace(0, 1, len(np.unique(training.labels)))
    pools = {
        "No pool": 0 * order,
        "Half the classes 10:1": np.where(order < 0.5, 1, 0.1),
        "One class 10:1": np.where(order == 0, 1, 0.1),
        "Sliding from 10 to 1": 10**-order,
    }
    for labels, index in itertools.product(settings.labels_per_class, range(settings.draws)):
        drawn = study.training_set(0, labels, index)
        scores = {
            name: comparison.fit_and_score(
                KGMA(), Split(thin_pool(drawn, training.labels, shares, index), testing)
            )
            for name, shares in pools.items()
        }
        rows.append({"labels_per_class": labels, "accuracy": scores})
    return comparison.table(rows)


def solver_agreement(study: Study) -> pd.DataFrame:
    """The worst case over the draws, against the closed form in float64."""
    testing, settings, rows = study.splits[0].testing, study.config.comparison, []
    for labels, index in itertools.product(settings.labels_per_class, range(settings.draws)):
        drawn = study.training_set(0, labels, index)
        data = drawn.clips, drawn.labels
        iterative = KGMA().fit(*data).predict(testing.clips)
        with jax.enable_x64():
            exact = KGMA(solver="closed_form").fit(*data).predict(testing.clips)
            problem = pose(*KGMA().embed(*data), Settings()).problem
            solutions = {name: solve(problem) for name, solve in SOLVERS.items()}
            assert all(solution.status == Status.CONVERGED for solution in solutions.values())
            lowest = solutions.pop("closed_form").trace[-1]
            gaps = {name: abs(found.trace[-1] / lowest - 1) for name, found in solutions.items()}
        rows.append(gaps | {"float32 PBB disagrees (%)": 100 * np.mean(iterative != exact)})
    return pd.DataFrame(rows).max().to_frame("Worst").map("{:.1g}".format)


def main() -> None:
    parts = {
        "baselines": against_baselines,
        "anchors": anchors,
        "imbalance": under_imbalance,
        "solvers": solver_agreement,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--workdir", type=Path, default=Path("runs/kgma_accuracy"))
    arguments = parser.parse_args()
    for name, part in itertools.product(arguments.sets, arguments.parts or parts):
        table = parts[part](open_study(name, arguments.draws, arguments.workdir))
        print(f"{name}: {part}\n{table.to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
