"""Projected Barzilai-Borwein, the paper's solver."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array

from kgma_jax.problem import Problem, Variables
from kgma_jax.solvers.descent import MEMORY, Rule, descend
from kgma_jax.solvers.interface import MAX_ITERATIONS, Solution

_GAMMA = 0.1
_TAU = 0.3


def _alternate(iteration: Array, long_step: Array, short_step: Array) -> Array:
    """Eq. (13): BB1 on odd iterations, BB2 on even ones."""
    return jnp.where(iteration % 2 == 1, long_step, short_step)


def _weighted_average(iteration: Array, slack: Array) -> Array:
    """Eq. (15) less g_t: C_t - g_t = w (C_(t-1) - g_t) / (w + 1), with w = tau min(t - 1, M)."""
    weight = _TAU * jnp.minimum(iteration - 1, MEMORY).astype(slack.dtype)
    return slack * weight / (weight + 1)


@functools.partial(jax.jit, static_argnames="max_iterations")
def pbb(
    problem: Problem,
    start: Variables | None = None,
    tolerance: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Solution:
    """Alternating BB steps, each halved until g <= C_t + gamma sigma <grad g, d>, eq. (14)."""
    rule = Rule(_alternate, _weighted_average, slots=1, gamma=_GAMMA)
    return descend(rule, problem, start, tolerance, max_iterations)
