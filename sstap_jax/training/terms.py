"""The loss terms that methods are made of. A new one subclasses `Term`."""

import dataclasses
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import flax.linen as nn
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from sstap_jax.models.backbone import Scores
from sstap_jax.training import losses, perturbations, pretext
from sstap_jax.training.perturbations import Features
from sstap_jax.training.views import View


class Context(NamedTuple):
    """What a term knows of one window.

    Attributes:
        view: The window, and the perturbed copy that the student saw.
        logits: The student's, for that copy.
        teacher: The teacher's probabilities for the window, if any term uses them.
        share: The window's weight in a mean over the batch.
        student: Runs the student on other features of the same length.
        base: Likewise, as far as the base features.
        head: The term's own head.
    """

    key: PRNGKeyArray
    view: View
    logits: Scores
    teacher: Scores
    share: Float[Array, ""]
    student: Callable[[Features], Scores]
    base: Callable[[Features], Array]
    head: Callable[..., Array]


@dataclasses.dataclass(frozen=True)
class Term:
    """A loss, whose weight grows as exp(-5 (1 - step / ramp_steps)^2) if it has a ramp."""

    name: ClassVar[str]
    uses_teacher: ClassVar[bool] = False

    weight: float = 1.0
    ramp_steps: int = 0

    def head(self, channels: int) -> nn.Module | None:
        """A module of the term's own, called with base features and the length."""
        return None

    def prepare(self, views: View, teacher: Scores, durations: int) -> PyTree:
        """Work that needs the whole batch and no gradient. `loss` gets a window's row of it."""
        return None

    def loss(self, context: Context, prepared: PyTree) -> Float[Array, ""]:
        """One window's part of the batch's loss."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class Supervised(Term):
    name = "supervised"
    regression_weight: float = 10.0
    classification_weight: float = 1.0

    def prepare(self, views: View, teacher: Scores, durations: int) -> losses.Targets:
        return losses.targets(views.seen.segments, views.seen.annotated, durations)

    def loss(self, context: Context, prepared: losses.Targets) -> Float[Array, ""]:
        weights = self.regression_weight, self.classification_weight
        return losses.supervised_loss(context.logits, prepared, *weights)


@dataclasses.dataclass(frozen=True)
class Consistency(Term):
    """The student on its perturbed view agrees with the teacher. With shift, L_pert_shift."""

    name = "consistency"
    uses_teacher = True

    def loss(self, context: Context, prepared: None) -> Float[Array, ""]:
        teacher, compared = context.teacher, _valid(context)
        if (edges := context.view.edges) is not None:
            teacher, sampled = perturbations.warp_scores(teacher, edges, context.view.seen.length)
            cells = compared.regression & sampled
            compared = compared._replace(regression=cells, classification=cells)
        student = context.logits.probabilities()
        return context.share * losses.consistency_loss(student, teacher, compared)


@dataclasses.dataclass(frozen=True)
class FlipConsistency(Term):
    """L_pert_flip: the student on the flipped window agrees with the flipped teacher."""

    name = "flip"
    uses_teacher = True
    channel_dropout: float = 0.1

    def loss(self, context: Context, prepared: None) -> Float[Array, ""]:
        features, length, *_ = context.view.original
        flipped = perturbations.dropout(
            context.key,
            perturbations.flip(features, length),
            self.channel_dropout,
            features.shape[1:],
        )
        student = context.student(flipped).probabilities()
        teacher = perturbations.flip_scores(context.teacher, length)
        return context.share * losses.consistency_loss(student, teacher, _valid(context))


@dataclasses.dataclass(frozen=True)
class Reconstruction(Term):
    name = "reconstruction"
    masked_share: float = 0.3

    def head(self, channels: int) -> nn.Module:
        return pretext.ReconstructionHead(channels)

    def loss(self, context: Context, prepared: None) -> Float[Array, ""]:
        features, length, *_ = context.view.original
        return context.share * pretext.reconstruction_loss(
            context.key, context.base, context.head, features, length, self.masked_share
        )


@dataclasses.dataclass(frozen=True)
class ClipOrder(Term):
    name = "order"
    clips: int = 2

    def head(self, channels: int) -> nn.Module:
        return pretext.OrderHead(self.clips)

    def loss(self, context: Context, prepared: None) -> Float[Array, ""]:
        features, length, *_ = context.view.original
        return context.share * pretext.order_loss(
            context.key, context.base, context.head, features, length, self.clips
        )


def _valid(context: Context) -> Scores:
    durations, time = context.logits.regression.shape
    return losses.covered(losses.real_steps(time, context.view.original.length), durations)
