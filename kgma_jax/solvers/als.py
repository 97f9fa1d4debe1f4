"""Alternating least squares, the solver of the paper's KALS."""

import functools

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_factor, cho_solve

from kgma_jax.arrays import matmul
from kgma_jax.problem import (
    Problem,
    Variables,
    best_coefficients,
    gradient,
    hessian_diagonal,
    objective,
    score_system,
)
from kgma_jax.solvers.interface import (
    MAX_ITERATIONS,
    Solution,
    Status,
    origin,
    refuse_large,
    scaled_norm,
    start_trace,
    status_of,
    stopping_threshold,
)


@functools.partial(jax.jit, static_argnames="max_iterations")
def als(
    problem: Problem,
    start: Variables | None = None,
    tolerance: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Solution:
    """Alternates F = (U + L + mu I)^-1 (U Y + mu K A) and A = (K'K + eta I)^-1 K' F."""
    refuse_large(len(problem.weights), "als")
    factor = cho_factor(score_system(problem), lower=True)
    diagonal, threshold = hessian_diagonal(problem), stopping_threshold(problem, tolerance)

    def iterate(state: Solution) -> Solution:
        fitted = matmul(problem.features, state.variables.coefficients)
        pull = problem.weights[:, None] * problem.targets + problem.coupling * problem.mu * fitted
        scores = cho_solve(factor, pull)
        variables = Variables(scores, best_coefficients(problem, scores))
        value, iteration = objective(problem, variables), state.iterations + 1
        stationary = scaled_norm(gradient(problem, variables), diagonal) <= threshold
        # Without a minimum either the factorisation fails or the iterates grow until they overflow.
        status = status_of(stationary, unbounded=~jnp.isfinite(value))
        return Solution(variables, status, iteration, state.objectives.at[iteration].set(value))

    start = origin(problem) if start is None else start
    trace = start_trace(objective(problem, start), max_iterations)
    return jax.lax.while_loop(
        lambda state: (state.status == Status.NOT_CONVERGED) & (state.iterations < max_iterations),
        iterate,
        Solution(start, jnp.int32(Status.NOT_CONVERGED), jnp.int32(0), trace),
    )
