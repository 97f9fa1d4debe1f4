"""Within-class and between-class neighbour graphs, eq. (2), as k edges a clip."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int


class Graphs(NamedTuple):
    """Edge (i, neighbours[i, j]) has weight within[i, j] in Gw and between[i, j] in Gb.

    Edges are undirected: one that both of its ends list carries half its weight in each.
    """

    neighbours: Int[Array, "n k"]
    within: Float[Array, "n k"]
    between: Float[Array, "n k"]


def nearest_neighbours(similarity: Float[np.ndarray, "n n"], count: int) -> Int[np.ndarray, "n k"]:
    """The `count` other clips most like each. Where too few exist, the clip itself fills in."""
    neighbours = np.repeat(np.arange(len(similarity))[:, None], count, axis=1)
    if found := min(count, len(similarity) - 1):
        distance = -similarity
        np.fill_diagonal(distance, np.inf)
        neighbours[:, :found] = np.argpartition(distance, found - 1, axis=1)[:, :found]
    return neighbours


@jax.jit
def class_graphs(
    neighbours: Int[Array, "n k"], labels: Int[Array, " n"], weight: float = 1.0
) -> Graphs:
    """Joins i and j if either is the other's neighbour: in Gw if their labels agree, else in Gb.

    The labels of unlabelled clips must be predictions.
    """
    clips = jnp.arange(len(neighbours))[:, None]
    mutual = (neighbours[neighbours] == clips[..., None]).any(axis=-1)
    edges = jnp.where(mutual, weight / 2, weight) * (neighbours != clips)
    agree = labels[neighbours] == labels[:, None]
    return Graphs(neighbours, within=edges * agree, between=edges * ~agree)


def degrees(neighbours: Int[Array, "n k"], edges: Float[Array, "n k"]) -> Float[Array, " n"]:
    """The diagonal of D in L = D - G."""
    return edges.sum(axis=1).at[neighbours].add(edges)


def apply_laplacian(
    neighbours: Int[Array, "n k"], edges: Float[Array, "n k"], scores: Float[Array, "n c"]
) -> Float[Array, "n c"]:
    """L F, one neighbour at a time, in O(n c) memory."""

    def add_neighbour(total: Array, edge: tuple[Array, Array]) -> tuple[Array, None]:
        other, weight = edge
        pull = weight[:, None] * (scores - scores[other])
        return (total + pull).at[other].add(-pull), None

    return jax.lax.scan(add_neighbour, jnp.zeros_like(scores), (neighbours.T, edges.T))[0]


def dense_laplacian(
    neighbours: Int[Array, "n k"], edges: Float[Array, "n k"]
) -> Float[Array, "n n"]:
    """L = D - G."""
    clips = jnp.arange(len(neighbours))[:, None]
    diagonal = jnp.diag(degrees(neighbours, edges))
    return diagonal.at[clips, neighbours].add(-edges).at[neighbours, clips].add(-edges)
