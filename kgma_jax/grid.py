"""The paper's grid over eta, beta and mu, scored by holding out labelled training clips."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from sklearn.base import clone

from kgma_jax.arrays import matmul
from kgma_jax.devices import on_each_device, replicate, split_rows
from kgma_jax.errors import UnboundedError
from kgma_jax.estimator import KGMA
from kgma_jax.problem import Problem
from kgma_jax.ridge import place_in_class
from kgma_jax.solvers.closed_form import factorize, minimum
from kgma_jax.solvers.interface import origin
from kgma_jax.training import Pool, Task, pose, self_train

PAPER_GRID = tuple(10.0**power for power in range(-4, 5))
MAX_CLIPS = 4096  # a batch holds one n x n factor for each beta


class GridResult(NamedTuple):
    """Held-out scores for each cell; NaN where the objective has no minimum."""

    etas: Sequence[float]
    betas: Sequence[float]
    mus: Sequence[float]
    accuracy: Float[np.ndarray, "etas betas mus"]
    squared_error: Float[np.ndarray, "etas betas mus"]

    @property
    def unbounded(self) -> Bool[np.ndarray, "etas betas mus"]:
        return np.isnan(self.accuracy)

    @property
    def best(self) -> dict[str, float]:
        """The most accurate cell. Few labels leave many ties, which the squared error settles."""
        if self.unbounded.all():
            raise UnboundedError("No cell of the grid has a minimum. Add smaller values of beta.")
        order = np.lexsort((self.squared_error.ravel(), -self.accuracy.ravel()))
        i, j, k = np.unravel_index(order[0], self.accuracy.shape)
        return {"eta": self.etas[i], "beta": self.betas[j], "mu": self.mus[k]}


def grid_search(
    model: KGMA,
    X: Any,
    y: Any,
    etas: Sequence[float] = PAPER_GRID,
    betas: Sequence[float] = PAPER_GRID,
    mus: Sequence[float] = PAPER_GRID,
    folds: int = 3,
    on_batch: Callable[[], None] = lambda: None,
) -> GridResult:
    """Scores `model` at every cell, hiding each fold's labels in turn.

    The kernel and each fold's graphs are computed once. Each device takes one (eta, mu) at a time
    and solves all its betas in one batch; `on_batch` is called for each such pair.
    """
    if len(y) > MAX_CLIPS:
        raise ValueError(f"The grid takes at most {MAX_CLIPS} clips, not {len(y)}. Use a subset.")
    if folds < 2 or min(*etas, *mus) <= 0 or min(betas) < 0:
        raise ValueError("The grid needs 2 folds or more, eta > 0, mu > 0 and beta >= 0.")
    embedding, labels = clone(model).embed(X, y)
    held_out = label_folds(labels, folds)
    if not held_out:
        raise ValueError("The grid holds labels out, so some class needs at least two.")
    tasks = [
        pose(embedding, np.where(rows, -1, labels), model.settings())
        for rows in [*held_out, np.zeros(len(labels), bool)]
    ]
    truth = np.concatenate([labels[rows] for rows in held_out])
    accuracy, squared_error = np.empty((2, len(etas), len(betas), len(mus)))
    pairs = np.array(list(itertools.product(etas, mus)), embedding.features.dtype)
    solved = [_solve_pairs(task, pairs, np.asarray(betas, pairs.dtype)) for task in tasks]
    for (i, k), *by_fold, on_all_labels in zip(
        np.ndindex(len(etas), len(mus)), *solved, strict=True
    ):
        scores = np.hstack(
            [
                all_rows[:, rows.nonzero()[0]]
                for all_rows, rows in zip(by_fold, held_out, strict=True)
            ]
        ).astype(float)
        errors = ((scores - np.eye(scores.shape[-1])[truth]) ** 2).sum(axis=2).mean(axis=1)
        # The final fit has other graphs than any fold, and needs a minimum too.
        bounded = np.isfinite(errors) & np.isfinite(on_all_labels).all(axis=(1, 2))
        accuracy[i, :, k] = np.where(bounded, (scores.argmax(axis=2) == truth).mean(axis=1), np.nan)
        squared_error[i, :, k] = np.where(bounded, errors, np.nan)
        on_batch()
    return GridResult(tuple(etas), tuple(betas), tuple(mus), accuracy, squared_error)


def label_folds(labels: Int[np.ndarray, " n"], folds: int) -> list[Bool[np.ndarray, " n"]]:
    """Stratified folds of the labelled clips. The only example of a class is in none."""
    eligible = (labels >= 0) & (np.bincount(labels + 1)[labels + 1] > 1)
    fold = place_in_class(labels) % folds
    return [eligible & (fold == index) for index in np.unique(fold[eligible])]


def _solve_pairs(
    task: Task, pairs: Float[np.ndarray, "pairs 2"], betas: Float[np.ndarray, " betas"]
) -> Iterator[Float[np.ndarray, "betas n c"]]:
    """The scores at each (eta, mu) in turn."""
    common, devices = replicate((task.problem, task.pool, betas)), jax.local_device_count()
    for start in range(0, len(pairs), devices):
        batch = pairs[start : start + devices]
        filled = split_rows(np.resize(batch, (devices, 2)))  # spare devices repeat a pair
        yield from np.asarray(on_each_device(_scores, filled, common, task.rounds))[: len(batch)]


def _scores(
    pair: Float[Array, "1 2"], common: tuple[Problem, Pool, Float[Array, " betas"]], rounds: int
) -> Float[Array, "1 betas n c"]:
    (eta, mu), (problem, pool, betas) = pair[0], common

    def at(beta: Any) -> Array:
        cell = problem._replace(eta=eta, beta=beta, mu=mu)
        factor = factorize(cell)
        task = Task(cell, pool, origin(cell), rounds, temperature=1.0)
        variables = self_train(task, lambda problem, _: minimum(problem, factor))
        return matmul(problem.features, variables.coefficients) + pool.prior

    return jax.vmap(at)(betas)[None]
