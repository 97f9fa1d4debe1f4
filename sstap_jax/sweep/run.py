"""Trains the runs of a grid that are not finished, and writes the summary."""

import contextlib
import sys
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from sstap_jax.console import console
from sstap_jax.errors import InputError, some
from sstap_jax.files import atomic_path, read_json
from sstap_jax.localisation.defaults import validate
from sstap_jax.runs import train_and_evaluate
from sstap_jax.sweep import summary
from sstap_jax.sweep.grid import Grid, Run, expand
from sstap_jax.workdir import BusyError, check_config


def sweep(config: ConfigDict, grid: Grid, workdir: Path) -> None:
    """Writes sweep.md, sweep.csv and sweep.png. Several processes may share one sweep."""
    runs = expand(config, grid)
    for run in runs:
        if config.task == "localisation":
            validate(run.config)
        if (workdir / run.name / "config.json").exists():
            check_config(workdir / run.name, run.config)

    failures: dict[str, str] = {}
    # Seed by seed, with the table kept up to date, so that half a sweep is already a comparison.
    for number, run in enumerate(sorted(runs, key=lambda run: run.config.seed), start=1):
        if (workdir / run.name / "results.json").exists():
            continue
        console.print(f"Run {number} of {len(runs)}: {run.name}")
        try:
            with contextlib.redirect_stdout(sys.stderr):
                train_and_evaluate(run.config, workdir / run.name)
            _write_summary(_finished(runs, workdir), grid, workdir)
        except BusyError:
            console.print("Another process is training it.")
        except InputError as error:
            if str(error) in failures.values() and not _finished(runs, workdir):
                raise  # the same fault twice and no success: it lies in the data, not in the grid
            console.print(str(error))
            failures[run.name] = str(error)

    if finished := _finished(runs, workdir):
        print(_write_summary(finished, grid, workdir), end="")
        console.print(f"Wrote sweep.md, sweep.csv and sweep.png to {workdir}.")
    if failures:
        raise InputError(f"These runs failed: {some(failures)}. {next(iter(failures.values()))}")


def _finished(runs: list[Run], workdir: Path) -> list[tuple[Run, dict[str, Any]]]:
    paths = [workdir / run.name / "results.json" for run in runs]
    return [(run, read_json(path)) for run, path in zip(runs, paths, strict=True) if path.exists()]


def _write_summary(finished: list[tuple[Run, dict[str, Any]]], grid: Grid, workdir: Path) -> str:
    table = summary.summarise(finished)
    metrics = table.shown(grid.metrics)
    about = {
        key: sorted({str(results[key]) for _, results in finished if key in results})
        for key in ("data", "protocol", "videos", "instances", "class_scores")
    }
    caption = ", ".join(f"{key}: {some(values)}" for key, values in about.items() if values)
    text = f"{summary.as_markdown(table, metrics)}\nMean ± sample deviation over seeds; {caption}\n"
    with atomic_path(workdir / "sweep.md") as scratch:
        scratch.write_text(text, "utf-8")
    with atomic_path(workdir / "sweep.csv") as scratch:
        summary.as_frame(table).to_csv(scratch, index=False)
    if metrics:
        with atomic_path(workdir / "sweep.png") as scratch:
            summary.plot(table, metrics[0], caption.partition(", class")[0]).savefig(
                scratch, dpi=150
            )
    return text
