"""Renders videos with known content, for the benchmarks and the tests."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

MILLISECOND = Fraction(1, 1000)


def render(
    path: Path,
    frames: Iterable[tuple[float, np.ndarray]],
    codec: str = "libx264",
    rotation: int = 0,
    pixel_aspect: int = 1,
    **options: str,
) -> Path:
    """`frames` gives times in seconds with RGB pictures. `options` are the container's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=10)
        stream.codec_context.time_base = MILLISECOND
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, (time, picture) in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = round(1000 * time), MILLISECOND
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def repeat(source: Path, path: Path, times: int) -> Path:
    """The video played `times` over, without encoding it again."""
    with av.open(str(source)) as original, av.open(str(path), "w") as container:
        track = original.streams.video[0]
        stream = container.add_stream_from_template(track)
        for turn in range(times):
            original.seek(0)
            for packet in original.demux(track):
                if packet.dts is not None:
                    packet.pts += turn * track.duration
                    packet.dts += turn * track.duration
                    packet.stream = stream
                    container.mux(packet)
    return path


def peak_megabytes() -> float:
    """Of this process, on Linux. `ru_maxrss` would start from the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
