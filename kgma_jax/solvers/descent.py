"""Gradient descent with Barzilai-Borwein steps and a nonmonotone line search, eq. (9) to (14).

It runs in the variables that give the Hessian a unit diagonal, since K'K alone spans more orders
of magnitude than float32 holds.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from kgma_jax.problem import (
    Problem,
    Variables,
    gradient,
    hessian_diagonal,
    hessian_product,
    objective,
)
from kgma_jax.solvers.interface import (
    Solution,
    Status,
    inner,
    origin,
    scaled_norm,
    start_trace,
    status_of,
    stopping_threshold,
)

MEMORY = 10  # M
_STEP_BOUNDS = (1e-15, 1e15)


class Rule(NamedTuple):
    """What tells one Barzilai-Borwein method from another.

    Reference values are held as slack above the current objective. Near the minimum the values
    themselves differ by less than float32 resolves.
    """

    step_size: Callable[[Array, Array, Array], Array]  # (t, BB1, BB2) -> lambda_t
    remember: Callable[[Array, Array], Array]  # (t, slack) -> slack once step t is taken
    slots: int  # how many reference values `remember` keeps
    gamma: float


class _State(NamedTuple):
    iteration: Int[Array, ""]
    variables: Variables
    gradient: Variables
    step_size: Float[Array, ""]
    slack: Float[Array, " slots"]
    objectives: Float[Array, " steps"]
    status: Int[Array, ""]


def descend(
    rule: Rule,
    problem: Problem,
    start: Variables | None,
    tolerance: float | None,
    max_iterations: int,
) -> Solution:
    diagonal, threshold = hessian_diagonal(problem), stopping_threshold(problem, tolerance)

    def status_at(slope: Variables, unbounded: Array) -> Array:
        return status_of(scaled_norm(slope, diagonal) <= threshold, unbounded)

    def is_running(state: _State) -> Array:
        return (state.status == Status.NOT_CONVERGED) & (state.iteration < max_iterations)

    def iterate(state: _State) -> _State:
        direction = jax.tree.map(lambda g, d: -state.step_size * g / d, state.gradient, diagonal)
        bent = hessian_product(problem, direction)
        slope, curvature = inner(state.gradient, direction), inner(direction, bent)

        def change(sigma: Array) -> Array:
            # Exact for a quadratic, so backtracking needs no new matrix product.
            return sigma * slope + sigma**2 / 2 * curvature

        sigma = jax.lax.while_loop(
            lambda sigma: change(sigma) > state.slack.max() + rule.gamma * sigma * slope,
            lambda sigma: sigma / 2,
            jnp.ones_like(slope),
        )
        variables = jax.tree.map(lambda x, d: x + sigma * d, state.variables, direction)
        updated = jax.tree.map(lambda g, h: g + sigma * h, state.gradient, bent)
        # Eq. (11) with s = sigma d and y = sigma H d, where sigma cancels.
        long_step = -state.step_size * slope / curvature
        short_step = curvature / scaled_norm(bent, diagonal)
        iteration = state.iteration + 1
        value = state.objectives[state.iteration] + change(sigma)
        return _State(
            iteration,
            variables,
            updated,
            jnp.clip(rule.step_size(iteration, long_step, short_step), *_STEP_BOUNDS),
            rule.remember(iteration, state.slack - change(sigma)),
            state.objectives.at[iteration].set(value),
            # Where <s, y> < 0 the paper takes its largest step. Here it proves that g is unbounded.
            status_at(updated, unbounded=curvature < 0),
        )

    def restart(carry: tuple[_State, Array]) -> tuple[_State, Array]:
        """The running gradient drifts, so only a fresh one may end the search."""
        state, _ = carry
        slope = gradient(problem, state.variables)
        state = state._replace(
            gradient=slope,
            objectives=state.objectives.at[state.iteration].set(
                objective(problem, state.variables)
            ),
            status=status_at(slope, unbounded=state.status == Status.UNBOUNDED),
        )
        return jax.lax.while_loop(is_running, iterate, state), is_running(state)

    start = origin(problem) if start is None else start
    one = jnp.ones((), problem.features.dtype)
    first = _State(
        jnp.int32(0),
        start,
        start,  # `restart` fills in the gradient and the objective
        one,
        jnp.zeros(rule.slots, one.dtype),
        start_trace(one, max_iterations),
        jnp.int32(Status.NOT_CONVERGED),
    )
    final, _ = jax.lax.while_loop(lambda carry: carry[1], restart, (first, jnp.asarray(True)))
    return Solution(final.variables, final.status, final.iteration, final.objectives)
