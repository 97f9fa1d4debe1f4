"""The only module that knows orbax. A checkpoint appears whole or not at all."""

from pathlib import Path

import jax
from jaxtyping import PyTree
from orbax.checkpoint.experimental import v1 as orbax

from sstap_jax.training.step import TrainState

_KEPT = 2


class Checkpoints:
    """The checkpoints of a run that this process trains."""

    def __init__(self, workdir: Path) -> None:
        self._checkpointer = orbax.training.Checkpointer(
            workdir.resolve() / "checkpoints",
            preservation_policy=orbax.training.preservation_policies.LatestN(_KEPT),
            cleanup_tmp_directories=True,
        )

    @property
    def latest_step(self) -> int:
        latest = self._checkpointer.latest
        return 0 if latest is None else latest.step

    def save(self, state: TrainState) -> None:
        self._checkpointer.save(int(state.step), state._asdict(), force=True)

    def restore(self, like: TrainState) -> TrainState:
        """`like` gives the shapes and the devices, which need not be those that saved it."""
        return TrainState(**self._checkpointer.load(self.latest_step, like._asdict()))

    def close(self) -> None:
        self._checkpointer.close()
