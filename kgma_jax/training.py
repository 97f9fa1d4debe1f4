"""Algorithm 1: from embedded clips and a few labels to a classifier."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from kgma_jax.arrays import matmul, pad_rows
from kgma_jax.errors import NotConvergedError, UnboundedError
from kgma_jax.graphs import Graphs, class_graphs
from kgma_jax.landmarks import Embedding
from kgma_jax.problem import Problem, Variables, guaranteed_beta, largest_safe_beta
from kgma_jax.pseudo_labels import balanced_labels, estimate_shares
from kgma_jax.ridge import fit_ridge
from kgma_jax.solvers import SOLVERS, Solution, Status
from kgma_jax.solvers.interface import MAX_ITERATIONS

_LABELLED_WEIGHT = 100.0
_PSEUDO_LABEL_WEIGHT = 1.0
_EDGE_WEIGHT = 0.15
_LARGEST_AUTOMATIC_BETA = 0.1
_BETA_MARGIN = 0.98  # any nearer to singular, and float32 cannot find the minimum
_SMALL = 2048  # clips


class Settings(NamedTuple):
    """The objective and its solver. None chooses a value from the training data."""

    eta: float | None = None
    beta: float | None = None
    mu: float = 10.0
    objective: str = "coupled"
    rounds: int = 4
    solver: str = "pbb"
    tol: float | None = None
    max_iter: int = MAX_ITERATIONS


class Pool(NamedTuple):
    """What each round of pseudo-labels needs beside the last round's scores."""

    unlabelled: Bool[Array, " n"]
    prior: Float[Array, " c"]  # subtracted from every target, so that eta shrinks towards it
    shares: Float[Array, " c"]


class Task(NamedTuple):
    """The first round's problem. Later rounds change only its targets, so one beta suits all."""

    problem: Problem
    pool: Pool
    start: Variables
    rounds: int
    temperature: float


class Fit(NamedTuple):
    coefficients: Float[np.ndarray, "m c"]  # A, one row a landmark
    intercept: Float[np.ndarray, " c"]
    temperature: float
    eta: float
    beta: float
    training_scores: Float[np.ndarray, "n c"]
    solutions: list[Solution]  # one a round


def pose(embedding: Embedding, labels: Int[np.ndarray, " n"], settings: Settings) -> Task:
    """Builds graphs, weights and targets. `labels` holds 0 to c - 1, or -1 for unlabelled."""
    coupled, rows = settings.objective == "coupled", len(embedding.features)
    counts, dtype = np.bincount(labels[labels >= 0]), embedding.features.dtype
    prior = (counts / counts.sum()).astype(dtype)
    ridge = fit_ridge(np.asarray(embedding.features), labels, prior * coupled)
    one_hot = pad_rows(labels[:, None] == np.arange(len(counts)), rows).astype(dtype)
    graphs, weights, targets, pool, start = _first_round(
        embedding.features,
        embedding.neighbours,
        one_hot,
        pad_rows(labels < 0, rows),
        prior,
        ridge.coefficients.astype(dtype),
        coupled,
    )
    eta = ridge.eta if settings.eta is None else settings.eta
    beta = settings.beta
    if beta is None:
        beta = min(float(guaranteed_beta(graphs, weights)) / 2, _LARGEST_AUTOMATIC_BETA)
    scalars = float(eta), float(beta), float(settings.mu), float(coupled)
    problem = Problem(embedding.features, embedding.energies, graphs, weights, targets, *scalars)
    rounds = settings.rounds if coupled and (labels < 0).any() else 1
    return Task(problem, pool, start, rounds, ridge.temperature)


def self_train(task: Task, solve: Callable[[Problem, Variables], Variables]) -> Variables:
    """Solves, makes the predictions the unlabelled clips' targets, and solves again."""
    problem = task.problem
    variables = solve(problem, task.start)
    for _ in range(task.rounds - 1):
        problem = problem._replace(targets=_next_targets(problem, task.pool, variables))
        variables = solve(problem, variables)
    return variables


def fit(embedding: Embedding, labels: Int[np.ndarray, " n"], settings: Settings) -> Fit:
    """Fits KGMA, or raises `UnboundedError` or `NotConvergedError`."""
    task = pose(embedding, labels, settings)
    _refuse_unbounded(task.problem)
    solutions = []

    def solve(problem: Problem, start: Variables) -> Variables:
        small = len(problem.weights) <= _SMALL
        solver = (
            functools.partial(_solve_small, settings.solver) if small else SOLVERS[settings.solver]
        )
        solution = solver(problem, start, settings.tol, settings.max_iter)
        if (status := Status(int(solution.status))) != Status.CONVERGED:
            raise _failure(status, settings)
        solutions.append(solution)
        return solution.variables

    rotated = np.asarray(self_train(task, solve).coefficients)
    intercept = np.asarray(task.pool.prior, float)
    landmarks = len(embedding.kernel_map.column_means)
    return Fit(
        np.asarray(embedding.rotation, float)[:landmarks] @ rotated,
        intercept,
        task.temperature,
        task.problem.eta,
        task.problem.beta,
        np.asarray(embedding.features)[: len(labels)] @ rotated + intercept,
        solutions,
    )


# A small fit is mostly compilation. This level halves the solver's.
@functools.partial(
    jax.jit,
    static_argnames=("solver", "max_iter"),
    compiler_options={"xla_backend_optimization_level": 1},
)
def _solve_small(
    solver: str, problem: Problem, start: Variables, tol: float | None, max_iter: int
) -> Solution:
    return SOLVERS[solver](problem, start, tol, max_iter)


@functools.partial(jax.jit, static_argnames="coupled")
def _first_round(
    features: Float[Array, "n m"],
    neighbours: Int[Array, "n k"],
    one_hot: Float[Array, "n c"],
    unlabelled: Bool[Array, " n"],
    prior: Float[Array, " c"],
    ridge_coefficients: Float[Array, "m c"],
    coupled: bool,
) -> tuple[Graphs, Array, Array, Pool, Variables]:
    scores = matmul(features, ridge_coefficients)
    shares = estimate_shares(scores, unlabelled, prior)
    guesses = jnp.where(unlabelled[:, None], balanced_labels(scores, unlabelled, shares), one_hot)
    graphs = class_graphs(neighbours, guesses.argmax(axis=1), _EDGE_WEIGHT if coupled else 1.0)
    start = Variables(scores, ridge_coefficients)
    if not coupled:
        return (
            graphs,
            jnp.ones_like(scores[:, 0]),
            one_hot,
            Pool(unlabelled, 0 * prior, shares),
            start,
        )
    weights = jnp.where(unlabelled, _PSEUDO_LABEL_WEIGHT, _LABELLED_WEIGHT).astype(scores.dtype)
    targets = guesses - prior * guesses.any(axis=1, keepdims=True)  # padding keeps a zero target
    return graphs, weights, targets, Pool(unlabelled, prior, shares), start


@jax.jit
def _next_targets(problem: Problem, pool: Pool, variables: Variables) -> Float[Array, "n c"]:
    # K A rather than F, which mostly repeats a clip's own last target.
    scores = matmul(problem.features, variables.coefficients)
    guesses = balanced_labels(scores, pool.unlabelled, pool.shares)
    return jnp.where(pool.unlabelled[:, None], guesses - pool.prior, problem.targets)


def _refuse_unbounded(problem: Problem) -> None:
    """Checked beforehand, because a gradient method can also come to rest on a saddle."""
    if problem.beta < float(guaranteed_beta(problem.graphs, problem.weights)):
        return
    if problem.beta > (limit := _BETA_MARGIN * largest_safe_beta(problem)):
        unit = 10.0 ** (math.floor(math.log10(limit)) - 2)
        raise UnboundedError(
            f"beta = {problem.beta:g} can leave the objective without a minimum. The largest safe "
            f"value for these clips is {math.floor(limit / unit) * unit:.3g}. Lower beta, or leave "
            "it unset."
        )


def _failure(status: Status, settings: Settings) -> ValueError:
    if status == Status.UNBOUNDED:
        return UnboundedError(
            f"The solver {settings.solver!r} found no minimum at this precision. Lower beta or mu, "
            "or raise eta."
        )
    return NotConvergedError(
        f"The solver {settings.solver!r} did not converge in {settings.max_iter} iterations. "
        "Raise max_iter or tol, lower mu, or use the solver 'closed_form'."
    )
