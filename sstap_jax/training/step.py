"""The one train step, for every backbone and method."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from sstap_jax.chunks import value_and_grad_of_sum
from sstap_jax.data.batches import Window
from sstap_jax.models.backbone import Backbone, Scores
from sstap_jax.training.optimiser import Optimiser
from sstap_jax.training.perturbations import dropout
from sstap_jax.training.terms import Context, Term
from sstap_jax.training.views import Perturbation, View


class Teacher(NamedTuple):
    """A moving average of the student's weights.

    Attributes:
        dropout: Of the values in its input.
        memory: It averages about this share of the steps so far, until `decay` forgets faster. A
            constant 0.999 would leave it a third of the random start after 1,100 steps.
    """

    decay: float = 0.999
    dropout: float = 0.0
    memory: float = 0.05


@dataclasses.dataclass(frozen=True)
class Method:
    """How the student's input is perturbed, and what is minimised. The first term is supervised."""

    perturbation: Perturbation
    terms: tuple[Term, ...]
    teacher: Teacher

    @property
    def uses_unlabelled(self) -> bool:
        return len(self.terms) > 1


@dataclasses.dataclass(frozen=True)
class Recipe:
    """All that is fixed during a run. Equal recipes share a compiled step.

    Attributes:
        accumulation: An accelerator adds up the gradient of so many parts of its share of a batch.
    """

    model: Backbone
    method: Method
    optimiser: Optimiser
    accumulation: int = 1


class TrainState(NamedTuple):
    """`student` holds the backbone's parameters and each term's head, `teacher` a backbone's."""

    step: Int[Array, ""]
    key: PRNGKeyArray
    student: dict[str, PyTree]
    teacher: PyTree
    optimiser: optax.OptState


# It runs once, and compiles three times as fast without optimisation.
@functools.partial(
    jax.jit, static_argnums=(0, 2, 3), compiler_options={"xla_backend_optimization_level": 0}
)
def init_state(recipe: Recipe, key: PRNGKeyArray, time: int, channels: int) -> TrainState:
    """Jitted, so that student and teacher get buffers of their own and can be donated."""
    key, backbone_key, head_key = jax.random.split(key, 3)
    window = jnp.zeros((time, channels)), jnp.array(time)
    variables = recipe.model.init(backbone_key, *window, method="window")
    base = recipe.model.apply(variables, *window, method="base")
    student = {"backbone": variables["params"]}
    for term in recipe.method.terms:
        if (head := term.head(channels)) is not None:
            student[term.name] = head.init(head_key, base, window[1])["params"]
    optimiser = recipe.optimiser.build().init(student)
    return TrainState(jnp.array(0), key, student, variables["params"], optimiser)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def train_step(
    recipe: Recipe, state: TrainState, batch: Window
) -> tuple[TrainState, dict[str, Float[Array, ""]]]:
    """One update on the total loss (3), then the teacher's moving average (1).

    Returns the new state and the losses: each term unweighted, and `loss`.
    """
    model, method = recipe.model, recipe.method
    step_key = jax.random.fold_in(state.key, state.step)
    # A key for each place in the batch, so that filling it up for more devices changes none.
    keys = jax.vmap(lambda place: jax.random.split(jax.random.fold_in(step_key, place), 3))(
        jnp.arange(len(batch.length))
    )
    views = jax.vmap(method.perturbation)(keys[:, 0], batch)
    teacher: Any = None
    if any(term.uses_teacher for term in method.terms):
        noisy = jax.vmap(lambda key, x: dropout(key, x, method.teacher.dropout, x.shape))(
            keys[:, 1], batch.features
        )
        teacher = model.predict(state.teacher, noisy, batch.length)
    prepared = [term.prepare(views, teacher, model.max_duration) for term in method.terms]
    shares = (batch.length > 0) / jnp.sum(batch.length > 0)

    (loss, losses), gradients = value_and_grad_of_sum(
        functools.partial(_window_loss, recipe, state.step),
        state.student,
        *(keys[:, 2], views, teacher, prepared, shares),
        parts=recipe.accumulation,
    )
    updates, optimiser = recipe.optimiser.build().update(gradients, state.optimiser, state.student)
    student = optax.apply_updates(state.student, updates)
    rate = jnp.maximum(1 / (state.step * method.teacher.memory + 1), 1 - method.teacher.decay)
    average = optax.incremental_update(student["backbone"], state.teacher, rate)
    return TrainState(state.step + 1, state.key, student, average, optimiser), {
        "loss": loss,
        **losses,
    }


def _window_loss(
    recipe: Recipe,
    step: Int[Array, ""],
    student: dict[str, PyTree],
    key: PRNGKeyArray,
    view: View,
    teacher: Scores,
    prepared: list[PyTree],
    share: Float[Array, ""],
) -> tuple[Float[Array, ""], dict[str, Float[Array, ""]]]:
    backbone = functools.partial(
        recipe.model.apply, {"params": student["backbone"]}, length=view.seen.length
    )
    # Jitted so that the terms which call them share one trace.
    window = jax.jit(functools.partial(backbone, method="window"))
    base = jax.jit(functools.partial(backbone, method="base"))
    logits = window(view.seen.features)

    total, losses = jnp.zeros(()), {}
    for index, (term, row) in enumerate(zip(recipe.method.terms, prepared, strict=True)):
        module = term.head(view.seen.features.shape[1])
        head: Any = module and functools.partial(module.apply, {"params": student[term.name]})
        term_key = jax.random.fold_in(key, index)
        context = Context(term_key, view, logits, teacher, share, window, base, head)
        losses[term.name] = term.loss(context, row)
        ahead = jnp.maximum(term.ramp_steps - step, 0) / max(term.ramp_steps, 1)
        total += term.weight * jnp.exp(-5 * ahead**2) * losses[term.name]
    return total, losses
