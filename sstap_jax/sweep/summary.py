"""A sweep's scores as a table and a plot, with mean and deviation over the seeds."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from sstap_jax.formats.cells import as_text
from sstap_jax.sweep.grid import Run

_LABEL_SHARE = "data.label_fraction"
_THUMOS_AVERAGE = [f"mAP@0.{tenth}" for tenth in range(3, 8)]
_USUAL_METRICS = ("AR@50", "AR@20", "AR@100", "AUC", "mAP@0.3:0.7", "mAP", "accuracy")


class Summary(NamedTuple):
    """Frames with a row for each group of runs that differ only in their seed."""

    settings: pd.DataFrame
    runs: pd.Series
    mean: pd.DataFrame
    deviation: pd.DataFrame

    def shown(self, wanted: Sequence[str]) -> list[str]:
        """Those of `wanted` that were measured or, if none, the usual metrics."""
        measured = [name for name in wanted if name in self.mean]
        return measured or [name for name in _USUAL_METRICS if name in self.mean]


def summarise(finished: Sequence[tuple[Run, Mapping[str, Any]]]) -> Summary:
    settings = pd.DataFrame(
        [{"row": run.row} | run.varied for run, _ in finished], dtype=object
    ).drop(columns="seed", errors="ignore")
    scores = pd.DataFrame(
        [{key: x for key, x in results.items() if isinstance(x, float)} for _, results in finished]
    )
    if set(_THUMOS_AVERAGE) <= set(scores):
        scores["mAP@0.3:0.7"] = scores[_THUMOS_AVERAGE].mean(axis=1)
    group = pd.Series([repr(row) for row in settings.itertuples(index=False)]).factorize()[0]
    if not settings["row"].any():
        settings = settings.drop(columns="row")
    grouped = scores.groupby(group)
    firsts = settings.groupby(group).head(1).reset_index(drop=True)
    return Summary(firsts, grouped.size(), grouped.mean(), grouped.std())


def as_frame(summary: Summary) -> pd.DataFrame:
    parts = {"mean": summary.mean, "deviation": summary.deviation}
    columns = {f"{name} {kind}": parts[kind][name] for name in summary.mean for kind in parts}
    settings = summary.settings.map(lambda x: as_text(x) if isinstance(x, str) else x)
    return settings.assign(runs=summary.runs, **columns)


def as_markdown(summary: Summary, metrics: Sequence[str]) -> str:
    def cell(name: str, index: int) -> str:
        mean, deviation = summary.mean[name][index], summary.deviation[name][index]
        return f"{mean:.1f}" + ("" if pd.isna(deviation) else f" ± {deviation:.1f}")

    header = [*summary.settings, "runs", *metrics]
    lines = [header, ["---"] * len(header)]
    for index, count in enumerate(summary.runs):
        texts = [re.sub(r"[][<>|*`\\&]", r"\\\g<0>", str(x)) for x in summary.settings.iloc[index]]
        lines.append([*texts, str(count), *(cell(name, index) for name in metrics)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def plot(summary: Summary, metric: str, title: str = "") -> Figure:
    """`metric` against the label share, or bars if that does not vary."""
    settings = summary.settings
    against_share = _LABEL_SHARE in settings and settings[_LABEL_SHARE].nunique() > 1
    varying = [key for key in settings if settings[key].map(str).nunique() > 1]
    names = pd.Series(
        ", ".join(
            str(row[key]) if key in ("row", "method") else f"{key}={row[key]}"
            for key in varying
            if key != _LABEL_SHARE
        ).replace("$", r"\$")
        for _, row in settings.iterrows()
    )
    mean, deviation = summary.mean[metric], summary.deviation[metric].fillna(0)
    height = 4.5 if against_share else 1.5 + 0.3 * len(names)
    figure = Figure(figsize=(7, height), layout="constrained")
    axes = figure.subplots()
    if against_share:
        shares = 100 * settings[_LABEL_SHARE].astype(float).sort_values()
        for name in names.unique():
            line = shares.index[names[shares.index] == name]
            axes.errorbar(
                shares[line], mean[line], deviation[line], marker="o", capsize=3, label=name or None
            )
        axes.set(xlabel="Labelled training videos (%)", ylabel=metric)
        if names.any():
            axes.legend(frameon=False)
    else:
        axes.barh(names.index, mean, xerr=deviation, capsize=3, tick_label=names)
        axes.set(xlabel=metric)
        axes.invert_yaxis()
    axes.set_title(title, loc="left", fontsize="medium", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    return figure
