"""Puts features in the place of video files, and keeps those of different encoders apart."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from sstap_jax.cache import cache_folder
from sstap_jax.data.streams import Streams
from sstap_jax.errors import InputError
from sstap_jax.formats.arrays import Stored
from sstap_jax.formats.extracted import Record
from sstap_jax.video.encoder import Encoder
from sstap_jax.video.extraction import DEFAULT_SECONDS, extract_all
from sstap_jax.video_files import is_video


def videos_among(recordings: Mapping[str, Streams]) -> list[Path]:
    return [part.path for one in recordings.values() for part in one.parts if is_video(part.path)]


def with_features(
    recordings: Mapping[str, Streams], seconds: float | None, encoder: Encoder
) -> tuple[dict[str, Streams], list[Path]]:
    """Extracts into the cache. Returns the recordings that are ready and the failed videos."""
    seconds = DEFAULT_SECONDS if seconds is None else seconds
    targets = {
        video: cache_folder((str(video.resolve()), encoder.name, seconds)) / f"{video.stem}.npy"
        for video in videos_among(recordings)
    }
    failed = extract_all(targets, seconds, encoder)
    ready = {}
    for name, streams in recordings.items():
        if not any(part.path in failed for part in streams.parts):
            parts = tuple(Stored(targets.get(x.path, x.path), x.member) for x in streams.parts)
            ready[name] = dataclasses.replace(streams, parts=parts)
    return ready, failed


def check_encoder(
    name: object, record: Record | None, encoder: str | None, others: str, vouched: bool
) -> None:
    """Refuses features that are not of the `encoder` of the `others`.

    A user who gives the time base has `vouched` for features that have lost their record.
    """
    if record is None and encoder is not None and not vouched:
        raise InputError(
            f"{name} was not written by extract, but {others} were, with {encoder}. Extract its "
            "video. If it does come from that encoder, give its time base (--snippet-seconds, or "
            "data.snippet_seconds in training)."
        )
    if record is not None and record.encoder != encoder:
        raise InputError(
            f"{name} comes from the encoder {record.encoder}, but {others} come from "
            f"{encoder or 'elsewhere than extract'}. All features must come from one encoder."
        )


def shared_record(records: Mapping[Streams, Record | None], vouched: bool) -> Record | None:
    """One of the records, if there is any, once all are known to name one encoder."""
    recorded = [(name, record) for name, record in records.items() if record]
    if not recorded:
        return None
    first, shared = recorded[0]
    for name, record in records.items():
        check_encoder(name, record, shared.encoder, f"the features in {first}", vouched)
    return shared
