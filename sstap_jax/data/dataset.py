"""Joins features and annotations into the videos that a run trains on and scores."""

import dataclasses
import zlib
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from sstap_jax.data.annotations import read_annotations
from sstap_jax.data.features import Summary, summarise_files
from sstap_jax.data.sources import require_files
from sstap_jax.data.split import split_videos
from sstap_jax.data.videos import Video
from sstap_jax.errors import InputError, some
from sstap_jax.files import list_feature_files
from sstap_jax.metrics import PROTOCOLS
from sstap_jax.segments import Annotation, match_ids

# Extractors drop a partial clip at the end, and annotated durations are rounded.
_SLACK_SNIPPETS = 2


@dataclasses.dataclass(frozen=True)
class Dataset:
    """The videos of a run. Those in `unlabelled` have lost their annotations.

    Attributes:
        labelled: With only the segments that can be trained on.
        scored: With their segments as given.
        scored_as: Says what `scored` is.
        summaries: Of each video's features, by name.
        snippet_seconds: The time base, if all training videos share one.
        notes: What the user should know about how the files were read.
    """

    labelled: list[Video]
    unlabelled: list[Video]
    scored: list[Video]
    scored_as: str
    summaries: dict[str, Summary]
    snippet_seconds: float | None
    notes: list[str]

    def fingerprint(self, trained_on: list[Video]) -> int:
        """Changes when anything that reaches training does."""
        checksum = 0
        for video in trained_on:
            parts = [video.name, video.snippet_seconds, self.summaries[video.name].checksum]
            if (entry := video.annotation) is not None:
                spans = entry.labelled_spans
                parts += [entry.segments.tolist(), None if spans is None else spans.tolist()]
            checksum = zlib.crc32(repr(parts).encode(), checksum)
        return checksum


def load_dataset(config: ConfigDict) -> Dataset:
    data = config.data
    require_files(data)
    annotations = read_annotations(Path(data.annotations))
    annotations = PROTOCOLS[config.protocol].without_ignored(annotations)
    split = split_videos(annotations, data, config.seed)

    files = list_feature_files([Path(data.features)])
    stems = match_ids(annotations, files)
    used = split.labelled + split.unlabelled + split.scored
    if missing := [name for name in used if name not in stems]:
        raise InputError(
            f"{data.features} has no features for {some(missing)}, which {data.annotations} lists. "
            f"It has {some(files, 3)}. Add {missing[0]}.npy, or remove the entry."
        )
    adopted = sorted(files.keys() - stems.values()) if data.adopt_unlabelled else []
    paths = {name: files[stems[name]] for name in used} | {name: files[name] for name in adopted}
    summaries = summarise_files(paths)

    durations = {name: annotations[name].duration for name in used}
    training = split.labelled + split.unlabelled
    shared = data.snippet_seconds or _shared_time_base(training, durations, summaries)

    def video(name: str, annotation: Annotation | None = None) -> Video:
        snippets, duration = summaries[name].snippets, durations.get(name)
        seconds = data.snippet_seconds or (duration / snippets if duration else shared)
        if seconds is None:
            raise InputError(
                f"The time base of {paths[name]} is unknown: {data.annotations} gives no duration "
                "for it. Set data.snippet_seconds, the time from one row of features to the next."
            )
        duration = duration or snippets * seconds
        return Video(name, paths[name], snippets, seconds, duration, annotation)

    given = [video(name, annotations[name]) for name in split.labelled]
    labelled = [_trainable(one) for one in given]
    notes = []
    if left_out := _count_segments(given) - _count_segments(labelled):
        notes.append(
            f"Left out of training: {left_out} segments that are empty or lie outside their video."
        )
    if adopted:
        notes.append(
            f"Adopted as unlabelled, for they have no annotation: {some(adopted, 20)}. "
            "data.json lists them all."
        )
    return Dataset(
        labelled,
        [video(name) for name in split.unlabelled + adopted],
        [video(name, annotations[name]) for name in split.scored],
        split.scored_as,
        summaries,
        shared,
        notes,
    )


def _shared_time_base(
    names: list[str], durations: dict[str, float | None], summaries: dict[str, Summary]
) -> float | None:
    """The longest video's duration over its length, if it fits all the others."""
    known = np.array([(durations[x], summaries[x].snippets) for x in names if durations[x]])
    if not len(known):
        return None
    duration, snippets = known[known[:, 1].argmax()]
    misfit = abs(known[:, 0] * snippets / duration - known[:, 1])
    return (
        float(duration / snippets) if all(misfit <= _SLACK_SNIPPETS + known[:, 1] / 200) else None
    )


def _trainable(video: Video) -> Video:
    assert video.annotation is not None
    starts, ends = video.annotation.segments.T
    end = min(video.duration, video.snippets * video.snippet_seconds)
    entry = video.annotation.select((ends > np.maximum(starts, 0)) & (starts < end))
    clipped = dataclasses.replace(entry, segments=entry.segments.clip(0, end))
    return dataclasses.replace(video, annotation=clipped)


def _count_segments(videos: list[Video]) -> int:
    return sum(len(video.annotation.segments) for video in videos if video.annotation)
