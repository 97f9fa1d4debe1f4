"""Shares independent rows of work among this process's devices."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PyTree

_AXIS = "rows"
_SPLIT, _WHOLE = PartitionSpec(_AXIS), PartitionSpec()


def split_rows(array: np.ndarray) -> Array:
    """Gives each device an equal run of the rows, whose number the device count must divide."""
    return jax.device_put(array, NamedSharding(_mesh(), _SPLIT))


def replicate(tree: PyTree) -> PyTree:
    return jax.device_put(tree, NamedSharding(_mesh(), _WHOLE))


def on_each_device(
    function: Callable[..., Array], rows: Array, common: PyTree, static: Any
) -> Array:
    """`function(rows, common, static)`, each device computing the result's rows for its own."""
    mesh = _mesh()
    # The caller may be under a mesh of its own.
    with jax.set_mesh(mesh):
        return _mapped(function, mesh, static, rows, common)


@functools.partial(jax.jit, static_argnames=("function", "mesh", "static"))
def _mapped(
    function: Callable[..., Array], mesh: Mesh, static: Any, rows: Array, common: PyTree
) -> Array:
    # Left to itself, the partitioner may gather the operands of a reshape or a factorisation.
    return jax.shard_map(
        lambda rows, common: function(rows, common, static),
        mesh=mesh,
        in_specs=(_SPLIT, _WHOLE),
        out_specs=_SPLIT,
        check_vma=False,
    )(rows, common)


@functools.cache
def _mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), (_AXIS,), axis_types=(AxisType.Auto,))
