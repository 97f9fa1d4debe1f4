"""Several processes that share one run. With one process, nothing here communicates.

All hosts run the same program. The first, the leader, alone writes logs and results.
"""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from sstap_jax.console import console
from sstap_jax.errors import InputError

Item = TypeVar("Item")


def join(
    coordinator: str | None = None, count: int | None = None, index: int | None = None
) -> None:
    """Meets the other hosts. Without arguments, JAX finds them in Slurm or on a TPU pod."""
    given = coordinator, count, index
    if given != (None, None, None) and not (coordinator and index in range(count or 0)):
        raise InputError("Give all of --coordinator, --hosts, and a --host from 0 to one less.")
    # Told where to meet, it neither probes for a cluster nor listens on other interfaces.
    manual: dict[str, Any] = {
        "cluster_detection_method": "deactivate",
        "coordinator_bind_address": coordinator,
    }
    try:
        jax.distributed.initialize(*given, **(manual if coordinator else {}))
    except ValueError as error:
        raise InputError(
            f"Cannot join the other hosts: {error} Outside Slurm and TPU pods, give --coordinator, "
            "--hosts and --host."
        ) from error
    console.quiet = not is_leader()


def is_alone() -> bool:
    return jax.process_count() == 1


def is_leader() -> bool:
    return jax.process_index() == 0


def own_share(items: Sequence[Item]) -> Sequence[Item]:
    """This host's part of `items`. The hosts' parts follow each other, and may be uneven."""
    index, count = jax.process_index(), jax.process_count()
    return items[len(items) * index // count : len(items) * (index + 1) // count]


def concatenate(own: list[Any]) -> list[Any]:
    """Every host's list, in the hosts' order. JSON must be able to hold it."""
    if is_alone():
        return own
    text = json.dumps(own).encode()
    longest = int(multihost_utils.process_allgather(np.int32(len(text))).max())
    rows = multihost_utils.process_allgather(np.frombuffer(text.ljust(longest), np.uint8))
    return [item for row in rows for item in json.loads(row.tobytes())]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """The hosts leave the block at once. If one fails in it, all do, and none is left waiting."""
    try:
        yield
    except Exception as error:
        concatenate([f"Host {jax.process_index()} stopped: {error}"])
        raise
    if failures := concatenate([]):
        raise InputError(failures[0])


def on_leader(action: Callable[..., object], *arguments: object) -> None:
    with together():
        if is_leader():
            action(*arguments)
