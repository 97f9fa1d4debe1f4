"""Four ways to the same minimum: `solver(problem, start, tolerance, max_iterations)`."""

from kgma_jax.solvers.als import als
from kgma_jax.solvers.closed_form import closed_form
from kgma_jax.solvers.interface import Solution, Solver, Status
from kgma_jax.solvers.pbb import pbb
from kgma_jax.solvers.spg import spg

SOLVERS: dict[str, Solver] = {"pbb": pbb, "spg": spg, "als": als, "closed_form": closed_form}

__all__ = ["SOLVERS", "Solution", "Solver", "Status", "als", "closed_form", "pbb", "spg"]
