"""Joins features and annotations into the videos that a run trains on and scores."""

import dataclasses
import statistics
import zlib
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from sstap_jax.console import progress
from sstap_jax.data.annotations import read_annotations
from sstap_jax.data.features import Summary, check_widths, summarise
from sstap_jax.data.footage import shared_record, videos_among, with_features
from sstap_jax.data.pairing import find_copies, pair_ids
from sstap_jax.data.sources import annotation_files, require_files
from sstap_jax.data.split import split_videos
from sstap_jax.data.streams import Streams, find_features
from sstap_jax.data.timing import check_unit, own_time_base, shared_time_base
from sstap_jax.data.videos import Video
from sstap_jax.errors import InputError, some
from sstap_jax.files import load_array
from sstap_jax.formats.extracted import Record
from sstap_jax.metrics import PROTOCOLS
from sstap_jax.segments import Annotation
from sstap_jax.video.encoder import load_encoder
from sstap_jax.video.extraction import refuse_failures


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
        record: That of one video, if the features come from `extract`.
    """

    labelled: list[Video]
    unlabelled: list[Video]
    scored: list[Video]
    scored_as: str
    summaries: dict[str, Summary]
    snippet_seconds: float | None
    notes: list[str]
    record: Record | None = None

    def truth(self) -> dict[str, Annotation]:
        """The scored videos' segments that count: those in the annotated parts."""
        entries = {video.name: video.annotation for video in self.scored if video.annotation}
        return {name: x.select(x.covers(x.segments)) for name, x in entries.items()}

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
    data, notes = config.data, []
    require_files(data)
    annotations = PROTOCOLS[config.protocol].without_ignored(read_annotations(data.annotations))
    features = find_features([data.features], ignored=annotation_files(data.annotations))
    ids, adopted = pair_ids(annotations, features, data)
    if data.get("skip_missing") and ids and (absent := [x for x in annotations if x not in ids]):
        notes.append(f"Left out, for they have no features: {len(absent)} videos ({some(absent)}).")
        annotations = {name: entry for name, entry in annotations.items() if name in ids}

    split = split_videos(annotations, data, config.seed)
    training = split.labelled + split.unlabelled
    if missing := [name for name in training + split.scored if name not in ids]:
        raise InputError(
            f"{data.features} has no features for {some(missing)}, which {data.annotations} lists. "
            f"It has {some(features, 3)}. Add {missing[0]}.npy, or set data.skip_missing=true."
        )
    streams = {name: features[ids.get(name, name)] for name in training + split.scored + adopted}
    if videos_among(streams):
        streams, failed = with_features(streams, data.snippet_seconds, load_encoder())
        refuse_failures(failed)
    records = {name: source.record() for name, source in streams.items()}
    record = shared_record({streams[x]: records[x] for x in streams}, bool(data.snippet_seconds))
    paths, summaries = _read_features(streams)
    if copies := find_copies(training + adopted, split.scored, summaries):
        pairs = some(f"{name} (of {original})" for name, original in copies.items())
        if copies.keys() >= set(split.labelled):
            raise InputError(f"Every labelled video copies a scored one: {pairs}. Use others.")
        notes.append(f"Left out of training, for they are copies of scored videos: {pairs}.")

    own = {
        x: own_time_base(data, annotations.get(x), summaries[x], streams[x], records[x])
        for x in streams
    }
    known = [(seconds, summaries[name].snippets) for name in training if (seconds := own[name])]
    shared = data.snippet_seconds or shared_time_base(known)
    # Training never turns an unlabelled video's steps into seconds, so a guess does no harm.
    typical = statistics.median(seconds for seconds, _ in known) if known else None

    def video(name: str, annotation: Annotation | None = None) -> Video:
        seconds = own[name] or shared or (None if annotation else typical)
        if seconds is None:
            raise InputError(
                f"The time base of {streams[name]} is unknown: {data.annotations} gives no "
                "duration for it. Set data.snippet_seconds, the time from one row of features to "
                "the next."
            )
        snippets, entry, origin = summaries[name].snippets, annotations.get(name), records[name]
        duration = (entry and entry.duration) or (origin.duration if origin else snippets * seconds)
        footage = Path(origin.video) if origin else None
        return Video(name, paths[name], snippets, seconds, duration, annotation, footage)

    given = [video(name, annotations[name]) for name in split.labelled if name not in copies]
    scored = [video(name, annotations[name]) for name in split.scored]
    for videos in (given, scored):
        _check_unit(data, videos)
    labelled = [_trainable(one) for one in given]
    if left_out := _count_segments(given) - _count_segments(labelled):
        notes.append(
            f"Left out of training: {left_out} segments that are empty or lie outside their video."
        )
    if unused := [name for name in annotations if name not in streams]:
        subsets = sorted({annotations[name].subset for name in unused})
        notes.append(f"Not used: {len(unused)} videos of the subsets {some(map(repr, subsets))}.")
    if adopted := [name for name in adopted if name not in copies]:
        notes.append(
            f"Adopted as unlabelled, for they have no annotation: {some(adopted, 20)}. "
            "data.json lists them all."
        )
    unlabelled = [video(name) for name in split.unlabelled + adopted if name not in copies]
    return Dataset(labelled, unlabelled, scored, split.scored_as, summaries, shared, notes, record)


def _read_features(streams: dict[str, Streams]) -> tuple[dict[str, Path], dict[str, Summary]]:
    paths, summaries = {}, {}
    with progress("Reading features", len(streams)) as advance:
        for name, source in streams.items():
            paths[name] = source.npy()
            summaries[name] = summarise(load_array(paths[name]), source)
            advance()
    check_widths({streams[name]: summary for name, summary in summaries.items()})
    return paths, summaries


def _check_unit(data: ConfigDict, videos: list[Video]) -> None:
    entries = {video.name: video.annotation for video in videos if video.annotation}
    timed = all(entry.duration for entry in entries.values())
    check_unit(
        data.annotations,
        {name: entry.segments for name, entry in entries.items()},
        {video.name: video.duration for video in videos},
        ""
        if timed
        else " If they are seconds, raise data.snippet_seconds, or see whether the features are "
        "channels x time.",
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
