"""Lets training save before it obeys SIGTERM, which schedulers send ahead of a kill."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

from jax.experimental import multihost_utils

from sstap_jax import hosts

EXIT_STATUS = 128 + signal.SIGTERM


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[int], bool]]:
    """Yields `must_stop(step)`. Called at every step, it turns true at one on all hosts."""
    if not hosts.is_alone():
        # jax.distributed has its own handler, which a second one would replace.
        yield multihost_utils.reached_preemption_sync_point
        return
    received: list[int] = []
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            before = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield lambda _: bool(received)
