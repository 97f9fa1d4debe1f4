"""What a user waits for on the command line, as whole processes, on generated data.

python -m benchmarks.commands
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import whole_process


def write_detections(folder: Path, videos: int) -> None:
    """1,000 detections and 16 instances a video. Half of the detections are near an instance."""
    random = np.random.default_rng(0)
    database, results = {}, {}
    for video in range(videos):
        truth = random.uniform(0, 200, (16, 1)) + np.array([0, 5])
        near = truth[random.integers(16, size=500)] + random.normal(size=(500, 2))
        found = np.concatenate([near, random.uniform(0, 200, (500, 1)) + np.array([0, 5])])
        label = f"class {video % 20}"
        annotations = [{"segment": segment, "label": label} for segment in truth.tolist()]
        database[video] = {"subset": "test", "annotations": annotations}
        results[video] = [
            {"segment": segment, "score": random.random(), "label": label}
            for segment in found.tolist()
        ]
    (folder / "truth.json").write_text(json.dumps({"database": database}))
    (folder / "results.json").write_text(json.dumps({"results": results}))


def main(folder: Path) -> None:
    def timed(title: str, *words: object) -> None:
        cache = str(folder / "compiled")
        seconds, peak = whole_process("launch/main.py", *words, JAX_COMPILATION_CACHE_DIR=cache)
        print(f"{title}: {seconds:.2f} s, {peak:.2f} GB", flush=True)

    timed("--help", "--help")
    for videos in (200, 2000):
        write_detections(folder, videos)
        files = f"--annotations={folder}/truth.json", f"--results={folder}/results.json"
        timed(f"evaluate, {1000 * videos:,} detections", "evaluate", *files, "--subset=test")
    for state in ("cold", "warm"):
        timed(f"demo, {state}", "--config=demo", f"--workdir={folder}/{state}")
    video = folder / "warm/synthetic/features/testing_00.npy"
    timed(
        "predict, one video",
        "predict",
        f"--workdir={folder}/warm",
        f"--output={folder}/o.json",
        video,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
