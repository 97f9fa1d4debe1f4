"""The report's plots. Each returns a matplotlib `Figure`, and none touches pyplot's state."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from sstap_jax.metrics import RecallCurve
from sstap_jax.report.analysis import LengthRecall, cosine_similarity
from sstap_jax.report.colours import class_colours
from sstap_jax.segments import Annotation, Predictions

_SIZE = (5.6, 3.5)
_DARK, _LIGHT, _FAINT = "#24527f", "#8dbbe8", "#e6e9ee"
_MOST_POINTS = 400
_MOST_CLASSES = 40
_LONGEST_NAME = 28


def loss_curves(log: Sequence[Mapping[str, float]]) -> Figure:
    """`log` has the lines of metrics.jsonl. A long one is averaged in stretches."""
    figure, axes = _blank("Training loss", "Step", "Loss")
    stretches = np.array_split(np.arange(len(log)), min(len(log), _MOST_POINTS))
    steps = [log[stretch[-1]]["step"] for stretch in stretches]
    for name in sorted(log[0].keys() - {"step", "step_seconds"}, key=lambda x: (x != "loss", x)):
        values = np.array([line[name] for line in log])
        means = np.array([values[stretch].mean() for stretch in stretches])
        style = {"color": "black", "linewidth": 2} if name == "loss" else {"linewidth": 1.1}
        label, marker = "total" if name == "loss" else name, "o" if len(log) == 1 else ""
        axes.plot(steps, np.where(means > 0, means, np.nan), marker + "-", label=label, **style)
    axes.set_yscale("log")
    axes.minorticks_off()
    axes.yaxis.set_major_formatter("{x:g}")  # powers of ten would start the slow formula parser
    axes.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def recall_against_proposals(
    curve: RecallCurve, thresholds: Float[np.ndarray, " thresholds"]
) -> Figure:
    """AR against AN, and the recall at every other one of the curve's `thresholds`."""
    figure, axes = _blank("Recall by number of proposals", "Proposals a video (AN)", "Recall (%)")
    counts = np.arange(1, len(curve.average) + 1)
    axes.plot(counts, 100 * curve.average, color="black", linewidth=2, label="AR", zorder=3)
    for threshold, recall in zip(thresholds[::2], curve.recall[::2], strict=True):
        axes.plot(counts, 100 * recall, linewidth=1.1, label=f"tIoU {threshold:.2g}")
    axes.set(xlim=(0, len(counts)), ylim=(0, 102))
    axes.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def recall_by_length(binned: LengthRecall) -> Figure:
    """Of `analysis.length_recall`."""
    figure, axes = _blank("Recall by action length", "Seconds (instances)", "Average recall (%)")
    places, width = np.arange(len(binned.instances)), 0.8 / len(binned.recall)
    shades = itertools.cycle([_LIGHT, _DARK])
    for index, (budget, recall) in enumerate(binned.recall.items()):
        left, label = places - 0.4 + index * width, f"best {budget}"
        axes.bar(left, 100 * recall, width, align="edge", color=next(shades), label=label)
    spans = [
        f"≥ {low:g}" if high == np.inf else f"{low:g} to {high:g}" if low else f"< {high:g}"
        for low, high in itertools.pairwise(binned.edges)
    ]
    names = [f"{span}\n({count:,})" for span, count in zip(spans, binned.instances, strict=True)]
    axes.set_xticks(places, names, fontsize=8)
    axes.set(ylim=(0, 102))
    axes.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def class_precision(class_ap: Mapping[str, float]) -> Figure:
    """Each class's AP in percent. Of more than 40 classes, the best and worst 20."""
    names, title = sorted(class_ap, key=class_ap.__getitem__), "AP by class"
    if len(names) > _MOST_CLASSES:
        half = _MOST_CLASSES // 2
        names, title = names[:half] + names[-half:], f"AP: best and worst of {len(names)} classes"
    size = _SIZE[0], max(_SIZE[1], 0.8 + 0.135 * len(names))
    figure, axes = _blank(title, "AP (%), averaged as in mAP", "", size, grid="x")
    colours = class_colours(class_ap)
    values = [class_ap[name] for name in names]
    bars = axes.barh(range(len(names)), values, color=[colours[name] for name in names])
    axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
    axes.set_yticks(range(len(names)), map(short_name, names), fontsize=8, parse_math=False)
    axes.set(xlim=(0, 1.1 * max(*values, 1)), ylim=(-0.7, len(names) - 0.3))
    return figure


def timeline(
    found: Predictions, truth: Annotation | None = None, threshold: float = 0.0, title: str = ""
) -> Figure:
    """One recording's segments that score at least `threshold`, each as tall as its score."""
    found = found.select(found.scores >= threshold)
    labels = [""] * len(found.scores) if found.labels is None else list(found.labels)
    colours = class_colours([*labels, *([] if truth is None else truth.labels)])
    figure, axes = _blank(title, "Seconds", "", (9, 2.5), grid="x")
    bars: dict[str, Any] = {"align": "edge", "edgecolor": "white", "linewidth": 0.5}
    # The best first, so that the shorter bars of weaker ones stay in sight before them.
    order = np.argsort(-found.scores)
    starts, ends = found.segments[order].T
    heights = found.scores[order] / found.scores.max(initial=1e-12)
    axes.bar(starts, heights, ends - starts, color=[colours[labels[x]] for x in order], **bars)
    ticks = {"Found": 0.5}
    if truth is not None:
        starts, ends = truth.segments.T
        axes.bar(starts, 0.6, ends - starts, 1.15, color=[colours[x] for x in truth.labels], **bars)
        ticks["Truth"] = 1.45
    axes.set_yticks(list(ticks.values()), list(ticks))
    axes.set(xlim=(0, truth and truth.duration), ylim=(0, max(ticks.values()) + 0.5))
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    if named := [name for name in colours if name][:_MOST_CLASSES]:
        legend = figure.legend(
            [Patch(color=colours[name]) for name in named],
            map(short_name, named),
            loc="outside lower center", ncols=6, frameon=False, fontsize=7.5, handlelength=1,
        )  # fmt: skip
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def feature_similarity(
    features: Mapping[str, Float[np.ndarray, "time channels"]],
    span: tuple[float, float],
    actions: Float[np.ndarray, "segments 2"] | None = None,
) -> Figure:
    """The paper's Figure 1a: the cosine between any two steps, in a panel for each of `features`.

    All cover the seconds of `span`. The `actions` are outlined.
    """
    figure = Figure((5.2 * len(features), 4.2), layout="constrained")
    for index, (title, steps) in enumerate(features.items(), start=1):
        axes = figure.add_subplot(1, len(features), index, xlabel="Seconds")
        extent = (*span, *span[::-1])
        image = axes.imshow(cosine_similarity(steps), "Blues", extent=extent, interpolation="none")
        for start, end in [] if actions is None else actions:
            corners = [start, end, end, start, start], [start, start, end, end, start]
            axes.plot(*corners, color="#f07f13", linewidth=1.3)
        axes.set(xlim=span, ylim=span[::-1])
        _title(axes, title)
        figure.colorbar(image, label="Cosine", shrink=0.8)
    return figure


def _blank(
    title: str, xlabel: str, ylabel: str, size: tuple[float, float] = _SIZE, grid: str = "y"
) -> tuple[Figure, Axes]:
    figure = Figure(size, layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    _title(axes, title)
    (axes.xaxis if grid == "x" else axes.yaxis).grid(color=_FAINT)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _title(axes: Axes, text: str) -> None:
    # A name such as $5$ is not a formula.
    axes.set_title(text, loc="left", fontsize=11, fontweight="bold", parse_math=False)
    axes.tick_params(labelsize=9)


def short_name(name: str) -> str:
    """Control characters would make an SVG file invalid."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
