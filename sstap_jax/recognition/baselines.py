"""What people use instead of KGMA, each tuned by cross-validation on the labelled clips.

A baseline sees the training clips and then the test clips as rows of one `Views`, with -1 for
every label that it may not know, and returns a class for each row. The semi-supervised ones thus
also learn from the test clips' features, which KGMA does not.
"""

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.preprocessing import KernelCenterer, StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.extmath import randomized_svd

from kgma_jax import KGMA, nearest_neighbours, power_normalize
from kgma_jax.frames import Clips, unit_length
from kgma_jax.grid import label_folds
from kgma_jax.points import resample

Labels = Int[np.ndarray, " n"]
Gram = Float[np.ndarray, "n n"]
Classifier = Callable[[Labels], Labels]

_PENALTIES = (1.0, 10.0, 0.1)  # the first wins a tie
_FOLDS = 3
_COMPONENTS = 100


class Views(NamedTuple):
    """The clips in each form that a baseline takes."""

    pooled: Float[np.ndarray, "n d"]
    flattened: Float[np.ndarray, "n frames*d"] | None  # sequences only
    kernel: Gram  # KGMA's, centred


Baseline = Callable[[Views, Labels], Iterable[Classifier]]  # one classifier for each setting


def pool(clips: Clips) -> Float[np.ndarray, "n d"]:
    """Each sequence's mean and deviation, or the vectors as they are."""
    if isinstance(clips, np.ndarray):
        return clips.astype(np.float32)
    sequences = (clip.astype(np.float32) for clip in clips)
    return np.stack([np.hstack([clip.mean(axis=0), clip.std(axis=0)]) for clip in sequences])


def build_views(clips: Clips, model: KGMA) -> Views:
    flattened = None
    if model.sequences_:
        flattened = np.stack([resample(clip, model.frames).ravel() for clip in clips])
    return Views(
        pool(clips), flattened, KernelCenterer().fit_transform(model.pairwise_kernel(clips))
    )


def tuned(baseline: Baseline, views: Views, labels: Labels) -> Labels:
    """The predictions of the baseline's best setting."""
    with warnings.catch_warnings():
        # A setting that converges slowly is judged by its accuracy like any other.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes|y contains no unlabeled")
        settings = list(baseline(views, labels))
        if len(settings) == 1:
            return settings[0](labels)
        return max(settings, key=lambda classify: held_out_hits(classify, labels))(labels)


def held_out_hits(classify: Classifier, labels: Labels) -> int:
    """How many labels come back when each fold is hidden in turn."""
    folds = label_folds(labels, _FOLDS)
    return sum((classify(np.where(fold, -1, labels)) == labels)[fold].sum() for fold in folds)


def neighbour_graphs(views: Views) -> Iterator[sparse.csr_matrix]:
    """k-nearest-neighbour graphs with self-tuned Gaussian weights, for graph baselines to try."""
    linear = (vectors @ vectors.T for vectors in _scalings(views.pooled))
    for gram in (views.kernel, *linear):
        squared = np.maximum(gram.diagonal()[:, None] + gram.diagonal() - 2 * gram, 0)
        for count in (10, 30):
            neighbours = nearest_neighbours(-squared, count)
            distances = np.take_along_axis(squared, neighbours, axis=1).astype(float)
            weights = np.exp(-4 * distances / (distances.max(axis=1, keepdims=True) + 1e-12))
            rows = np.repeat(np.arange(len(gram)), count)
            graph = sparse.csr_matrix((weights.ravel(), (rows, neighbours.ravel())), gram.shape)
            yield (graph + graph.T) / 2


def applicable(views: Views) -> dict[str, Baseline]:
    """The baselines that suit these features, by name."""
    found: dict[str, Baseline] = {"Linear SVM": _linear_svm(lambda v: _scalings(v.pooled))}
    if views.flattened is not None:
        found["Linear SVM, flattened clip"] = _linear_svm(lambda v: _scalings(v.flattened))
    if views.pooled.min() >= 0:
        found["Linear SVM, power-normalised"] = _linear_svm(
            lambda v: _scalings(power_normalize(v.pooled))
        )
        found["Chi-squared SVM"] = _chi_squared_svm
    return found | {
        "SVM on KGMA's kernel": lambda views, labels: _svms(views.kernel[:, labels >= 0], labels),
        "LabelSpreading": _label_spreading,
        "Self-training": _self_training,
    }


def _scalings(vectors: Float[np.ndarray, "n d"]) -> list[np.ndarray]:
    return [unit_length(vectors), unit_length(StandardScaler().fit_transform(vectors))]


def _svms(columns: Float[np.ndarray, "n labelled"], labels: Labels) -> Iterator[Classifier]:
    """One-against-rest SVMs on a kernel, given its columns at the labelled clips.

    They run on coordinates whose inner products are the kernel, less any negative eigenvalues.
    """
    spectrum, basis = np.linalg.eigh(columns[labels >= 0].astype(float))
    kept = spectrum >= min(spectrum[-1], 1e-6 * spectrum[-1])
    scales = np.sqrt(np.maximum(spectrum[kept] * spectrum.mean(), 1e-30))
    coordinates = columns @ (basis[:, kept] / scales)

    def classify(penalty: float, labels: Labels) -> Labels:
        svm = LinearSVC(C=penalty, dual=True, tol=1e-2, random_state=0)
        return svm.fit(coordinates[labels >= 0], labels[labels >= 0]).predict(coordinates)

    return (functools.partial(classify, penalty) for penalty in _PENALTIES)


def _linear_svm(forms: Callable[..., list[np.ndarray]]) -> Baseline:
    def settings(views: Views, labels: Labels) -> Iterator[Classifier]:
        for vectors in forms(views):
            yield from _svms(vectors @ vectors[labels >= 0].T, labels)

    return settings


def _chi_squared_svm(views: Views, labels: Labels) -> Iterator[Classifier]:
    histograms = views.pooled / (views.pooled.sum(axis=1, keepdims=True) + 1e-30)
    distances = -additive_chi2_kernel(histograms, histograms[labels >= 0])
    for gamma in (1.0, 0.25):
        yield from _svms(np.exp(-gamma * distances / (distances.mean() + 1e-30)), labels)


def _label_spreading(views: Views, _: Labels) -> Iterator[Classifier]:
    def classify(graph: sparse.csr_matrix, alpha: float, labels: Labels) -> Labels:
        spreading = LabelSpreading(kernel=lambda *_: graph, alpha=alpha, max_iter=100)
        return spreading.fit(views.pooled, labels).transduction_

    for graph in neighbour_graphs(views):
        yield from (functools.partial(classify, graph, alpha) for alpha in (0.5, 0.9))


def _self_training(views: Views, _: Labels) -> Iterator[Classifier]:
    """Logistic regression on the leading components of KGMA's kernel."""
    basis, spectrum, _rows = randomized_svd(views.kernel, _COMPONENTS, random_state=0)
    components = unit_length(basis * np.sqrt(spectrum))

    def classify(penalty: float, threshold: float, labels: Labels) -> Labels:
        scaled = components * penalty**0.5  # the same as C, which scikit-learn 1.10 renames
        training = SelfTrainingClassifier(LogisticRegression(), threshold, max_iter=5)
        return training.fit(scaled, labels).predict(scaled)

    for setting in ((10.0, 0.75), (100.0, 0.75), (100.0, 0.95)):
        yield functools.partial(classify, *setting)
