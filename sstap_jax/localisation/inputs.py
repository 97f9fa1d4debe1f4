"""Reads what `predict` is given: feature files, and videos that it extracts as in training."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from sstap_jax.console import console
from sstap_jax.data.footage import check_encoder, videos_among, with_features
from sstap_jax.data.streams import Streams
from sstap_jax.data.videos import Video
from sstap_jax.detection.detector import Detector
from sstap_jax.errors import InputError, some
from sstap_jax.files import load_array, read_json
from sstap_jax.video.encoder import EncoderChoice, load_encoder


def read_inputs(
    workdir: Path,
    detector: Detector,
    recordings: Mapping[str, Streams],
    seconds: float | None,
    choice: EncoderChoice,
) -> tuple[list[Video], list[Path]]:
    """The recordings that are ready, and the video files that cannot be read."""
    data, failed = read_json(workdir / "data.json"), list[Path]()
    trained_with = data.get("encoder")
    if footage := videos_among(recordings):
        if trained_with is None:
            raise InputError(
                f"{footage[0]} is a video, but {workdir} was not trained on videos or on features "
                "from extract. Give it features made as in training."
            )
        encoder = load_encoder(choice, data.get("encoder_folder"))
        if encoder.name not in trained_with.split(" + "):
            raise InputError(
                f"{workdir} was trained with the encoder {trained_with}, not {encoder.name}. Name "
                "that one with --encoder."
            )
        stride = detector.snippet_seconds if seconds is None else seconds
        recordings, failed = with_features(recordings, stride, encoder)

    videos = []
    for name, streams in recordings.items():
        record, path = streams.record(), streams.npy()
        check_encoder(streams, record, trained_with, "the run's features", seconds is not None)
        own = record.snippet_seconds if record and seconds is None else seconds
        video = dataclasses.replace(
            detector.video(str(streams), load_array(path), own), name=name, source=path
        )
        if record and own == record.snippet_seconds:
            video = dataclasses.replace(video, duration=record.duration, footage=Path(record.video))
        videos.append(video)
    usual = detector.snippet_seconds
    if (
        usual
        and seconds is None
        and (odd := [x.name for x in videos if x.snippet_seconds != usual])
    ):
        console.print(
            f"The run was trained on snippets of {usual:g} s, and those of {some(odd)} differ. "
            "Times are right, but it finds more with its own time base."
        )
    return videos, failed
