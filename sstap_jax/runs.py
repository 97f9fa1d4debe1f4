"""Hands a run to SSTAP or to KGMA, as its config says."""

import contextlib
import importlib
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ml_collections import ConfigDict

from sstap_jax.errors import InputError
from sstap_jax.files import locate
from sstap_jax.workdir import locked, read_config

if TYPE_CHECKING:
    from sstap_jax.video.encoder import EncoderChoice

_TASKS = ("localisation", "recognition")


def train_and_evaluate(config: ConfigDict, workdir: str | PathLike[str]) -> Any:
    """Trains or resumes in `workdir`, then predicts and scores the test subset.

    Returns SSTAP's final `TrainState`, or the fitted `KGMA`.
    """
    from sstap_jax import hosts

    task, folder = _task(config), locate(workdir)
    if config.task == "recognition" and not hosts.is_alone():
        raise InputError("KGMA runs on the devices of one host. Leave out --distributed.")
    with contextlib.ExitStack() as stack:
        hosts.on_leader(stack.enter_context, locked(folder))
        return task.train_and_evaluate(config, folder)


def check(config: ConfigDict) -> None:
    """Prints what the config's data holds, and raises the error that would stop training."""
    importlib.import_module(f"sstap_jax.{_task_name(config)}.check").check(config)


def load(workdir: str | PathLike[str]) -> Any:
    """The `Detector` of an SSTAP run, or the `KGMA` of a recognition run."""
    return _task(read_config(locate(workdir))).load(locate(workdir))


def predict(
    workdir: str | PathLike[str],
    inputs: Iterable[str | PathLike[str]],
    output: str | PathLike[str],
    snippet_seconds: float | None = None,
    encoder: "EncoderChoice" = None,
) -> None:
    """Writes the predictions for videos or feature files, or folders of them, to `output`."""
    config = read_config(locate(workdir))
    given = {"snippet_seconds": snippet_seconds, "encoder": encoder}
    options = {key: value for key, value in given.items() if value is not None}
    if options and config.task == "recognition":
        raise InputError(
            f"{workdir} classifies whole clips. Leave out --snippet-seconds and --encoder."
        )
    results = _task(config).predict(
        locate(workdir), list(map(Path, inputs)), Path(output), **options
    )
    if config.task == "recognition":
        from sstap_jax.report.prediction import report_clips

        report_clips(locate(workdir), Path(output), results)


def _task_name(config: ConfigDict) -> str:
    if config.get("task") not in _TASKS:
        raise InputError(
            f"The config's task must be {' or '.join(_TASKS)}. Start yours from "
            "sstap_jax.load_config('custom') or sstap_jax.load_config('kgma')."
        )
    return config.task


def _task(config: ConfigDict) -> ModuleType:
    # Imported late, so that neither task waits for the other's libraries.
    return importlib.import_module(f"sstap_jax.{_task_name(config)}.run")
