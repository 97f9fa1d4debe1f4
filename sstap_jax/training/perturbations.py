"""Changes to one window's features, and what they do to a network's outputs.

`length` is the window's real length. Padding stays at the end.
"""

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from sstap_jax.geometry import last_snippets
from sstap_jax.models.backbone import Scores
from sstap_jax.models.temporal import zero_padding

Features = Float[Array, "time channels"]

_WARP_COMPONENTS = 3


def shift(key: PRNGKeyArray, features: Features, length: Int[Array, ""], share: float) -> Features:
    """Temporal feature shift: a random `share` of the channels moves a step, half each way."""
    channels = features.shape[1]
    each_way = min(max(round(channels * share / 2), 1), channels // 2)
    rank = jax.random.permutation(key, channels)
    padded = jnp.pad(zero_padding(features, length), ((1, 1), (0, 0)))
    moved = jnp.where(rank < each_way, padded[:-2], padded[2:])
    return zero_padding(jnp.where(rank < 2 * each_way, moved, features), length)


def dropout(key: PRNGKeyArray, values: Array, rate: float, shape: tuple[int, ...]) -> Array:
    """Inverted dropout with a mask of `shape`; (channels,) drops whole channels."""
    if not rate:
        return values
    return values * jax.random.bernoulli(key, 1 - rate, shape) / (1 - rate)


def mask_steps(key: PRNGKeyArray, features: Features, share: float) -> Features:
    """Zeroes each step with probability `share`."""
    return features * jax.random.bernoulli(key, 1 - share, (len(features), 1))


def flip(values: Float[Array, "time *rest"], length: Int[Array, ""]) -> Float[Array, "time *rest"]:
    """Temporal feature flip: reverses the real steps."""
    return zero_padding(values[jnp.maximum(length - 1 - jnp.arange(len(values)), 0)], length)


def flip_scores(scores: Scores, length: Int[Array, ""]) -> Scores:
    """The outputs for the flipped window: starts become ends, and cell (d, t) is (d, T-1-t-d)."""
    lengths = length - jnp.arange(len(scores.regression))
    return Scores(
        flip(scores.end, length),
        flip(scores.start, length),
        jax.vmap(flip)(scores.regression, lengths),
        jax.vmap(flip)(scores.classification, lengths),
    )


def warp_edges(
    key: PRNGKeyArray, time: int, length: Int[Array, ""], divergence: float
) -> Float[Array, " time+1"]:
    """Ji et al.'s time warp: where each edge of the warped window lies in the original.

    The edges are the quantiles of a random mixture of normals, blended with the uniform
    distribution until its KL divergence from that is about `divergence`.
    """
    mean_key, spread_key, weight_key = jax.random.split(key, 3)
    shape = (_WARP_COMPONENTS, 1)
    size = jnp.maximum(length, 1)
    edges = jnp.arange(time + 1.0)
    real = edges[:-1] < size
    distance = (edges[:-1] + 0.5) / size - jax.random.uniform(mean_key, shape)
    bumps = real * jnp.exp(-0.5 * (distance * 10 ** jax.random.uniform(spread_key, shape)) ** 2)
    weights = jax.random.exponential(weight_key, shape)
    mixture = (weights * bumps / bumps.sum(axis=1, keepdims=True)).sum(axis=0) / weights.sum()
    excess = real * (mixture * size - 1)
    # To second order, the divergence is half the mean squared excess.
    blend = jnp.minimum(jnp.sqrt(2 * divergence * size / (jnp.sum(excess**2) + 1e-12)), 1)
    reached = jnp.concatenate([jnp.zeros(1), jnp.cumsum(1 + blend * excess)])
    return jnp.interp(edges, reached, edges)


def warp(values: Float[Array, "time *rest"], edges: Float[Array, " time+1"]) -> Array:
    """`values` of the original steps, interpolated at the middles of the warped ones."""
    position = jnp.clip((edges[:-1] + edges[1:] - 1) / 2, 0, len(values) - 1)
    share = jnp.expand_dims(position % 1, range(1, values.ndim))
    below = position.astype(int)
    return (1 - share) * values[below] + share * values[jnp.minimum(below + 1, len(values) - 1)]


def warp_segments(
    segments: Float[Array, "slots 2"], edges: Float[Array, " time+1"]
) -> Float[Array, "slots 2"]:
    """Where segments of the original lie in the warped window. Times outside it stay."""
    return segments + jnp.interp(segments, edges, jnp.arange(len(edges)) - edges)


def warp_scores(
    scores: Scores, edges: Float[Array, " time+1"], length: Int[Array, ""]
) -> tuple[Scores, Bool[Array, "durations time"]]:
    """The outputs for the warped window, and the cells that valid original cells surround."""
    durations, time = scores.regression.shape
    starts = jnp.broadcast_to(edges[:-1], (durations, time))
    rows = edges[jnp.minimum(last_snippets(durations, time) + 1, time)] - starts - 1

    def sample(values: Array, *coordinates: Array) -> Array:
        return map_coordinates(values, coordinates, order=1, mode="nearest")

    warped = Scores(
        sample(scores.start, edges[:-1]),
        sample(scores.end, edges[1:] - 1),
        sample(scores.regression, rows, starts),
        sample(scores.classification, rows, starts),
    )
    return warped, (rows <= durations - 1) & (jnp.ceil(starts) + jnp.ceil(rows) < length)
