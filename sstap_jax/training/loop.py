"""Runs the train step, and keeps the log and the checkpoints."""

import contextlib
import math
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree
from ml_collections import ConfigDict

from sstap_jax import hosts
from sstap_jax.chunks import device_mesh, share_out
from sstap_jax.console import console, progress
from sstap_jax.data.batches import Batches
from sstap_jax.errors import InputError
from sstap_jax.history import History
from sstap_jax.training import termination
from sstap_jax.training.checkpoints import Checkpoints
from sstap_jax.training.step import Recipe, TrainState, init_state, train_step
from sstap_jax.workdir import check_owner

_PROFILED = range(3, 8)  # steps since the start, past those that compile


def train(
    recipe: Recipe,
    batches: Batches,
    config: ConfigDict,
    workdir: Path,
    on_checkpoint: Callable[[TrainState], None],
    layers: dict[str, PyTree] | None = None,
) -> tuple[TrainState, int]:
    """Trains from the last checkpoint. Returns the final state and the step it resumed from.

    The leader calls `on_checkpoint` with each state that was saved or restored. A new run takes the
    backbone's `layers` in place of random ones. After SIGTERM it saves, and raises SystemExit.
    """
    mesh, settings = device_mesh(jax.devices()), config.train
    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(workdir)))
        must_stop = stack.enter_context(termination.deferred())
        state = _starting_state(recipe, batches, config.seed, checkpoints, mesh, layers or {})
        first = int(state.step)
        history = History(workdir, first)

        def publish() -> None:
            history.save()
            if int(state.step):
                on_checkpoint(state)

        hosts.on_leader(publish)
        if first < settings.steps:
            action = f"Resuming at step {first}" if first else "Training"
            console.print(f"{action}. The first step takes longer, while it compiles.")
        advance = stack.enter_context(progress("Training", settings.steps, first))
        profiler = stack.enter_context(contextlib.ExitStack())
        began = time.monotonic()
        losses: list[PyTree] = []
        for step in range(first + 1, settings.steps + 1):
            if settings.profile and step - first == _PROFILED.start:
                profiler.enter_context(jax.profiler.trace(str(workdir / "profile")))
            elif step - first == _PROFILED.stop:
                profiler.close()
            batch = batches(step - 1, mesh.size * recipe.accumulation, hosts.own_share)
            with jax.set_mesh(mesh):
                state, step_losses = train_step(recipe, state, share_out(batch, mesh))
            # Waiting for the step before lets the next batch be read during this one.
            jax.block_until_ready(losses[-1:])
            losses.append(step_losses)
            advance()

            stops = must_stop(step)
            saves = stops or step == settings.steps or step % settings.checkpoint_every == 0
            if saves or step % settings.log_every == 0:
                means = jax.tree.map(lambda *x: float(np.mean(x)), *jax.device_get(losses))
                if not math.isfinite(means["loss"]) or (saves and not _is_finite(state)):
                    raise _diverged(step, checkpoints.latest_step)
                seconds = (time.monotonic() - began) / len(losses)
                hosts.on_leader(history.add, {"step": step, **means, "step_seconds": seconds})
                advance(0, f"loss {means['loss']:.3f}")
                if saves:
                    hosts.on_leader(check_owner, workdir)
                    checkpoints.save(state)
                    hosts.on_leader(publish)
                began, losses = time.monotonic(), []
            if stops:
                console.print(f"Terminated. Saved step {step}; the same command goes on from it.")
                raise SystemExit(termination.EXIT_STATUS)
    return state, first


def _starting_state(
    recipe: Recipe,
    batches: Batches,
    seed: int,
    checkpoints: Checkpoints,
    mesh: Mesh,
    layers: dict[str, PyTree],
) -> TrainState:
    arguments = recipe, jax.random.PRNGKey(seed), *batches.window_shape
    everywhere = NamedSharding(mesh, PartitionSpec())
    if checkpoints.latest_step:
        return checkpoints.restore(
            jax.tree.map(
                lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=everywhere),
                init_state.eval_shape(*arguments),
            )
        )
    state = init_state(*arguments)
    student = state.student | {"backbone": state.student["backbone"] | layers}
    state = state._replace(student=student, teacher=state.teacher | layers)
    # Copied, because the step cannot donate a buffer that student and teacher share.
    return jax.device_put(jax.tree.map(np.array, state), everywhere)


def _is_finite(state: TrainState) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.device_get(jax.tree.leaves(state)))


def _diverged(step: int, saved: int) -> InputError:
    kept = f"The checkpoint of step {saved} is kept." if saved else "No checkpoint was saved."
    return InputError(
        f"The loss or a weight stopped being finite by step {step}. {kept} Train in a new workdir "
        "with a lower optimiser.learning_rate, or with data.standardise on."
    )
