"""What every solver takes and returns, and the stopping test that they share."""

import enum
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from kgma_jax.problem import DENSE_LIMIT, Problem, Variables, correlate, hessian_diagonal

MAX_ITERATIONS = 2000


class Status(enum.IntEnum):
    CONVERGED = 0
    NOT_CONVERGED = 1
    UNBOUNDED = 2


class Solution(NamedTuple):
    variables: Variables
    status: Int[Array, ""]
    iterations: Int[Array, ""]
    objectives: Float[Array, " max_iterations+1"]  # NaN after the last iteration

    @property
    def trace(self) -> Float[np.ndarray, " iterations+1"]:
        """The objective at the start and after each iteration."""
        return np.asarray(self.objectives)[: int(self.iterations) + 1]


class Solver(Protocol):
    def __call__(
        self,
        problem: Problem,
        start: Variables | None = None,
        tolerance: float | None = None,
        max_iterations: int = MAX_ITERATIONS,
    ) -> Solution: ...


def origin(problem: Problem) -> Variables:
    """F = 0, A = 0."""
    (n, m), classes = problem.features.shape, problem.targets.shape[1]
    dtype = problem.features.dtype
    return Variables(jnp.zeros((n, classes), dtype), jnp.zeros((m, classes), dtype))


def inner(left: Variables, right: Variables) -> Float[Array, ""]:
    return jnp.sum(left.scores * right.scores) + jnp.sum(left.coefficients * right.coefficients)


def scaled_norm(vector: Variables, diagonal: Variables) -> Float[Array, ""]:
    """v' D^-1 v: a gradient's squared length in the variables that give H a unit diagonal."""
    return inner(vector, jax.tree.map(jnp.divide, vector, diagonal))


def stopping_threshold(problem: Problem, tolerance: float | None) -> Float[Array, ""]:
    """Epsilon of the KKT test (9), |dg/dF|^2 + |dg/dA|^2 <= epsilon, in the `scaled_norm`.

    It is tolerance^2 times that norm at the origin, because a fixed epsilon is out of float32's
    reach on one problem and loose on the next.
    """
    if tolerance is None:
        tolerance = 1e-8 if problem.features.dtype == jnp.float64 else 1e-5
    at_origin = Variables(
        2 * problem.weights[:, None] * problem.targets,
        2 * problem.mu * (1 - problem.coupling) * correlate(problem, problem.targets),
    )
    return tolerance**2 * scaled_norm(at_origin, hessian_diagonal(problem))


def status_of(converged: Array, unbounded: Array) -> Int[Array, ""]:
    bounded = jnp.where(converged, Status.CONVERGED.value, Status.NOT_CONVERGED.value)
    return jnp.where(unbounded, Status.UNBOUNDED.value, bounded).astype(jnp.int32)


def start_trace(value: Float[Array, ""], max_iterations: int) -> Float[Array, " steps"]:
    return jnp.full(max_iterations + 1, jnp.nan, value.dtype).at[0].set(value)


def refuse_large(clips: int, solver: str) -> None:
    if solver in ("als", "closed_form") and clips > DENSE_LIMIT:
        raise ValueError(
            f"The solver {solver!r} factorises an n x n matrix and takes at most {DENSE_LIMIT} "
            "clips. Use the solver 'pbb'."
        )
