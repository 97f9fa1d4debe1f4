"""The objective that every solver minimises:

    g(F, A) = tr(F' L F) + tr((F - Y)' U (F - Y)) + mu (|K A - T|^2 + eta |A|^2),  L = Lw - beta Lb

T is F in the coupled objective. In eq. (8) as printed it is Y, which leaves A, and so every
prediction, independent of the graphs, beta and mu.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jaxtyping import Array, Float

from kgma_jax.arrays import matmul
from kgma_jax.graphs import Graphs, apply_laplacian, degrees, dense_laplacian

# The most clips for which an n x n system is ever formed.
DENSE_LIMIT = 8192


class Variables(NamedTuple):
    scores: Float[Array, "n c"]  # F
    coefficients: Float[Array, "m c"]  # A


class Problem(NamedTuple):
    """One instance of the objective.

    `features` is K V, where the rotation V makes its columns orthogonal, and `energies` holds
    their squared lengths. Rotating A likewise leaves g unchanged and makes K'K diagonal.
    """

    features: Float[Array, "n m"]
    energies: Float[Array, " m"]
    graphs: Graphs
    weights: Float[Array, " n"]  # the diagonal of U
    targets: Float[Array, "n c"]  # Y
    eta: float
    beta: float
    mu: float
    coupling: float = 1.0  # T = coupling F + (1 - coupling) Y

    @property
    def edges(self) -> Float[Array, "n k"]:
        return self.graphs.within - self.beta * self.graphs.between

    def regression_targets(self, scores: Float[Array, "n c"]) -> Float[Array, "n c"]:
        return self.coupling * scores + (1 - self.coupling) * self.targets


def objective(problem: Problem, variables: Variables) -> Float[Array, ""]:
    """g(F, A)."""
    scores, coefficients = variables
    misfit = matmul(problem.features, coefficients) - problem.regression_targets(scores)
    return (
        jnp.sum(scores * apply_laplacian(problem.graphs.neighbours, problem.edges, scores))
        + jnp.sum(problem.weights[:, None] * (scores - problem.targets) ** 2)
        + problem.mu * (jnp.sum(misfit**2) + problem.eta * jnp.sum(coefficients**2))
    )


def gradient(problem: Problem, variables: Variables) -> Variables:
    """dg/dF = 2 (L F + U (F - Y) - mu (K A - F)) and dg/dA = 2 mu (K'(K A - T) + eta A)."""
    scores, coefficients = variables
    misfit = matmul(problem.features, coefficients) - problem.regression_targets(scores)
    by_scores = (
        apply_laplacian(problem.graphs.neighbours, problem.edges, scores)
        + problem.weights[:, None] * (scores - problem.targets)
        - problem.coupling * problem.mu * misfit
    )
    by_coefficients = problem.mu * (correlate(problem, misfit) + problem.eta * coefficients)
    return Variables(2 * by_scores, 2 * by_coefficients)


def hessian_product(problem: Problem, direction: Variables) -> Variables:
    """H d. With Y = 0 the objective is d' H d / 2."""
    return gradient(problem._replace(targets=jnp.zeros_like(problem.targets)), direction)


def hessian_diagonal(problem: Problem) -> Variables:
    """The diagonal of H as columns, leaving out Lb so that it is positive for every beta."""
    within = degrees(problem.graphs.neighbours, problem.graphs.within)
    by_scores = problem.weights + within + problem.coupling * problem.mu
    by_coefficients = problem.mu * (problem.energies + problem.eta)
    return Variables(2 * by_scores[:, None], 2 * by_coefficients[:, None])


def correlate(problem: Problem, values: Float[Array, "n c"]) -> Float[Array, "m c"]:
    """K' values, without transposing the large operand."""
    return matmul(values.T, problem.features).T


def best_coefficients(problem: Problem, scores: Float[Array, "n c"]) -> Float[Array, "m c"]:
    """The minimum over A for fixed F: (K'K + eta I)^-1 K' T."""
    correlations = correlate(problem, problem.regression_targets(scores))
    return correlations / (problem.energies + problem.eta)[:, None]


def score_system(problem: Problem) -> Float[Array, "n n"]:
    """U + L + mu I: half the Hessian in F for fixed A."""
    laplacian = dense_laplacian(problem.graphs.neighbours, problem.edges)
    return laplacian + jnp.diag(problem.weights + problem.coupling * problem.mu)


@jax.jit
def reduced_system(problem: Problem) -> Float[Array, "n n"]:
    """U + L + mu eta (K K' + eta I)^-1: half the Hessian in F once A is minimised out.

    The objective has a minimum exactly when this is positive definite.
    """
    smoother = matmul(problem.features / (problem.energies + problem.eta), problem.features.T)
    return score_system(problem) - problem.coupling * problem.mu * smoother


@jax.jit
def guaranteed_beta(graphs: Graphs, weights: Float[Array, " n"]) -> Float[Array, ""]:
    """min_i U_ii / (2 Db_ii). Below it U - beta Lb is diagonally dominant, so g has a minimum."""
    return jnp.min(weights / (2 * degrees(graphs.neighbours, graphs.between)))


def largest_safe_beta(problem: Problem) -> float:
    """The beta at which g stops having a minimum: 1 / the top eigenvalue of (Lb, system at 0).

    Past `DENSE_LIMIT` clips it is `guaranteed_beta`, which is smaller.
    """
    clips = len(problem.weights)
    if clips > DENSE_LIMIT:
        return float(guaranteed_beta(problem.graphs, problem.weights))
    (top,) = scipy.linalg.eigvalsh(
        np.asarray(dense_laplacian(problem.graphs.neighbours, problem.graphs.between), float),
        np.asarray(reduced_system(problem._replace(beta=0.0)), float),
        subset_by_index=(clips - 1, clips - 1),
    )
    return float(1 / top) if top > 0 else np.inf
