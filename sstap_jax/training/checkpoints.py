"""The only module that knows orbax. A checkpoint appears whole or not at all."""

import contextlib
import uuid
from pathlib import Path

from orbax.checkpoint.experimental import v1 as orbax

from sstap_jax import hosts
from sstap_jax.console import console
from sstap_jax.errors import InputError
from sstap_jax.files import is_remote
from sstap_jax.training.step import TrainState

_KEPT = 2
_FAILURES = (OSError, ValueError, KeyError)  # tensorstore reports a full disk as a ValueError


class Checkpoints:
    """The checkpoints of a run that this process trains. Every host makes the same calls."""

    def __init__(self, workdir: Path) -> None:
        self._folder = _folder_of(workdir)
        self._checkpointer = orbax.training.Checkpointer(
            self._folder,
            preservation_policy=orbax.training.preservation_policies.LatestN(_KEPT),
            cleanup_tmp_directories=True,
        )

    @property
    def latest_step(self) -> int:
        latest = self._checkpointer.latest
        return 0 if latest is None else latest.step

    def save(self, state: TrainState) -> None:
        saved = self.latest_step
        try:
            self._checkpointer.save(int(state.step), state._asdict(), force=True)
        except _FAILURES as error:
            raise InputError(
                f"Cannot save to {self._folder}: {_summary(error)} Make room there, and the same "
                f"command goes on from step {saved}."
            ) from error

    def restore(self, like: TrainState) -> TrainState:
        """The newest that can be read. `like` gives the shapes, and any devices."""
        steps = sorted((one.step for one in self._checkpointer.checkpoints), reverse=True)
        for index, step in enumerate(steps):
            try:
                state = TrainState(**self._checkpointer.load(step, like._asdict()))
            except _FAILURES as error:
                console.print(f"Cannot read the checkpoint of step {step}: {_summary(error)}")
                continue
            if index:
                hosts.on_leader(self._set_aside, steps[:index])
                self._checkpointer.reload()
            return state
        raise InputError(f"No checkpoint in {self._folder} can be read. Remove it to start again.")

    def close(self) -> None:
        with contextlib.suppress(*_FAILURES):  # orbax repeats the error that `save` has reported
            self._checkpointer.close()

    def _set_aside(self, steps: list[int]) -> None:
        for step in steps:
            (self._folder / str(step)).rename(self._folder / f"damaged-{uuid.uuid4().hex[:6]}x")


def _folder_of(workdir: Path) -> Path:
    return (workdir if is_remote(workdir) else workdir.resolve()) / "checkpoints"


def _summary(error: Exception) -> str:
    return str(error).partition(" [")[0].partition("\n")[0].rstrip(".") + "."
