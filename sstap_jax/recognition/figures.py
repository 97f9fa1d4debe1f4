"""The paper's three plots: convergence, sensitivity to beta, and the confusion matrix."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kgma_jax import GridResult
from sstap_jax.files import atomic_path
from sstap_jax.report.plots import short_name

_MOST_NAMED_CLASSES = 120


def convergence(traces: Mapping[str, np.ndarray]) -> Figure:
    """Each solver's distance from the lowest value that any of them reached."""
    figure, axes = _blank("Convergence in the first round")
    lowest = min(trace.min() for trace in traces.values())
    resolution = np.finfo(np.float32).eps * max(abs(lowest), 1e-12)
    for name, trace in traces.items():
        axes.semilogy(np.maximum(trace - lowest, resolution), marker=".", label=name)
    axes.set(xlabel="Iteration", ylabel="Objective less its minimum")
    axes.legend()
    return figure


def beta_sensitivity(grid: GridResult) -> Figure:
    """Accuracy along beta, through the grid's best cell."""
    best = grid.best
    figure, axes = _blank(f"Sensitivity to beta (eta = {best['eta']:g}, mu = {best['mu']:g})")
    order = np.argsort(grid.betas)
    betas = np.asarray(grid.betas)[order]
    scores = 100 * grid.accuracy[grid.etas.index(best["eta"]), order, grid.mus.index(best["mu"])]
    axes.semilogx(betas, scores, marker="o", label="Held-out training clips")
    if len(unbounded := betas[np.isnan(scores)]):
        floor, along_x = np.full(len(unbounded), 0.03), axes.get_xaxis_transform()
        axes.plot(unbounded, floor, "x", color="tab:red", transform=along_x, label="No minimum")
    axes.set(xlabel="beta", ylabel="Accuracy (%)")
    axes.legend()
    return figure


def confusion(counts: pd.DataFrame) -> Figure:
    """`counts` has a row for each true class and the same classes as columns."""
    side = 4.5 + 0.11 * min(len(counts), _MOST_NAMED_CLASSES)
    figure, axes = _blank("Confusion matrix", (side + 1, side))
    shares = 100 * counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(image, label="Share of the true class (%)", shrink=0.8)
    if len(counts) <= _MOST_NAMED_CLASSES:
        names, ticks = [short_name(name) for name in counts.index], range(len(counts))
        # A class named $5$ is not a formula.
        axes.set_xticks(ticks, names, rotation=90, fontsize=8, parse_math=False)
        axes.set_yticks(ticks, names, fontsize=8, parse_math=False)
    axes.set(xlabel="Predicted", ylabel="True")
    return figure


def save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as scratch, warnings.catch_warnings():
        # The report's table has such names in full.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(scratch, dpi=110)


def _blank(title: str, size: tuple[float, float] = (6, 4)) -> tuple[Figure, Axes]:
    figure = Figure(size, layout="constrained")
    return figure, figure.add_subplot(title=title)
