"""Every key of an SSTAP config, its default, and the values it may take.

The defaults are those of `custom`. docs/configuration.md explains each key.
"""

import math
from collections.abc import Callable
from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from sstap_jax.errors import InputError
from sstap_jax.metrics import PROTOCOLS

METHODS = ("supervised", "augmented", "mean_teacher", "pseudo_label", "ji", "sstap", "sstap_plus")


def default_config() -> ConfigDict:
    settings = {
        "task": "localisation",
        "seed": 0,
        "method": "sstap_plus",
        "protocol": "activitynet",
        "data": {
            "name": "custom",
            "features": placeholder(str),
            "annotations": placeholder(str),
            "snippet_seconds": placeholder(float),
            "frame_stride": placeholder(float),
            "train_subset": "training",
            "test_subset": "testing",
            "label_fraction": 1.0,
            "holdout_fraction": placeholder(float),
            "adopt_unlabelled": True,
            "skip_missing": placeholder(bool),
            "standardise": True,
            "window": placeholder(int),
            "rescale": False,
            "snippets_per_step": placeholder(float),
            "subsample": placeholder(bool),
        },
        "model": {
            "name": "bmn",
            "max_duration": placeholder(int),
            "base_width": 96,
            "proposal_width": 64,
            "matching_width": 32,
            "map_width": 16,
            "bins": 8,
            "groups": 1,
            "context_bins": 2,
            "map_kernel": 3,
            "dtype": "float32",
        },
        "train": {
            "steps": 1100,
            "checkpoint_every": 200,
            "log_every": 10,
            "accumulation": 1,
            "profile": False,
            "init_from": placeholder(str),
        },
        "batch": {"labelled": 6, "unlabelled": 3, "background_share": 0.1, "jitter": True},
        "optimiser": {
            "learning_rate": 3e-3,
            "weight_decay": 0.05,
            "decoupled": True,
            "drop_after": placeholder(float),
            "clip_norm": placeholder(float),
        },
        "loss": {"regression_weight": 10.0, "classification_weight": 1.0},
        "teacher": {"decay": 0.999, "dropout": 0.05},
        "consistency": {"weight": 6.0, "ramp": 0.5, "channel_dropout": placeholder(float)},
        "sstap": {
            "shift": True,
            "flip": True,
            "reconstruction": True,
            "order": True,
            "shifted_share": 1 / 16,
            "flip_weight": 0.6,
            "flip_dropout": 0.1,
            "reconstruction_weight": 5e-4,
            "masked_share": 0.3,
            "order_weight": 1e-2,
            "clips": 2,
        },
        "sstap_plus": {
            "weight": 0.4,
            "budget": 0.8,
            "doubt": 1.5,
            "memory": 0.25,
            "windows": 2.0,
            "least_unlabelled": 0.5,
        },
        "mean_teacher": {"noise": 0.1},
        "pseudo_label": {"weight": 0.5, "confidence": 0.5, "ramp": 0.8},
        "ji": {"warp_divergence": 0.01, "masked_share": 0.3},
        "scoring": {"boundary_power": 0.5, "map_power": 0.5, "peaks_only": False},
        "proposals": _nms(count=100, sigma=0.8, threshold=0.0, voting=0.85),
        "detections": _nms(count=100, sigma=0.3, threshold=0.0),
        "classes": {"scores": placeholder(str), "top": 2, "kgma": {"lags": 4, "rank": 2}},
    }
    return ConfigDict(settings).lock()


def paper_config() -> ConfigDict:
    """What the paper's recipes share: full-size networks, its loss weights, PyTorch's Adam."""
    config = default_config()
    config.method = "sstap"
    config.data.update(adopt_unlabelled=False, standardise=False)
    config.model.update(
        base_width=256, proposal_width=256, matching_width=512, map_width=128, bins=32, groups=4
    )
    config.batch.update(labelled=16, unlabelled=8, background_share=0.0, jitter=False)
    config.optimiser.update(learning_rate=1e-3, weight_decay=1e-4, decoupled=False)
    config.consistency.update(weight=1.0, ramp=0.0, channel_dropout=0.2)
    config.sstap.update(flip_weight=0.1, reconstruction_weight=1e-4, order_weight=1e-3)
    config.scoring.update(boundary_power=1.0, map_power=1.0, peaks_only=True)
    return config


def _nms(**settings: float) -> dict[str, Any]:
    return {"threshold_slope": 0.0, "voting": placeholder(float), **settings}


def _one_of(*choices: object) -> tuple[str, Callable[[Any], bool]]:
    return "one of " + ", ".join(map(str, choices)), choices.__contains__


# Numbers that are not listed may be 0 or more.
_RULES = {
    "method": _one_of(*METHODS),
    "protocol": _one_of(*PROTOCOLS),
    "model.name": _one_of("bmn", "gtad", "bmn_start_end"),
    "model.dtype": _one_of("float32", "bfloat16"),
    "model.map_kernel": _one_of(1, 3),
    **dict.fromkeys(["classes.kgma.lags", "classes.kgma.rank"], _one_of(*range(1, 9))),
    "sstap.clips": _one_of(2, 3),
    "seed": ("from 0 to 2^31 - 1", lambda value: 0 <= value < 2**31),
    "data.window": ("from 2 to 2048", lambda value: 2 <= value <= 2048),
    "model.max_duration": ("from 1 to 1024", lambda value: 1 <= value <= 1024),
    **dict.fromkeys(
        ["proposals.count", "detections.count"],
        ("from 1 to 5000", lambda value: 1 <= value <= 5000),
    ),
    **dict.fromkeys(
        "data.label_fraction sstap.shifted_share proposals.voting detections.voting".split(),
        ("above 0 and at most 1", lambda value: 0 < value <= 1),
    ),
    **dict.fromkeys(
        """data.holdout_fraction batch.background_share teacher.decay teacher.dropout
        consistency.channel_dropout sstap.flip_dropout sstap.masked_share ji.masked_share
        pseudo_label.confidence sstap_plus.memory sstap_plus.least_unlabelled""".split(),
        ("at least 0 and below 1", lambda value: 0 <= value < 1),
    ),
    **dict.fromkeys(
        """data.snippet_seconds data.snippets_per_step model.base_width model.proposal_width
        model.matching_width model.map_width model.bins model.groups model.context_bins
        train.steps train.checkpoint_every train.log_every batch.labelled optimiser.learning_rate
        proposals.sigma detections.sigma classes.top scoring.map_power
        data.frame_stride train.accumulation""".split(),
        ("above 0", lambda value: 0 < value < math.inf),
    ),
}


def validate(config: ConfigDict, prefix: str = "") -> None:
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            validate(value, f"{prefix}{key}.")
            continue
        wanted, holds = _RULES.get(prefix + key, ("0 or more", _is_no_negative_number))
        unset = value is None and (key == "voting" or default_config().get(prefix + key) is None)
        if not unset and (value is None or not holds(value)):
            raise InputError(f"{prefix}{key} is {value!r}; it must be {wanted}.")


def _is_no_negative_number(value: object) -> bool:
    return not isinstance(value, int | float) or 0 <= value < math.inf
