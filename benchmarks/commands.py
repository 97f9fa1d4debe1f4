"""What a user waits for on the command line and in Python, on generated data."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np

import sstap_jax
from benchmarks.measure import Row, Usage, fastest, whole_process
from sstap_jax.data.batches import Batches
from sstap_jax.localisation.evaluation import evaluate_files


def sstap(folder: Path, *words: object) -> Usage:
    """With `folder`'s own cache of compilations, so that the first call is cold."""
    return whole_process("-m", "sstap_jax", *words, JAX_COMPILATION_CACHE_DIR=f"{folder}/compiled")


def write_detections(folder: Path, videos: int) -> tuple[Path, Path]:
    """1,000 detections and 16 instances a video. Half of the detections are near an instance."""
    random, span = np.random.default_rng(0), np.array([0, 5])
    database, results = {}, {}
    for video in range(videos):
        truth = random.uniform(0, 200, (16, 1)) + span
        near = truth[random.integers(16, size=500)] + random.normal(size=(500, 2))
        found = np.concatenate([near, random.uniform(0, 200, (500, 1)) + span])
        label = f"class {video % 20}"
        annotations = [{"segment": segment, "label": label} for segment in truth.tolist()]
        database[video] = {"subset": "test", "annotations": annotations}
        results[video] = [
            {"segment": segment, "score": random.random(), "label": label}
            for segment in found.tolist()
        ]
    (folder / "truth.json").write_text(json.dumps({"database": database}))
    (folder / "results.json").write_text(json.dumps({"results": results}))
    return folder / "truth.json", folder / "results.json"


def evaluate() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for videos in (200, 2000):
            truth, results = write_detections(folder := Path(scratch), videos)
            usage = sstap(folder, "evaluate", f"--annotations={truth}", f"--results={results}")
            yield usage.row(f"`sstap evaluate`, {1000 * videos:,} detections")
        files = write_detections(folder, 200)
        yield Row("The same in Python, 200,000", fastest(lambda: evaluate_files(*files, None)))


def start_up() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield sstap(folder, "--help").row("`sstap --help`")
        for state in ("cold", "warm"):
            usage = sstap(folder, "--config=demo", f"--workdir={folder}/{state}")
            yield usage.row(f"`sstap --config=demo`, {state} cache")
        videos = sorted((folder / "warm/synthetic/features").glob("*.npy"))
        for count in (1, 10):
            words = f"--workdir={folder}/warm", f"--output={folder}/{count}.json", *videos[:count]
            yield sstap(folder, "predict", *words).row(f"`sstap predict`, {count} of its videos")
        detector, features = sstap_jax.load(folder / "warm"), np.load(videos[0])
        yield Row("`detector.detect` on one of them", fastest(lambda: detector.detect(features)))


def input_pipeline() -> Iterator[Row]:
    """Reading overlaps the step before. The device idles only if that has ended by the next."""
    draw, taken, losses, late = Batches.__call__, [], [], []

    def watched(*arguments: object) -> object:
        late.append(bool(losses) and losses[-1]["loss"].is_ready())
        state, latest = sstap_jax.train_step(*arguments)
        losses.append(latest)
        return state, latest

    def timed(*arguments: object) -> object:
        began = time.thread_time()  # on a CPU, the step's threads would stretch the wall time
        batch = draw(*arguments)
        taken.append(time.thread_time() - began)
        return batch

    changes = {"data.name": "synthetic", "data.window": 96, "model.max_duration": 40}
    config = sstap_jax.load_config(
        "custom", changes | {"data.label_fraction": 0.25, "train.steps": 60}
    )
    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(Batches, "__call__", timed):
        with (
            mock.patch("sstap_jax.localisation.run.score"),
            mock.patch("sstap_jax.training.loop.train_step", watched),
        ):
            sstap_jax.train_and_evaluate(config, scratch)
        last = (Path(scratch) / "metrics.jsonl").read_text().splitlines()[-1]
    reading, step = np.mean(taken), json.loads(last)["step_seconds"]
    idle = np.dot(taken, late) / len(late) / step
    shares = f"{reading / step:.1%} of a step of {step:.3f} s, {idle:.1%} with the device idle"
    yield Row(f"Reading a `custom` batch: {shares}", reading)
