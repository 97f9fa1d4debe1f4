"""Runs the train step, and keeps the log and the checkpoints."""

import contextlib
import json
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import PyTree
from ml_collections import ConfigDict

from sstap_jax.chunks import BY_WINDOW, device_mesh
from sstap_jax.console import console, progress
from sstap_jax.data.batches import Batches
from sstap_jax.errors import InputError
from sstap_jax.files import atomic_path
from sstap_jax.training.checkpoints import Checkpoints
from sstap_jax.training.step import Recipe, TrainState, init_state, train_step


def train(
    recipe: Recipe,
    batches: Batches,
    config: ConfigDict,
    workdir: Path,
    on_checkpoint: Callable[[TrainState], None],
    layers: dict[str, PyTree] | None = None,
) -> tuple[TrainState, int]:
    """Trains from the last checkpoint. Returns the final state and the step it resumed from.

    `on_checkpoint` is called with each state that was saved or restored. A new run takes the
    backbone's `layers` in place of random ones.
    """
    mesh, steps = device_mesh(), config.train.steps
    with jax.set_mesh(mesh), contextlib.closing(Checkpoints(workdir)) as checkpoints:
        first = checkpoints.latest_step
        if first < steps:
            action = f"Resuming at step {first}" if first else "Training"
            console.print(f"{action}. The first step takes longer, while it compiles.")
        state = _starting_state(recipe, batches, config.seed, checkpoints, mesh)
        if first:
            on_checkpoint(state)
        elif layers:
            state = _with_layers(state, layers)
        log = _open_log(workdir / "metrics.jsonl", first)
        with progress("Training", steps, first) as advance:
            for start, stop in _stretches(first, steps, config.train):
                began, losses = time.monotonic(), []
                for step in range(start, stop):
                    batch = jax.device_put(batches(step, mesh.size), NamedSharding(mesh, BY_WINDOW))
                    state, step_losses = train_step(recipe, state, batch)
                    # Waiting for the step before lets the next batch be read during this one.
                    jax.block_until_ready(losses[-1:])
                    losses.append(step_losses)
                    advance()
                means = jax.tree.map(lambda *x: float(np.mean(x)), *jax.device_get(losses))
                saves = stop == steps or stop % config.train.checkpoint_every == 0
                if not math.isfinite(means["loss"]) or (saves and not _is_finite(state)):
                    raise _diverged(stop, checkpoints.latest_step)
                seconds = (time.monotonic() - began) / (stop - start)
                with log.open("a") as lines:
                    print(json.dumps({"step": stop, **means, "step_seconds": seconds}), file=lines)
                advance(0, f"loss {means['loss']:.3f}")
                if saves:
                    checkpoints.save(state)
                    on_checkpoint(state)
    return state, first


def _starting_state(
    recipe: Recipe, batches: Batches, seed: int, checkpoints: Checkpoints, mesh: jax.sharding.Mesh
) -> TrainState:
    arguments = recipe, jax.random.PRNGKey(seed), *batches(0).features.shape[1:]
    everywhere = NamedSharding(mesh, PartitionSpec())
    if not checkpoints.latest_step:
        return jax.device_put(init_state(*arguments), everywhere)
    return checkpoints.restore(
        jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=everywhere),
            init_state.eval_shape(*arguments),
        )
    )


def _with_layers(state: TrainState, layers: dict[str, PyTree]) -> TrainState:
    def replaced(backbone: PyTree) -> PyTree:
        # Copied for each, because the step cannot donate a buffer that both share.
        return backbone | jax.device_put(jax.tree.map(np.copy, layers), state.step.sharding)

    student = state.student | {"backbone": replaced(state.student["backbone"])}
    return state._replace(student=student, teacher=replaced(state.teacher))


def _stretches(first: int, steps: int, train: ConfigDict) -> Iterator[tuple[int, int]]:
    """Runs of steps that end in a line of the log, and perhaps a checkpoint."""
    while first < steps:
        ends = (
            first + every - first % every for every in (train.log_every, train.checkpoint_every)
        )
        stop = min(steps, *ends)
        yield first, stop
        first = stop


def _open_log(path: Path, step: int) -> Path:
    """Drops the lines past the checkpoint at `step`, which are about to be written again."""
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    kept = [line for line in lines if line.endswith("\n") and json.loads(line)["step"] <= step]
    with atomic_path(path) as scratch:
        scratch.write_text("".join(kept))
    return path


def _is_finite(state: TrainState) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.device_get(jax.tree.leaves(state)))


def _diverged(step: int, saved: int) -> InputError:
    kept = f"The checkpoint of step {saved} is kept." if saved else "No checkpoint was saved."
    return InputError(
        f"The loss or a weight stopped being finite by step {step}. {kept} Train in a new workdir "
        "with a lower optimiser.learning_rate, or with data.standardise on."
    )
