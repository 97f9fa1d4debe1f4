"""Maps a function of one window over a batch: across devices, and in chunks that suit each."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PyTree

_AXIS = "windows"
_BY_WINDOW = PartitionSpec(_AXIS)

# Two windows in the body of a CPU's loop let their small operations run side by side.
_CPU_UNROLL = 2
_ACCELERATOR_BATCH = 32


def on_cpu() -> bool:
    """A CPU is fastest on one window at a time, whose activations stay in its cache."""
    return jax.default_backend() == "cpu"


def device_mesh(devices: Sequence[Any]) -> Mesh:
    """Under `jax.set_mesh` of it, the functions here share out a batch, host after host."""
    ordered = sorted(devices, key=lambda device: device.process_index)
    return Mesh(ordered, (_AXIS,), axis_types=(AxisType.Auto,))


def share_out(own_rows: PyTree, mesh: Mesh) -> PyTree:
    """The batch of which each host holds its own rows."""
    return jax.make_array_from_process_local_data(NamedSharding(mesh, _BY_WINDOW), own_rows)


def map_windows(function: Callable[..., PyTree], *batch: PyTree) -> PyTree:
    """`vmap(function)(*batch)`."""

    def one_by_one(*share: PyTree) -> PyTree:
        _, outputs = jax.lax.scan(
            lambda _, window: (None, function(*window)), None, share, unroll=_CPU_UNROLL
        )
        return outputs

    return _on_each_device(one_by_one if on_cpu() else jax.vmap(function), _BY_WINDOW)(*batch)


def value_and_grad_of_sum(
    loss: Callable[..., tuple[Array, PyTree]], params: PyTree, *batch: PyTree, parts: int = 1
) -> tuple[tuple[Array, PyTree], PyTree]:
    """`value_and_grad(has_aux=True)` of `loss(params, *window)`, all summed over the batch.

    Only one chunk's activations are alive at a time: one window's on a CPU, and elsewhere one of
    so many equal `parts` of a device's share.
    """

    def of_windows(params: PyTree, *chunk: PyTree) -> tuple[Array, PyTree]:
        return jax.tree.map(jnp.sum, jax.vmap(functools.partial(loss, params))(*chunk))

    @jax.jit  # so that finding the shapes and building the loop share one trace
    def of_chunk(params: PyTree, chunk: PyTree) -> PyTree:
        return jax.value_and_grad(loss if on_cpu() else of_windows, has_aux=True)(params, *chunk)

    def on_device(*share: PyTree) -> PyTree:
        def add_chunk(total: PyTree, chunk: PyTree) -> tuple[PyTree, None]:
            return jax.tree.map(jnp.add, total, of_chunk(params, chunk)), None

        if not on_cpu():
            share = jax.tree.map(lambda leaf: leaf.reshape(parts, -1, *leaf.shape[1:]), share)
        shapes = of_chunk.eval_shape(params, jax.tree.map(lambda leaf: leaf[0], share))
        zeros = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)
        total, _ = jax.lax.scan(add_chunk, zeros, share)
        return jax.lax.psum(total, _AXIS) if _is_shared() else total

    return _on_each_device(on_device, PartitionSpec())(*batch)


def stream(
    function: Callable[..., PyTree], items: Iterable[PyTree], *constants: PyTree
) -> Iterator[PyTree]:
    """Each item's output of a compiled `function(*constants, batch)`, on this host's devices.

    Batches have one size, so that `function` compiles once, but a CPU takes a lone item as it is.
    The next batch is built while one is computed.
    """
    mesh = device_mesh(jax.local_devices())
    constants = jax.device_put(constants, NamedSharding(mesh, PartitionSpec()))
    size = mesh.size * (_CPU_UNROLL if on_cpu() else _ACCELERATOR_BATCH)

    def start(group: list[PyTree], is_first: bool) -> PyTree:
        # On a CPU, a copy that fills the batch would double the time of a lone window.
        alone = is_first and on_cpu() and len(group) <= mesh.size
        filled = group + group[-1:] * ((mesh.size if alone else size) - len(group))
        batch = jax.tree.map(lambda *rows: np.stack(rows), *filled)
        with jax.set_mesh(mesh):
            return function(*constants, jax.device_put(batch, _BY_WINDOW))

    remaining = iter(items)
    outputs, count = None, 0
    while (group := list(islice(remaining, size))) or count:
        started = start(group, not count) if group else None
        fetched = jax.device_get(outputs)
        for row in range(count):
            yield jax.tree.map(operator.itemgetter(row), fetched)
        outputs, count = started, len(group)


def _on_each_device(function: Callable[..., PyTree], out: PartitionSpec) -> Callable[..., PyTree]:
    if not _is_shared():
        return function
    return jax.shard_map(function, in_specs=_BY_WINDOW, out_specs=out, check_vma=False)


def _is_shared() -> bool:
    return jax.sharding.get_abstract_mesh().shape.get(_AXIS, 1) > 1
