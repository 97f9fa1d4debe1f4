"""Spectral projected gradient, the solver of the paper's KSPG."""

import functools

import jax
import jax.numpy as jnp

from kgma_jax.problem import Problem, Variables
from kgma_jax.solvers.descent import MEMORY, Rule, descend
from kgma_jax.solvers.interface import MAX_ITERATIONS, Solution


@functools.partial(jax.jit, static_argnames="max_iterations")
def spg(
    problem: Problem,
    start: Variables | None = None,
    tolerance: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Solution:
    """The first BB step, tested against the largest of the last M objective values."""
    rule = Rule(
        step_size=lambda iteration, long_step, short_step: long_step,
        remember=lambda iteration, slack: jnp.roll(slack, 1).at[0].set(0),
        slots=MEMORY,
        gamma=1e-4,
    )
    return descend(rule, problem, start, tolerance, max_iterations)
