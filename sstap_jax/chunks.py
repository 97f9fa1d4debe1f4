"""Maps a function of one window over a batch, in the chunks that suit the device."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PyTree


def map_windows(function: Callable[..., PyTree], *batch: PyTree) -> PyTree:
    """`vmap(function)(*batch)`."""
    if _whole_batch_at_once():
        return jax.vmap(function)(*batch)
    return jax.lax.map(lambda window: function(*window), batch)


def value_and_grad_of_sum(
    loss: Callable[..., tuple[jax.Array, PyTree]], params: PyTree, *batch: PyTree
) -> tuple[tuple[jax.Array, PyTree], PyTree]:
    """`value_and_grad(has_aux=True)` of `loss(params, *window)`, all summed over the batch.

    Only one chunk's activations are alive at a time.
    """

    def batch_loss(params: PyTree) -> tuple[jax.Array, PyTree]:
        return jax.tree.map(jnp.sum, jax.vmap(lambda *window: loss(params, *window))(*batch))

    if _whole_batch_at_once():
        return jax.value_and_grad(batch_loss, has_aux=True)(params)

    @jax.jit  # so that finding the shapes and building the loop share one trace
    def of_window(window: Any) -> PyTree:
        return jax.value_and_grad(loss, has_aux=True)(params, *window)

    def add_window(total: PyTree, window: Any) -> tuple[PyTree, None]:
        return jax.tree.map(jnp.add, total, of_window(window)), None

    shapes = of_window.eval_shape(jax.tree.map(lambda leaf: leaf[0], batch))
    return jax.lax.scan(add_window, jax.tree.map(jnp.zeros_like, shapes), batch)[0]


def _whole_batch_at_once() -> bool:
    # A CPU is fastest on one window at a time, whose activations stay in its cache.
    return jax.default_backend() != "cpu"
