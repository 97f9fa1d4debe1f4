"""Kernel Grassmann manifold analysis: classifies clips from a few labels and many without.

`KGMA` is the scikit-learn estimator. The functions that it is made of are public too, in order:
`fit_frame_map`, `grassmann_points`, `embed`, `pose`, a solver, or `fit` for the last two together.
"""

from kgma_jax.errors import NotConvergedError, UnboundedError
from kgma_jax.estimator import KGMA
from kgma_jax.frames import FrameMap, fit_frame_map, power_normalize
from kgma_jax.graphs import Graphs, class_graphs, nearest_neighbours
from kgma_jax.grid import GridResult, grid_search
from kgma_jax.kernels import StreamKernel, grassmann_kernel, kernel_matrix
from kgma_jax.landmarks import Embedding, embed
from kgma_jax.points import PointSettings, grassmann_points, lagged_subspace
from kgma_jax.problem import Problem, Variables, gradient, largest_safe_beta, objective
from kgma_jax.pseudo_labels import balanced_labels, estimate_shares
from kgma_jax.solvers import SOLVERS, Solution, Status, als, closed_form, pbb, spg
from kgma_jax.storage import load, save
from kgma_jax.training import Settings, fit, pose

__all__ = [
    "KGMA",
    "SOLVERS",
    "Embedding",
    "FrameMap",
    "Graphs",
    "GridResult",
    "NotConvergedError",
    "PointSettings",
    "Problem",
    "Settings",
    "Solution",
    "Status",
    "StreamKernel",
    "UnboundedError",
    "Variables",
    "als",
    "balanced_labels",
    "class_graphs",
    "closed_form",
    "embed",
    "estimate_shares",
    "fit",
    "fit_frame_map",
    "gradient",
    "grassmann_kernel",
    "grassmann_points",
    "grid_search",
    "kernel_matrix",
    "lagged_subspace",
    "largest_safe_beta",
    "load",
    "nearest_neighbours",
    "objective",
    "pbb",
    "pose",
    "power_normalize",
    "save",
    "spg",
]
