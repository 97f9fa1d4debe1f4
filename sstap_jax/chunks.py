"""Maps a function of one window over a batch: across devices, and in chunks that suit each."""

import functools
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, Mesh, PartitionSpec
from jaxtyping import Array, PyTree

_AXIS = "windows"
BY_WINDOW = PartitionSpec(_AXIS)

# Two windows in the body of a CPU's loop let their small operations run side by side.
_CPU_UNROLL = 2
_ACCELERATOR_BATCH = 32


def device_mesh() -> Mesh:
    """Every visible device. Under `jax.set_mesh` of it, the functions here share out a batch."""
    return jax.make_mesh((jax.device_count(),), (_AXIS,), axis_types=(AxisType.Auto,))


def map_windows(function: Callable[..., PyTree], *batch: PyTree) -> PyTree:
    """`vmap(function)(*batch)`."""

    def on_device(*share: PyTree) -> PyTree:
        if not _on_cpu():
            return jax.vmap(function)(*share)
        return jax.lax.scan(lambda _, one: (None, function(*one)), None, share, unroll=_CPU_UNROLL)[
            1
        ]

    return _on_each_device(on_device, BY_WINDOW)(*batch)


def value_and_grad_of_sum(
    loss: Callable[..., tuple[Array, PyTree]], params: PyTree, *batch: PyTree
) -> tuple[tuple[Array, PyTree], PyTree]:
    """`value_and_grad(has_aux=True)` of `loss(params, *window)`, all summed over the batch.

    Only one chunk's activations are alive at a time.
    """

    @jax.jit  # so that finding the shapes and building the loop share one trace
    def of_window(window: PyTree) -> PyTree:
        return jax.value_and_grad(loss, has_aux=True)(params, *window)

    def on_device(*share: PyTree) -> PyTree:
        if not _on_cpu():

            def total(params: PyTree) -> tuple[Array, PyTree]:
                return jax.tree.map(jnp.sum, jax.vmap(functools.partial(loss, params))(*share))

            return jax.value_and_grad(total, has_aux=True)(params)

        def add_window(total: PyTree, window: PyTree) -> tuple[PyTree, None]:
            return jax.tree.map(jnp.add, total, of_window(window)), None

        shapes = of_window.eval_shape(jax.tree.map(lambda leaf: leaf[0], share))
        zeros = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)
        return jax.lax.scan(add_window, zeros, share)[0]

    def summed(*share: PyTree) -> PyTree:
        return jax.lax.psum(on_device(*share), _AXIS) if _is_shared() else on_device(*share)

    return _on_each_device(summed, PartitionSpec())(*batch)


def stream(function: Callable[[PyTree], PyTree], items: Iterable[PyTree]) -> Iterator[PyTree]:
    """Feeds `items` to a compiled `function` of a batch, and yields each one's output.

    Batches have one size, so `function` compiles once. The next is built while one is computed.
    """
    size = _CPU_UNROLL if _on_cpu() else _ACCELERATOR_BATCH
    remaining = iter(items)
    outputs, count = None, 0
    while (group := list(islice(remaining, size))) or count:
        filled = group + group[-1:] * (size - len(group))
        started = function(jax.tree.map(lambda *rows: np.stack(rows), *filled)) if group else None
        leaves, structure = jax.tree.flatten(jax.device_get(outputs))
        for row in range(count):
            yield structure.unflatten([leaf[row] for leaf in leaves])
        outputs, count = started, len(group)


def _on_each_device(function: Callable[..., PyTree], out: PartitionSpec) -> Callable[..., PyTree]:
    if not _is_shared():
        return function
    return jax.shard_map(function, in_specs=BY_WINDOW, out_specs=out, check_vma=False)


def _is_shared() -> bool:
    return jax.sharding.get_abstract_mesh().shape.get(_AXIS, 1) > 1


def _on_cpu() -> bool:
    # A CPU is fastest on one window at a time, whose activations stay in its cache.
    return jax.default_backend() == "cpu"
