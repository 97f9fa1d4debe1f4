"""Fits KGMA in a workdir, scores it, and predicts with it."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from sklearn.base import clone

import kgma_jax
from kgma_jax import KGMA
from sstap_jax.console import console, progress
from sstap_jax.errors import InputError
from sstap_jax.files import atomic_path, load_array, local_copy, refuse_overwriting
from sstap_jax.recognition import comparison, outputs, synthetic
from sstap_jax.recognition.dataset import ClipSet, Split, hold_out, join
from sstap_jax.recognition.defaults import build_model, validate
from sstap_jax.recognition.features import find_files, read_features, read_new_clips
from sstap_jax.recognition.labels import read_labels
from sstap_jax.recognition.study import Study, fitting
from sstap_jax.workdir import claim, read_config

_MODEL = Path("checkpoints", "model.npz")
_AUTOMATIC_HOLDOUT = 0.2
_FILES_AT_A_TIME = 1024


def train_and_evaluate(config: ConfigDict, workdir: Path) -> KGMA:
    validate(config)
    if (workdir / "config.json").exists():
        claim(workdir, config)
    given = read_splits(config)
    study = plan_study(config, given, workdir / "checkpoints")
    held_out = study.splits is not given
    training = study.training_set(0, config.data.labels_per_class, 0)
    # Fitted before the workdir is claimed, so that a refused setting does not use the folder up.
    model = _fit(build_model(config), training)
    claim(workdir, config)

    grid = study.grid(training) if config.grid.enabled else None
    if grid is not None:
        with fitting():
            model = _fit(clone(model).set_params(**grid.best), training)
    testing = study.splits[0].testing
    predicted = model.predict(testing.clips) if len(testing) else np.array([], str)
    final = model
    if held_out and config.data.holdout_fraction is None and len(testing):
        console.print(
            f"No test clip has a label, so the score is that of {len(testing)} held-out training "
            "clips. The saved model is fitted again with them."
        )
        everything = Study(config, given, study.folder)
        final = _fit(clone(model), everything.training_set(0, config.data.labels_per_class, 0))
    with atomic_path(workdir / _MODEL) as scratch:
        kgma_jax.save(final, scratch)
    outputs.write_predictions(workdir / "predictions.json", _predictions(final, given[0]))

    draws = study.compare() if config.comparison.draws else []
    traces = {model.solver.upper(): model.traces_[0]}
    if draws:
        traces = comparison.solver_traces(model, training)
    protocol = "holdout" if held_out else "test"
    outcome = outputs.Outcome(
        model, training, testing, predicted, protocol, traces, grid, draws, study.resumed
    )
    outputs.write_outcome(workdir, f"KGMA on {config.data.name} clips", outcome)
    return final


def plan_study(config: ConfigDict, splits: list[Split], folder: Path) -> Study:
    """On held-out clips, if the config asks for that or no test clip has a label."""
    fraction = config.data.holdout_fraction
    if fraction is None and not splits[0].testing.labelled.any():
        fraction = _AUTOMATIC_HOLDOUT
    if fraction:
        splits = [hold_out(split.training, fraction, config.seed) for split in splits]
    study = Study(config, splits, folder)
    study.check()
    return study


def load(workdir: Path) -> KGMA:
    if not (workdir / _MODEL).exists():
        raise InputError(f"{workdir} has no fitted model. Run the same train command again.")
    with fitting(), local_copy(workdir / _MODEL) as path:
        return kgma_jax.load(path)


def predict(workdir: Path, inputs: list[Path], output: Path) -> dict[str, Any]:
    """Writes a class and its probability for each clip, as JSON or CSV, and returns them."""
    files, model = find_files(inputs), load(workdir)
    named = {path.resolve() for path in inputs}
    if output.suffix.lower() not in (".json", ".csv"):
        raise InputError(f"{output} must end in .json or .csv. Choose another --output.")
    run_files = (
        workdir / name for name in (_MODEL, "config.json", "results.json", "predictions.json")
    )
    labels = read_config(workdir).data.labels
    refuse_overwriting(output, [*files.values(), *run_files, *([Path(labels)] if labels else [])])
    results: dict[str, Any] = {}
    remaining = iter(files.items())
    with progress("Predicting", len(files)) as advance:
        while batch := dict(itertools.islice(remaining, _FILES_AT_A_TIME)):
            if not model.sequences_:
                _refuse_frames([path for path in batch.values() if path.resolve() not in named])
            features = read_new_clips(
                batch, model.sequences_, model.n_features_in_, len(files) == 1
            )
            results |= outputs.classify(model, *features)
            advance(len(batch))
    outputs.write_predictions(output, results)
    console.print(f"Wrote the classes of {len(results)} clips to {output}.")
    return results


def read_splits(config: ConfigDict) -> list[Split]:
    """The official splits that the config asks for, or the one split of a CSV table."""
    data = config.data
    if data.name == "synthetic" and data.features is None and data.labels is None:
        return [synthetic.generate()]
    if data.features is None or data.labels is None:
        raise InputError(
            "Set --config.data.features to an n x d .npy file or a folder of .npy clips, and "
            "--config.data.labels to a CSV file with clip,label,subset or a folder of official "
            "split lists. docs/kgma.md says where to get those."
        )
    source = Path(data.labels)
    tables = [read_labels(source, n) for n in (data.splits if source.is_dir() else data.splits[:1])]
    features, splits = read_features(Path(data.features)), []
    for table in tables:
        split, notes = join(features, table, data.adopt_unlabelled)
        classes = np.unique(split.training.labels[split.training.labelled])
        if len(classes) < 2:
            found = f"only one class, {classes[0]}" if len(classes) else "no training clip"
            raise InputError(
                f"{source} labels {found}. Label training clips of two classes or more."
            )
        for note in notes:
            console.print(note)
        splits.append(split)
    return splits


def _fit(model: KGMA, training: ClipSet) -> KGMA:
    console.print(f"Fitting {len(training)} clips, {training.labelled.sum()} of them labelled.")
    with fitting():
        return model.fit(training.clips, training.labels)


def _predictions(model: KGMA, split: Split) -> dict[str, Any]:
    """For the test clips, and for the training clips that came without a label."""
    results: dict[str, Any] = {}
    for subset in (split.testing, split.training.where(~split.training.labelled)):
        results |= outputs.classify(model, subset.names, subset.clips) if len(subset) else {}
    return results


def _refuse_frames(paths: list[Path]) -> None:
    """In a folder each file is one clip, so several rows are frames rather than more clips."""
    for path in paths:
        if (array := load_array(path)).ndim == 2 and len(array) > 1:
            raise InputError(
                f"{path} has {len(array)} rows, but the model was fitted on one pooled vector for "
                "each clip. Pool it as in training, or name the file itself if its rows are clips."
            )
