"""Clips as rows of kernel values against landmark clips.

A small set is its own landmarks, which gives the paper's n x n kernel. A large one uses a random
subset: K becomes n x m, the objective keeps its form, and time and memory grow linearly in n.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from kgma_jax.arrays import matmul, padded_size
from kgma_jax.graphs import nearest_neighbours
from kgma_jax.kernels import StreamKernel
from kgma_jax.points import Points

_BLOCK = 2048  # clips handled, and searched for neighbours, at a time
_CONSTANT = (
    2.0  # times the root mean square of the centred kernel, so that eta hardly holds it back
)


class KernelMap(NamedTuple):
    """k(x, landmarks) times `scale`; if `centred`, centred first and raised by `constant`.

    The constant is the intercept. Without it the training clips' mean score is pinned to the
    labelled class shares, which pushes an uneven pool's large class over its boundaries.
    """

    landmarks: tuple[Points, ...]  # one array a stream
    column_means: Float[np.ndarray, " m"]
    scale: float
    centred: bool
    constant: float = 0.0

    def normalize(self, rows: Float[np.ndarray, "n m"]) -> Float[np.ndarray, "n m"]:
        if not self.centred:
            return rows * self.scale
        rows = rows - self.column_means
        return (rows - rows.mean(axis=1, keepdims=True)) * self.scale + self.constant


class Embedding(NamedTuple):
    """All that a fit needs of the training clips; no label goes into it.

    Rows and columns are padded with zeros to `padded_size`, and padding is its own neighbour.
    """

    kernel_map: KernelMap
    features: Float[Array, "n m"]  # K V, with orthogonal columns
    energies: Float[Array, " m"]  # their squared lengths
    rotation: Float[Array, "m m"]  # V
    neighbours: Int[np.ndarray, "n k"]


def landmark_count(clips: int, most: int | None) -> int:
    """By default the largest sets get fewer, since each iteration costs clips x landmarks."""
    return min(clips, most or (2048 if clips <= 65_536 else 1536))


def embed(
    points: Sequence[Points],
    kernel: StreamKernel,
    neighbours: int = 10,
    max_landmarks: int | None = None,
    centred: bool = True,
    seed: int = 0,
) -> Embedding:
    """Computes the kernel, centres it to unit variance, diagonalises K'K and finds neighbours."""
    clips = len(points[0])
    count = landmark_count(clips, max_landmarks)
    chosen = np.sort(np.random.default_rng(seed).permutation(clips)[:count])
    landmarks, exact = _select(points, chosen), len(chosen) == clips
    padded = np.zeros((padded_size(clips), padded_size(len(chosen))), points[0].dtype)
    values = padded[:clips, : len(chosen)]
    graph = np.repeat(np.arange(len(padded), dtype=np.int32)[:, None], neighbours, axis=1)
    if exact:
        values[:] = kernel(points)
        graph[:clips] = nearest_neighbours(values, neighbours)
    else:
        for block in blocks(clips):
            values[block] = kernel(_select(points, block), landmarks)
        for group in _similar_groups(values, chosen):
            graph[group] = group[nearest_neighbours(kernel(_select(points, group)), neighbours)]

    column_means = values.mean(axis=0, dtype=float).astype(values.dtype)
    kernel_map = KernelMap(landmarks, column_means, 1.0, centred)
    among = kernel_map.normalize(values[chosen])
    variance = float(among.diagonal().mean()) if centred else 1.0
    # sqrt(n / m) keeps K K', and so the meaning of eta, the same for any number of landmarks.
    scale = (clips / len(chosen)) ** 0.5 / variance if variance > 1e-6 else 0.0
    kernel_map = kernel_map._replace(scale=scale, constant=_CONSTANT * scale * float(among.std()))
    for block in blocks(clips):
        values[block] = kernel_map.normalize(values[block])
    features, energies, rotation = (_diagonalize_square if exact else _diagonalize)(padded)
    return Embedding(kernel_map, features, energies, rotation, graph)


def _select(points: Sequence[Points], rows: slice | np.ndarray) -> tuple[Points, ...]:
    return tuple(stream[rows] for stream in points)


def blocks(clips: int) -> list[slice]:
    """Runs of clips that are short enough to compare with every landmark at once."""
    return [slice(start, start + _BLOCK) for start in range(0, clips, _BLOCK)]


def _similar_groups(
    values: Float[np.ndarray, "n m"], chosen: Int[np.ndarray, " m"]
) -> list[np.ndarray]:
    """Splits the clips into groups of similar ones, so that finding neighbours is not quadratic.

    Landmarks are put in the order of a clustering tree, and each clip follows its nearest.
    """
    among = values[chosen].astype(float)
    squared = among.diagonal()[:, None] + among.diagonal() - among - among.T
    distances = squareform(np.sqrt(np.maximum(squared, 0)), checks=False)
    place = np.argsort(hierarchy.leaves_list(hierarchy.ward(distances)))
    order = np.argsort(place[values.argmax(axis=1)], kind="stable")
    return np.array_split(order, -(-len(order) // _BLOCK))


@jax.jit
def _diagonalize_square(kernel: Float[Array, "n n"]) -> tuple[Array, Array, Array]:
    """A symmetric K shares its eigenvectors with K'K, and has half as many digits to lose."""
    eigenvalues, rotation = jnp.linalg.eigh(kernel)
    return rotation * eigenvalues, eigenvalues**2, rotation


@jax.jit
def _diagonalize(kernel: Float[Array, "n m"]) -> tuple[Array, Array, Array]:
    _, rotation = jnp.linalg.eigh(matmul(kernel.T, kernel))
    features = matmul(kernel, rotation)
    return features, jnp.sum(features**2, axis=0), rotation
