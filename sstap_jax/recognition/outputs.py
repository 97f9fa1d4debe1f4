"""What a run leaves behind: predictions, scores, plots and the report."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from kgma_jax import KGMA, GridResult
from kgma_jax.frames import Clips
from sstap_jax.console import print_scores
from sstap_jax.files import atomic_path, write_json
from sstap_jax.formats.cells import as_text
from sstap_jax.recognition import comparison
from sstap_jax.recognition.dataset import ClipSet

FORMAT_VERSION = 1
_CAPTIONS = {
    "convergence": "How far each solver is from the lowest objective that any of them reached.",
    "beta": "Accuracy on held-out training clips along beta, through the grid's best cell.",
    "confusion": "What the scored clips of each class were taken for.",
}


class Outcome(NamedTuple):
    model: KGMA
    training: ClipSet
    testing: ClipSet
    predicted: np.ndarray  # for `testing`
    protocol: str
    traces: Mapping[str, np.ndarray]
    grid: GridResult | None
    draws: list[dict[str, Any]]
    resumed: int


def classify(model: KGMA, names: Iterable[str], clips: Clips) -> dict[str, Any]:
    return {
        str(name): {"label": str(model.classes_[row.argmax()]), "probability": float(row.max())}
        for name, row in zip(names, model.predict_proba(clips), strict=True)
    }


def write_predictions(path: Path, results: Mapping[str, Any]) -> None:
    """As JSON, or as a spreadsheet's table if `path` ends in .csv."""
    if path.suffix.lower() != ".csv":
        write_json(path, {"format_version": FORMAT_VERSION, "results": results})
        return
    rows = [(as_text(clip), as_text(x["label"]), x["probability"]) for clip, x in results.items()]
    table = pd.DataFrame(rows, columns=["clip", "label", "probability"])
    with atomic_path(path) as scratch:
        # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
        table.to_csv(scratch, index=False, encoding="utf-8-sig")


def write_outcome(workdir: Path, title: str, outcome: Outcome) -> None:
    results = _results(outcome)
    write_json(workdir / "results.json", results)
    rounds = [
        {"round": index + 1, "iterations": len(trace) - 1, "objective": float(trace[-1])}
        for index, trace in enumerate(outcome.model.traces_)
    ]
    with atomic_path(workdir / "metrics.jsonl") as scratch:
        scratch.write_text("".join(json.dumps(row) + "\n" for row in rounds + outcome.draws))
    _write_report(workdir, title, outcome, results)
    if outcome.draws:
        print(f"{title}: accuracy, mean +/- deviation over draws")
        print(comparison.table(outcome.draws).to_string())
    print_scores(title, {key: value for key, value in results.items() if "@" not in key})


def _results(outcome: Outcome) -> dict[str, Any]:
    scored = int(outcome.testing.labelled.sum())
    results = {
        "accuracy": comparison.accuracy(outcome.predicted, outcome.testing) if scored else None,
        "protocol": outcome.protocol,
        "videos": scored,
        "instances": scored,
        "devices": jax.local_device_count(),
        "resumed_from": outcome.resumed,
    }
    if outcome.draws:
        summary = comparison.summarise(outcome.draws)
        for name, values in zip(("accuracy", "deviation"), summary, strict=True):
            results |= {f"{name}@{n}": value for n, value in values.T["KGMA"].to_dict().items()}
    return results


def _write_report(workdir: Path, title: str, outcome: Outcome, results: Mapping[str, Any]) -> None:
    # Prediction starts sooner without matplotlib.
    from sstap_jax.recognition import figures, report
    from sstap_jax.report.page import Page, write_page

    model, training = outcome.model, outcome.training
    facts = {
        "Accuracy (%)": "not scored",
        f"Scored clips ({outcome.protocol})": results["videos"],
        "Training clips": len(training),
        "Labelled training clips": training.labelled.sum(),
    }
    about = [f"eta {model.eta_:.3g}, beta {model.beta_:.3g}, mu {model.mu:.3g}."]
    tables, plots = {}, {"convergence": figures.convergence(outcome.traces)}
    if outcome.draws:
        tables["Accuracy, mean +/- deviation over draws"] = comparison.table(outcome.draws)
    if (grid := outcome.grid) is not None:
        facts["Grid cells without a minimum"] = f"{grid.unbounded.sum()} of {grid.accuracy.size}"
        plots["beta"] = figures.beta_sensitivity(grid)
    if results["videos"]:
        facts["Accuracy (%)"] = f"{results['accuracy']:.2f}"
        counts = report.confusion_counts(outcome.predicted, outcome.testing)
        tables["By class"], plots["confusion"] = (
            report.class_table(counts),
            figures.confusion(counts),
        )
    for name, figure in plots.items():
        figures.save(figure, workdir / f"{name}.png")
    page = Page(
        title,
        about,
        headline={name: str(value) for name, value in facts.items()},
        tables={heading: report.rows(table) for heading, table in tables.items()},
        figures={_CAPTIONS[name]: figure for name, figure in plots.items()},
    )
    write_page(workdir / "report.html", page)
