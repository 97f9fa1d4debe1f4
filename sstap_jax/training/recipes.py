"""Turns a config into the model, method and optimiser that the train step takes."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from sstap_jax.data.batches import Sampling
from sstap_jax.models import build_model
from sstap_jax.training import terms
from sstap_jax.training.optimiser import Optimiser
from sstap_jax.training.pseudo_labels import BudgetedLabels, ConfidentLabels
from sstap_jax.training.step import Method, Recipe, Teacher
from sstap_jax.training.views import Perturbation


class LabelCounts(NamedTuple):
    """The labelled segments, and the annotated steps that hold them. Others may be unlabelled."""

    segments: int = 0
    steps: float = 1.0
    any_unlabelled: bool = True


_NO_LABELS = LabelCounts()


def build_recipe(config: ConfigDict, max_duration: int, counts: LabelCounts = _NO_LABELS) -> Recipe:
    optimiser = Optimiser(config.train.steps, **config.optimiser)
    model, method = build_model(config.model, max_duration), build_method(config, counts)
    return Recipe(model, method, optimiser, config.train.accumulation)


def build_method(config: ConfigDict, counts: LabelCounts = _NO_LABELS) -> Method:
    sstap = config.sstap
    ramp = round(config.consistency.ramp * config.train.steps)
    consistency = terms.Consistency(config.consistency.weight, ramp)
    if (rate := config.consistency.channel_dropout) is None:
        rate = _channel_dropout(counts.segments)
    # Channel dropout is most of what few labels gain from, so the baselines get it too.
    dropped = Perturbation(channel_dropout=rate)
    shifted = dataclasses.replace(dropped, shifted_share=sstap.shifted_share)

    teacher = Teacher(config.teacher.decay, config.teacher.dropout)
    extra: list[terms.Term]
    match config.method:
        case "supervised":
            perturbation, extra = Perturbation(), []
        case "sstap_plus" if counts.any_unlabelled:
            plus = config.sstap_plus
            action_rate = plus.budget * counts.segments / counts.steps
            budget = {"action_rate": action_rate, "doubt": plus.doubt}
            perturbation, teacher = shifted, teacher._replace(dropout=0.0, memory=plus.memory)
            extra = [consistency, BudgetedLabels(plus.weight, ramp, **config.loss, **budget)]
        case "augmented" | "sstap_plus":
            perturbation, extra = shifted, []
        case "mean_teacher":
            perturbation, extra = dataclasses.replace(dropped, **config.mean_teacher), [consistency]
        case "ji":
            perturbation, extra = dataclasses.replace(dropped, **config.ji), [consistency]
        case "pseudo_label":
            ramp = round(config.pseudo_label.ramp * config.train.steps)
            settings = {key: config.pseudo_label[key] for key in ("weight", "confidence")}
            perturbation = dropped
            extra = [ConfidentLabels(ramp_steps=ramp, **settings, **config.loss)]
        case "sstap":
            switches = {
                consistency: sstap.shift,
                terms.FlipConsistency(sstap.flip_weight, ramp, sstap.flip_dropout): sstap.flip,
                terms.Reconstruction(
                    sstap.reconstruction_weight, masked_share=sstap.masked_share
                ): sstap.reconstruction,
                terms.ClipOrder(sstap.order_weight, clips=sstap.clips): sstap.order,
            }
            perturbation = shifted if sstap.shift else Perturbation()
            extra = [term for term, on in switches.items() if on]
    supervised = terms.Supervised(**config.loss)
    return Method(perturbation, (supervised, *extra), teacher)


def build_sampling(config: ConfigDict, unlabelled_share: float) -> Sampling:
    """`unlabelled_share` is of the training videos' time."""
    sampling = Sampling(**config.batch)
    if config.method == "sstap_plus":
        # Beside many labels, the teacher's mistakes cost more than the other videos add.
        pays = unlabelled_share >= config.sstap_plus.least_unlabelled
        windows = math.ceil(config.sstap_plus.windows * sampling.unlabelled) if pays else 0
        return sampling._replace(unlabelled=windows, unknown_only=True)
    return sampling if build_method(config).uses_unlabelled else sampling._replace(unlabelled=0)


def _channel_dropout(labelled_segments: int) -> float:
    """Few labels need much, and many are underfitted with it. In tenths, to share compilations."""
    return round(float(np.interp(labelled_segments, [400, 2000], [0.5, 0.2])), 1)
