"""Extracts each video's features once, and goes on from the snippet at which it was stopped."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path

import filelock
import numpy as np
from jaxtyping import Float

from sstap_jax.cache import cache_folder, digest
from sstap_jax.console import console, progress
from sstap_jax.errors import InputError, some
from sstap_jax.formats.extracted import Record, read_record, write_extracted
from sstap_jax.video.encoder import Encoder, EncoderChoice, checksum, load_encoder
from sstap_jax.video_files import list_videos

DEFAULT_SECONDS = 1.0
_SHORTEST, _LONGEST = (
    0.04,
    3600,
)  # seconds a snippet; the first keeps two days within the rows' limit
_VALUE = np.dtype("<f4")


def extract(
    videos: Iterable[str | PathLike[str]],
    output: str | PathLike[str],
    snippet_seconds: float = DEFAULT_SECONDS,
    encoder: EncoderChoice = None,
) -> dict[str, Path]:
    """Writes `<video name>.npy` into `output` for video files, or folders of them.

    Returns the files by name. If a video cannot be read, the others finish before the error.
    """
    found = list_videos(map(Path, videos))
    if Path(output).is_file():
        raise InputError(f"{output} is a file. Name a folder to write into.")
    targets = {path: Path(output, f"{name}.npy") for name, path in found.items()}
    failed = extract_all(targets, snippet_seconds, load_encoder(encoder))
    console.print(
        f"{output} has the features of {len(found) - len(failed)} of {len(found)} videos."
    )
    refuse_failures(failed)
    return {name: targets[path] for name, path in found.items()}


def extract_all(targets: Mapping[Path, Path], seconds: float, encoder: Encoder) -> list[Path]:
    """Brings each video's file up to date. Names and returns the videos that cannot be read."""
    from sstap_jax.video.decode import VideoError  # with PyAV, which is an extra

    if not _SHORTEST <= seconds <= _LONGEST:
        raise InputError(
            f"A snippet of video lasts from {_SHORTEST} to {_LONGEST} s, not {seconds}."
        )
    wanted = [x for x in targets if not _is_current(x, targets[x], seconds, encoder)]
    if not wanted:
        return []
    counts, failed = {video: _count_snippets(video, seconds) for video in wanted}, []
    console.print(f"Extracting {sum(counts.values()):,} snippets of {len(wanted)} videos.")
    with progress("Extracting", sum(counts.values())) as advance:
        for video in wanted:
            left = counts[video]

            def step(count: int, name: str = video.name) -> None:
                nonlocal left
                advance(count := min(count, left), name)
                left -= count

            # The runs of a sweep may share videos. One extracts, and the others then find it done.
            with filelock.FileLock(cache_folder("locks") / digest(targets[video].resolve())):
                try:
                    if not _is_current(video, targets[video], seconds, encoder):
                        _extract_one(video, targets[video], seconds, encoder, step)
                except VideoError as error:
                    console.print(str(error))
                    failed.append(video)
            step(left)
    return failed


def refuse_failures(failed: list[Path]) -> None:
    if failed:
        raise InputError(
            f"Could not read {some(failed)}. What is finished is kept. Remove each or repair it, "
            "as `ffmpeg -i BROKEN -c copy NEW` often does."
        )


def _is_current(video: Path, target: Path, seconds: float, encoder: Encoder) -> bool:
    """Refuses a `target` that holds anything but this video's features, made in this way."""
    if not target.exists():
        return False
    remedy = "Delete it, or choose another --output."
    if (record := read_record(target)) is None:
        raise InputError(f"{target} exists and was not written by extract. {remedy}")
    if (record.encoder, record.snippet_seconds) != (encoder.name, seconds):
        raise InputError(
            f"{target} was made by {record.encoder} with snippets of {record.snippet_seconds:g} s, "
            f"not by {encoder.name} with {seconds:g} s. {remedy}"
        )
    now = record._replace(video=str(video.resolve()), video_state=_state(video))
    if now == record:
        return True
    if checksum(video) == record.video_checksum:  # moved or copied; reports should find it there
        write_extracted(target, np.load(target), now)
        return True
    if now.video != record.video:
        raise InputError(f"{target} belongs to another video, {record.video}. {remedy}")
    return False


def _count_snippets(video: Path, seconds: float) -> int:
    """By the header, for the progress bar."""
    from sstap_jax.video.decode import VideoError, open_video

    try:
        with open_video(video) as reader:
            return math.ceil(reader.stated / seconds)
    except VideoError:
        return 0  # it is named when its turn comes


def _extract_one(
    video: Path, target: Path, seconds: float, encoder: Encoder, step: Callable[[int], None]
) -> None:
    from sstap_jax.video.decode import open_video

    with open_video(video) as reader:
        state, content = _state(video), checksum(video)
        # Raw rows after one value, their width. Only the same work gets the same name.
        work = digest((target.name, content, seconds, encoder.name))
        unfinished = target.with_name(f".{work}.part")
        done, channels = _resume(unfinished)
        step(done)
        prepare = _blaming(encoder, video)(encoder.prepare)
        for snippet in reader.snippets(seconds, encoder.frames, prepare, done):
            row = _encode(encoder, snippet, channels, video)
            with unfinished.open("ab") as file:
                file.write((row if channels else np.insert(row, 0, len(row))).tobytes())
            channels = len(row)
            step(1)
    rows = np.memmap(unfinished, _VALUE, "r", offset=_VALUE.itemsize).reshape(-1, channels)
    source = str(video.resolve()), state, content
    record = Record(encoder.name, encoder.folder, seconds, reader.duration, *source)
    write_extracted(target, rows, record)
    del rows  # Windows keeps a mapped file
    unfinished.unlink()


def _resume(unfinished: Path) -> tuple[int, int]:
    """The whole rows in the file and their width. A row that was cut off is dropped."""
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    with unfinished.open("ab+") as file:
        values = file.tell() // _VALUE.itemsize
        file.seek(0)
        channels = int(np.fromfile(file, _VALUE, 1)[0]) if values else 0
        rows = (values - 1) // channels if channels else 0
        file.truncate((1 + rows * channels) * _VALUE.itemsize if channels else 0)
    return rows, channels


@contextlib.contextmanager
def _blaming(encoder: Encoder, video: Path) -> Iterator[None]:
    """Without this, the encoder's errors would be taken for faults of the video."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The encoder {encoder.name} fails on {video}: {error!r}.") from error


def _encode(
    encoder: Encoder, snippet: np.ndarray, channels: int, video: Path
) -> Float[np.ndarray, " channels"]:
    with _blaming(encoder, video):
        row = np.asarray(encoder.encode(snippet), _VALUE)
    if row.shape != (channels or row.size,) or not row.size or not np.isfinite(row).all():
        raise InputError(
            f"The encoder {encoder.name} gives the shape {row.shape} on {video}. It must give one "
            "vector of finite numbers, of the same length for every snippet."
        )
    return row


def _state(video: Path) -> str:
    status = video.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
