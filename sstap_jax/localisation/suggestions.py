"""Which videos to label next: those whose actions are common, and unlike any labelled one."""

import math
from os import PathLike

import numpy as np
from jaxtyping import Float

from sstap_jax.console import progress
from sstap_jax.data.videos import Video
from sstap_jax.detection.detector import Detector
from sstap_jax.detection.naming import actions_a_second, cut_clips
from sstap_jax.errors import InputError
from sstap_jax.files import locate
from sstap_jax.localisation import store
from sstap_jax.localisation.training_data import reread_data
from sstap_jax.workdir import read_config

_MOST_TARGETS = 2000  # a sample of the proposals stands for all, which keeps the cost linear


def suggest(workdir: str | PathLike[str], count: int = 10) -> list[str]:
    """The names of up to `count` videos, most useful first. The annotations are read anew."""
    config = read_config(workdir := locate(workdir))
    if config.task != "localisation":
        raise InputError(f"{workdir} is not an SSTAP run. Name one that is.")
    if count < 1:
        raise InputError(f"The count is {count}; it must be 1 or more.")
    detector, dataset = store.load_proposer(config, workdir), reread_data(config, workdir)
    if not dataset.unlabelled:
        raise InputError(
            f"Every training video of {workdir} has annotations, for all or part of it. Add "
            "recordings that have none; they count if data.adopt_unlabelled is on."
        )
    return rank(detector, dataset.labelled, dataset.unlabelled, count)


def rank(
    detector: Detector, labelled: list[Video], unlabelled: list[Video], count: int
) -> list[str]:
    """Greedy facility location: each choice most raises how well the proposals are resembled."""

    def directions(video: Video, segments: np.ndarray) -> Float[np.ndarray, "count channels"]:
        means = cut_clips(detector.framing, video, segments).mean(axis=1)
        return means / np.linalg.norm(means, axis=1, keepdims=True).clip(1e-12)

    known = [directions(x, x.annotation.segments) for x in labelled if x.annotation]
    rate = actions_a_second(labelled)
    offered, scores = [], []
    outputs = detector.localise(unlabelled, detector.detections)
    with progress("Predicting", len(unlabelled)) as advance:
        for video, [found] in zip(unlabelled, outputs, strict=True):
            best = found.select(slice(math.ceil(rate * video.duration)))
            offered.append(directions(video, best.segments))
            scores.append(best.scores)
            advance()
    sample = np.random.default_rng(0).permutation(sum(map(len, scores)))[:_MOST_TARGETS]
    targets, weights = np.concatenate(offered)[sample], np.concatenate(scores)[sample]

    def resemblance(videos: list[np.ndarray]) -> Float[np.ndarray, "videos targets"]:
        return np.stack([(one @ targets.T).max(axis=0, initial=0) for one in videos])

    reached, offers = resemblance(known).max(axis=0), resemblance(offered)
    chosen: list[int] = []
    for _ in range(min(count, len(unlabelled))):
        gains = (offers - reached).clip(0) @ weights
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        reached = np.maximum(reached, offers[chosen[-1]])
    return [unlabelled[index].name for index in chosen]
