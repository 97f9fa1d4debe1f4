"""The minimum by one Cholesky factorisation."""

import functools

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Float

from kgma_jax.problem import Problem, Variables, best_coefficients, objective, reduced_system
from kgma_jax.solvers.interface import (
    MAX_ITERATIONS,
    Solution,
    origin,
    refuse_large,
    status_of,
)


def factorize(problem: Problem) -> Float[Array, "n n"]:
    """The Cholesky factor of the `reduced_system`: NaN if the objective has no minimum."""
    refuse_large(len(problem.weights), "closed_form")
    return jnp.linalg.cholesky(reduced_system(problem), symmetrize_input=False)


def minimum(problem: Problem, factor: Float[Array, "n n"]) -> Variables:
    """F = (U + L + mu eta (K K' + eta I)^-1)^-1 U Y and A = (K'K + eta I)^-1 K' F."""
    scores = cho_solve((factor, True), problem.weights[:, None] * problem.targets)
    return Variables(scores, best_coefficients(problem, scores))


@functools.partial(jax.jit, static_argnames="max_iterations")
def closed_form(
    problem: Problem,
    start: Variables | None = None,
    tolerance: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Solution:
    """The `minimum`, reported as one iteration from `start`."""
    variables = minimum(problem, factorize(problem))
    start = origin(problem) if start is None else start
    trace = jnp.stack([objective(problem, start), objective(problem, variables)])
    status = status_of(jnp.asarray(True), unbounded=~jnp.isfinite(trace[1]))
    return Solution(variables, status, jnp.int32(1), trace)
