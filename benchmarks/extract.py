"""Extraction against transformers' X-CLIP, and its memory on a long video. Linux only.

python -m benchmarks.extract VIDEO
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from benchmarks import footage

SECONDS = 10


def ours(video: Path, output: Path) -> None:
    import sstap_jax

    sstap_jax.extract([video], output)


def theirs(video: Path, output: Path) -> None:
    """The same frames, through transformers' own preprocessing and model."""
    import torch
    import transformers

    from sstap_jax.video.decode import open_video

    folder = (output.parent / "model").read_text()
    processor = transformers.VideoMAEImageProcessorPil.from_pretrained(folder)
    model = transformers.XCLIPModel.from_pretrained(folder).eval()
    with open_video(video) as reader, torch.inference_mode():
        rows = [
            model.get_video_features(**processor(list(frames), return_tensors="pt")).pooler_output
            for frames in reader.snippets(1.0, 8, np.asarray)
        ]
    output.mkdir(exist_ok=True)
    np.save(output / f"{video.stem}.npy", torch.cat(rows).numpy())


def decoding(video: Path, output: Path) -> None:
    """All but the network: X-CLIP's preprocessing, and rows of its width."""
    import sstap_jax
    from sstap_jax.video.encoder import load_encoder

    encoder = load_encoder()._replace(encode=lambda frames: frames.ravel()[:512])
    sstap_jax.extract([video], output, encoder=encoder)


def measure(name: str, video: Path, folder: Path) -> np.ndarray:
    """In a process of its own. Returns its seconds, processor seconds and peak megabytes."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "benchmarks.extract", name, video, folder / name]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    return np.array([time.perf_counter() - began, *json.loads(printed)])


def cut(source: Path, path: Path, seconds: int) -> Path:
    with av.open(str(source)) as container:
        rate = container.streams.video[0].guessed_rate
        numbered = zip(range(int(seconds * rate)), container.decode(video=0), strict=False)
        return footage.render(path, ((i / rate, x.to_ndarray(format="rgb24")) for i, x in numbered))


def main(source: Path, folder: Path) -> None:
    from sstap_jax.video.pretrained import download

    (folder / "model").write_text(str(download()[0].parent))
    one, clip = (cut(source, folder / f"{seconds}.mp4", seconds) for seconds in (1, SECONDS))
    for name in ("ours", "theirs"):
        start, whole = measure(name, one, folder), measure(name, clip, folder)
        wall, processor, _ = (whole - start) / (SECONDS - 1)
        print(
            f"{name}: {whole[0]:.1f} s ({whole[1]:.1f} of processor) for {SECONDS} s of video, "
            f"{wall:.2f} s ({processor:.2f}) for each further snippet, {whole[2]:.0f} MB",
            flush=True,
        )
    first, second = (np.load(folder / name / f"{clip.stem}.npy") for name in ("ours", "theirs"))
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    print(
        f"Lowest cosine {((first * second).sum(axis=1) / norms).min():.6f}, "
        f"largest difference {abs(first - second).max():.1e}"
    )
    for times in (1, 30):
        long = footage.repeat(clip, folder / f"repeated{times}.mp4", times)
        peak = measure("decoding", long, folder)[2]
        print(f"Without the network, {times * SECONDS} s of video: {peak:.0f} MB")


if __name__ == "__main__":
    if len(sys.argv) == 4:
        task = {"ours": ours, "theirs": theirs, "decoding": decoding}[sys.argv[1]]
        task(Path(sys.argv[2]), Path(sys.argv[3]))
        usage = resource.getrusage(resource.RUSAGE_SELF)
        print([usage.ru_utime + usage.ru_stime, footage.peak_megabytes()])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(sys.argv[1]), Path(scratch))
