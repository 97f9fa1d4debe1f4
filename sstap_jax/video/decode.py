"""Reads a video once, from start to end, and picks its frames by their timestamps."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from jaxtyping import UInt8

from sstap_jax.errors import InputError
from sstap_jax.video.encoder import Picture

_MOST_HOURS = 48
_MOST_PIXELS = 8192 * 4320
# Headers round their durations, and some containers give neighbouring frames in the wrong order.
_SLACK_SECONDS, _SLACK_SHARE = 1.0, 0.01


class VideoError(InputError):
    """A fault of one video, which does not concern the others."""


class Reader:
    """An open video. Time 0 is where a player starts it.

    Attributes:
        stated: Its length in seconds by its header, or 0 if that gives none.
        duration: The time at which the last frame that was read ends.
    """

    def __init__(self, container: Any) -> None:
        cover = av.stream.Disposition.attached_pic
        streams = [x for x in container.streams.video if not x.disposition & cover]
        if not streams or streams[0].codec_context is None:
            raise ValueError("it has no video track that FFmpeg can decode")
        self._container, self._stream = container, streams[0]
        self._start = (container.start_time or 0) / av.time_base
        self.stated, self.duration = (container.duration or 0) / av.time_base, 0.0
        codec = self._stream.codec_context
        codec.thread_type = "AUTO"
        if codec.width * codec.height > _MOST_PIXELS:
            raise ValueError(f"it is {codec.width} x {codec.height}; the limit is 8192 x 4320")
        _refuse_long(self.stated)

    def snippets(
        self, seconds: float, frames: int, prepare: Callable[[Picture], Picture], skipped: int = 0
    ) -> Iterator[UInt8[np.ndarray, "frames height width 3"]]:
        """Snippet i has the frames on screen at the times (i + (j + 1/2) / frames) * seconds.

        The last frame fills up the last snippet. The first `skipped` snippets are left out.
        """
        spacing, taken, size = seconds / frames, skipped * frames, None
        pictures: list[Picture] = []
        for frame, until in self._on_screen(spacing):
            # A recording may change its size on the way; the first one holds.
            size = size or self._square_pixels(frame)
            picture = None
            while (taken + 0.5) * spacing < until:
                picture = prepare(_upright(frame, size)) if picture is None else picture
                pictures.append(picture)
                taken += 1
                if len(pictures) == frames:
                    yield np.stack(pictures)
                    pictures = []
        if pictures:
            yield np.stack(pictures + pictures[-1:] * (frames - len(pictures)))

    def _on_screen(self, shortest: float) -> Iterator[tuple[av.VideoFrame, float]]:
        """Each frame, with the time at which it leaves the screen. The last stays to `shortest`."""
        usual, shown, began = 1 / float(self._stream.guessed_rate or 25), None, 0.0
        for frame in self._frames():
            time = self.duration if frame.time is None else frame.time - self._start
            if time < began - _SLACK_SECONDS:
                raise ValueError(f"its timestamps jump back from {began:.1f} s to {time:.1f} s")
            _refuse_long(time)
            if shown is not None:
                yield shown, time
            lasts = float(frame.duration * frame.time_base) if frame.pts and frame.duration else 0
            shown, began, self.duration = frame, time, max(self.duration, time + (lasts or usual))
        if shown is None:
            raise ValueError("it has no frame")
        yield shown, max(self.duration, shortest)

    def _frames(self) -> Iterator[av.VideoFrame]:
        """A file that was cut off often just ends, so its header's duration is checked."""
        reached = None
        # Of every track, since the sound may outlast the picture.
        for packet in self._container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = float((stamp + (packet.duration or 0)) * packet.time_base)
                reached = max(reached or 0, end - min(self._start, 0))
            if packet.stream.index == self._stream.index:
                yield from packet.decode()
        if reached is not None and reached < self.stated * (1 - _SLACK_SHARE) - _SLACK_SECONDS:
            raise ValueError(f"it ends at {reached:.1f} s of {self.stated:.1f} s")

    def _square_pixels(self, frame: av.VideoFrame) -> tuple[int, int]:
        return round(frame.width * float(self._stream.sample_aspect_ratio or 1)), frame.height


@contextlib.contextmanager
def open_video(path: Path) -> Iterator[Reader]:
    """Faults that the block meets while it reads become a `VideoError`."""
    try:
        # Absolute, or FFmpeg would take the part of a name before a colon for a protocol.
        with av.open(str(path.absolute())) as container:
            yield Reader(container)
    except InputError:
        raise
    except (av.FFmpegError, ValueError) as error:
        raise VideoError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error


def _upright(frame: av.VideoFrame, size: tuple[int, int]) -> Picture:
    pixels = frame.to_ndarray(format="rgb24", width=size[0], height=size[1])
    return np.rot90(pixels, round(frame.rotation / 90))


def _refuse_long(seconds: float) -> None:
    if seconds > 3600 * _MOST_HOURS:
        raise ValueError(f"it lasts {seconds / 3600:.0f} hours; the limit is {_MOST_HOURS}")
