"""Terms that turn the teacher's decoded segments into labels, where nothing is annotated."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from sstap_jax.data.batches import NO_SEGMENT
from sstap_jax.detection.nms import NmsSettings, soft_nms
from sstap_jax.geometry import cell_segments, last_snippets
from sstap_jax.models.backbone import Scores
from sstap_jax.training import losses
from sstap_jax.training.terms import Supervised
from sstap_jax.training.views import View

Chosen = Bool[Array, "batch slots"]


@dataclasses.dataclass(frozen=True)
class PseudoLabels(Supervised):
    """The supervised loss on the segments that a subclass chooses."""

    name = "pseudo_labels"
    uses_teacher = True
    nms: ClassVar[NmsSettings]
    power: ClassVar[float]  # a segment's score is this power of its four probabilities' product

    def choose(self, scores: Float[Array, "batch slots"], steps: Array) -> tuple[Chosen, Chosen]:
        """Which segments are actions, and which may be. `steps` counts the unknown steps."""
        raise NotImplementedError

    def prepare(self, views: View, teacher: Scores, durations: int) -> losses.Targets:
        windows = views.original
        middles = jnp.arange(windows.annotated.shape[1]) + 0.5
        unknown = (middles < windows.length[:, None]) & ~windows.annotated
        segments, scores = jax.vmap(self._decode)(teacher, unknown)
        actions, possible = self.choose(scores, unknown.sum())

        def spanned(chosen: Chosen) -> Bool[Array, "batch time"]:
            inside = (segments[..., :1] < middles) & (middles < segments[..., 1:])
            return (inside & chosen[..., None]).any(axis=1)

        taught = unknown & (spanned(actions) | ~spanned(possible))
        labels = jnp.where(actions[..., None], segments, NO_SEGMENT)
        return losses.targets(labels, taught, durations)

    def _decode(self, teacher: Scores, unknown: Bool[Array, " time"]) -> tuple[Array, Array]:
        durations, time = teacher.regression.shape
        ends = teacher.end[jnp.minimum(last_snippets(durations, time), time - 1)]
        product = teacher.start * ends * teacher.regression * teacher.classification
        scores = losses.covered(unknown, durations).regression * product**self.power
        cells = jnp.asarray(cell_segments(durations, time)).reshape(-1, 2)
        return soft_nms(cells, scores.ravel(), self.nms)


@dataclasses.dataclass(frozen=True)
class ConfidentLabels(PseudoLabels):
    """Takes each segment whose four probabilities have a geometric mean above `confidence`."""

    nms = NmsSettings(count=8, sigma=1e-3)
    power = 0.25
    confidence: float = 0.5

    def choose(self, scores: Float[Array, "batch slots"], steps: Array) -> tuple[Chosen, Chosen]:
        return scores > self.confidence, scores > self.confidence


@dataclasses.dataclass(frozen=True)
class BudgetedLabels(PseudoLabels):
    """Takes the batch's best segments, about as many as the labelled videos hold in that time.

    A teacher trained on few labels misses most actions in new videos, and a threshold would teach
    those as background. The budget is the batch's, since many windows hold no action.

    Attributes:
        action_rate: Segments a step.
        doubt: So many times the budget, next in rank, are taught as neither action nor background.
    """

    nms = NmsSettings(count=12, sigma=1e-2, voting=0.8)
    power = 0.5
    action_rate: float = 0.0
    doubt: float = 0.0

    def choose(self, scores: Float[Array, "batch slots"], steps: Array) -> tuple[Chosen, Chosen]:
        ranks = jnp.argsort(jnp.argsort(-scores.ravel())).reshape(scores.shape)
        ranks, budget = jnp.where(scores > 0, ranks, jnp.inf), self.action_rate * steps
        # Where actions are rare, the best segment of most batches is none.
        return (ranks < budget) & (budget >= 1), ranks < (1 + self.doubt) * budget
