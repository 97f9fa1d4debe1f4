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


@dataclasses.dataclass(frozen=True)
class PseudoLabels(Supervised):
    """Takes each segment whose four probabilities have a geometric mean above `confidence`."""

    name = "pseudo_labels"
    uses_teacher = True
    nms: ClassVar[NmsSettings] = NmsSettings(count=8, sigma=1e-3)
    power: ClassVar[float] = 0.25  # of the four probabilities' product, in Soft-NMS
    confidence: float = 0.5

    def prepare(self, views: View, teacher: Scores, durations: int) -> losses.Targets:
        windows = views.original
        real = jnp.arange(windows.annotated.shape[1]) < windows.length[:, None]
        unknown = real & ~windows.annotated
        segments, scores = jax.vmap(self._decode)(teacher, unknown)
        taken = self.choose(scores ** (0.25 / self.power), unknown)
        return losses.targets(jnp.where(taken[..., None], segments, NO_SEGMENT), unknown, durations)

    def choose(
        self, confidences: Float[Array, "batch slots"], unknown: Bool[Array, "batch time"]
    ) -> Bool[Array, "batch slots"]:
        return confidences > self.confidence

    def _decode(self, teacher: Scores, unknown: Bool[Array, " time"]) -> tuple[Array, Array]:
        durations, time = teacher.regression.shape
        ends = teacher.end[jnp.minimum(last_snippets(durations, time), time - 1)]
        product = teacher.start * ends * teacher.regression * teacher.classification
        scores = losses.covered(unknown, durations).regression * product**self.power
        cells = jnp.asarray(cell_segments(durations, time)).reshape(-1, 2)
        return soft_nms(cells, scores.ravel(), self.nms)


@dataclasses.dataclass(frozen=True)
class BudgetedLabels(PseudoLabels):
    """Takes the batch's best segments, as many as the labelled videos would hold in that time.

    A teacher trained on few labels misses most actions in new videos, and a threshold would teach
    those as background. The budget is the batch's, since many windows hold no action.

    Attributes:
        action_rate: Segments a step.
    """

    nms = NmsSettings(count=12, sigma=1e-2, voting=0.8)
    power = 0.5
    action_rate: float = 0.0

    def choose(
        self, confidences: Float[Array, "batch slots"], unknown: Bool[Array, "batch time"]
    ) -> Bool[Array, "batch slots"]:
        ranks = jnp.argsort(jnp.argsort(-confidences.ravel())).reshape(confidences.shape)
        return super().choose(confidences, unknown) & (ranks < self.action_rate * unknown.sum())
