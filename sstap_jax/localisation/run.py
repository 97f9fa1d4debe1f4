"""Trains SSTAP in a workdir."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from ml_collections import ConfigDict

from sstap_jax import hosts
from sstap_jax.console import console
from sstap_jax.data.batches import Batches
from sstap_jax.data.framing import choose_framing
from sstap_jax.localisation import classes, store
from sstap_jax.localisation.check import warnings
from sstap_jax.localisation.defaults import validate
from sstap_jax.localisation.prediction import load, predict
from sstap_jax.localisation.scoring import score
from sstap_jax.localisation.training_data import is_trained, read_data, record
from sstap_jax.localisation.warm_start import read_start
from sstap_jax.report.scalars import write_scalars
from sstap_jax.workdir import claim

if TYPE_CHECKING:
    from sstap_jax.training.step import TrainState

__all__ = ["load", "predict", "train_and_evaluate"]  # what `runs` asks of a task


def train_and_evaluate(config: ConfigDict, workdir: Path) -> "TrainState":
    # Prediction needs neither optax nor orbax, and starts sooner without them.
    from sstap_jax.training.loop import train
    from sstap_jax.training.recipes import LabelCounts, build_recipe, build_sampling

    validate(config)
    dataset = read_data(config, workdir)
    seconds = sum(x.duration for x in dataset.labelled + dataset.unlabelled)
    unlabelled_share = 1 - sum(x.annotated_seconds for x in dataset.labelled) / seconds
    sampling = build_sampling(config, unlabelled_share)
    if config.method == "sstap_plus" and dataset.unlabelled and not sampling.unlabelled:
        console.print(
            f"Training on the labelled videos alone. {unlabelled_share:.0%} of the time is "
            "unlabelled; see sstap_plus.least_unlabelled and batch.unlabelled."
        )
    unlabelled = dataset.unlabelled if sampling.unlabelled else []
    framing = choose_framing(config, dataset, dataset.labelled + unlabelled)
    for warning in warnings(dataset, framing):
        console.print(warning)
    batches = Batches(dataset.labelled, unlabelled, framing, sampling, config.seed)
    classes.check(config, dataset)
    start = {} if is_trained(workdir) else read_start(config, framing, dataset.scored)

    hosts.on_leader(claim, workdir, config)
    hosts.on_leader(record, config, workdir, dataset, unlabelled, framing)
    counts = LabelCounts(
        sum(len(x.annotation.segments) for x in dataset.labelled if x.annotation),
        sum(x.annotated_seconds / framing.step_seconds(x) for x in dataset.labelled),
        batches.has_unlabelled,
    )
    state, resumed_from = train(
        build_recipe(config, framing.max_duration, counts),
        batches,
        config,
        workdir,
        functools.partial(_on_checkpoint, workdir),
        start,
    )
    proposer = store.load_proposer(config, workdir)
    hosts.on_leader(classes.fit, config, workdir, proposer, dataset.labelled, unlabelled)
    score(config, workdir, classes.load(config, workdir, proposer), dataset, resumed_from)
    return state


def _on_checkpoint(workdir: Path, state: "TrainState") -> None:
    store.save_weights(workdir, state.teacher, int(state.step))
    write_scalars(workdir, int(state.step))
