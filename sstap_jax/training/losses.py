"""BMN's labels and losses, and the consistency loss. None can become NaN."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from sstap_jax.geometry import cell_segments, last_snippets, tiou
from sstap_jax.models.backbone import Scores

_BOUNDARY_REACH = 1.5  # a boundary's region is three steps wide
_POSITIVE_TIOU = 0.9
_HIGH_TIOU, _LOW_TIOU = 0.7, 0.3


class Targets(NamedTuple):
    """What each output should be, and its share of the batch's loss."""

    labels: Scores
    weights: Scores


def label_maps(segments: Float[Array, "slots 2"], durations: int, time: int) -> Scores:
    """The outputs of a perfect network for one window."""
    edges = jnp.arange(time)[:, None]
    overlap = tiou(jnp.asarray(cell_segments(durations, time)), segments[:, None, None]).max(axis=0)
    return Scores(
        start=(abs(edges - segments[:, 0]) < _BOUNDARY_REACH).any(axis=1).astype(float),
        end=(abs(edges + 1 - segments[:, 1]) < _BOUNDARY_REACH).any(axis=1).astype(float),
        regression=overlap,
        classification=(overlap > _POSITIVE_TIOU).astype(float),
    )


def covered(steps: Bool[Array, " time"], durations: int) -> Scores:
    """Which outputs lie wholly on the given steps."""
    time = len(steps)
    before = jnp.concatenate([jnp.zeros(1, int), jnp.cumsum(steps)])
    inside = before[jnp.minimum(last_snippets(durations, time) + 1, time)] - before[:-1]
    cells = inside > jnp.arange(durations)[:, None]
    return Scores(steps, steps, cells, cells)


def balance(labels: Scores, known: Scores) -> Targets:
    """Weights for a whole batch. They depend on labels alone, so the batch can then be split.

    Positives and negatives get half of each cross-entropy. For the regression BMN samples middle
    and low cells down to the number of high ones; each gets its chance of being sampled instead.
    """

    def halves(label: Array, known: Array) -> Array:
        positive, negative = known & (label > 0), known & (label == 0)
        return 0.5 * (positive / _count(positive) + negative / _count(negative))

    overlap, cells = labels.regression, known.regression
    high, low = cells & (overlap > _HIGH_TIOU), cells & (overlap <= _LOW_TIOU)
    groups = (high, cells & ~high & ~low, low)
    chance = _total(group * jnp.minimum(_count(high) / _count(group), 1) for group in groups)
    weights = Scores(
        halves(labels.start, known.start),
        halves(labels.end, known.end),
        0.5 * chance / _count(chance),
        halves(labels.classification, known.classification),
    )
    return Targets(labels, weights)


def targets(
    segments: Float[Array, "batch slots 2"], known: Bool[Array, "batch time"], durations: int
) -> Targets:
    """For the outputs that lie wholly on the `known` steps."""
    labels = jax.vmap(functools.partial(label_maps, durations=durations, time=known.shape[1]))
    return balance(labels(segments), jax.vmap(lambda steps: covered(steps, durations))(known))


def supervised_loss(
    logits: Scores, targets: Targets, regression_weight: float, classification_weight: float
) -> Float[Array, ""]:
    """L_start + L_end + a L_regression + b L_classification, as in BMN's section 4.2."""
    labels, weights = targets
    entropy = optax.sigmoid_binary_cross_entropy
    errors = Scores(
        entropy(logits.start, labels.start),
        entropy(logits.end, labels.end),
        regression_weight * (jax.nn.sigmoid(logits.regression) - labels.regression) ** 2,
        classification_weight * entropy(logits.classification, labels.classification),
    )
    return _total(jnp.sum(error * weight) for error, weight in zip(errors, weights, strict=True))


def consistency_loss(student: Scores, teacher: Scores, compared: Scores) -> Float[Array, ""]:
    """The mean squared difference of probabilities, summed over the four outputs."""
    return _total(
        jnp.sum(where * (ours - theirs) ** 2) / _count(where)
        for ours, theirs, where in zip(student, teacher, compared, strict=True)
    )


def real_steps(time: int, length: Int[Array, ""]) -> Bool[Array, " time"]:
    return jnp.arange(time) < length


def _total(parts: Iterable[Array]) -> Array:
    return sum(parts, jnp.zeros(()))


def _count(mask: Array) -> Array:
    return jnp.maximum(jnp.sum(mask), 1)
