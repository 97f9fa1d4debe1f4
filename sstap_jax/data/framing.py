"""Chooses a run's window, longest proposal and standardisation from its training videos."""

import math

import numpy as np
from ml_collections import ConfigDict

from sstap_jax.data.dataset import Dataset
from sstap_jax.data.features import standardisation
from sstap_jax.data.videos import Framing, Video
from sstap_jax.errors import InputError, some

_COVERED_SHARE = 0.95  # of the labelled segments fit the longest proposal
_SHORTEST, _LONGEST = 16, 64  # the map costs their square, so longer actions pool snippets instead
_RESCALED_WINDOW = 100


def choose_framing(config: ConfigDict, dataset: Dataset, trained_on: list[Video]) -> Framing:
    """Settings that the config gives are kept. The rest follow from the labelled segments."""
    data = config.data
    lengths = np.concatenate(
        [
            np.diff(video.annotation.segments)[:, 0] / video.snippet_seconds
            for video in dataset.labelled
            if video.annotation
        ]
    )
    if not len(lengths):
        raise InputError(
            f"The labelled videos ({some(video.name for video in dataset.labelled)}) hold no "
            "segment to learn from. Check the times' unit, or raise data.label_fraction."
        )

    if data.rescale:
        pooling, window = None, data.window or _RESCALED_WINDOW
        longest = config.model.max_duration or window
    else:
        needed = float(np.quantile(lengths, _COVERED_SHARE, method="higher"))
        given = config.model.max_duration or data.window
        pooling = data.snippets_per_step or (1 if given else math.ceil(needed / _LONGEST))
        # In multiples of 8, so that most label draws share one compiled step.
        fitting = max(8 * math.ceil(needed / pooling / 8), _SHORTEST)
        longest = config.model.max_duration or min(fitting, data.window or fitting)
        window = data.window or 2 * longest + _SHORTEST
    if longest > window:
        raise InputError(
            f"model.max_duration ({longest}) is longer than data.window ({window}). Lower it."
        )

    mean, deviation = standardisation(dataset.summaries[video.name] for video in trained_on)
    if not data.standardise:
        mean, deviation = np.zeros_like(mean), np.ones_like(deviation)
    return Framing(window, longest, pooling, mean, deviation, bool(data.get("subsample")))
