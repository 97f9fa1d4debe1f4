"""KGMA's time and memory on generated clips. Exits with 1 if a case misses its target.

    python benchmarks/kgma_speed.py [CASE...]

Each case runs in a process of its own, so that "cold" includes compiling and the peak is its own.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

import kgma_jax
from kgma_jax import KGMA


def seconds(run: Callable[[], object], repeats: int = 1) -> float:
    """The median of `repeats` runs."""

    def once() -> float:
        start = time.perf_counter()
        jax.block_until_ready(run())
        return time.perf_counter() - start

    return float(np.median([once() for _ in range(repeats)]))


def pooled(clips: int, width: int, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Overlapping non-negative classes, their labels with 5 of each kept, and the truth."""
    random, truth = np.random.default_rng(0), np.arange(clips) % classes
    latent = 0.55 * random.normal(size=(classes, 64))[truth] + random.normal(size=(clips, 64))
    vectors = latent.astype(np.float32) @ random.normal(size=(64, width)).astype(np.float32)
    return np.maximum(vectors, 0), np.where(np.arange(clips) < 5 * classes, truth, -1), truth


def kernel() -> tuple[str, bool]:
    bases = np.linalg.qr(np.random.default_rng(0).normal(size=(600, 512, 5)))[0].astype("f4")
    points, looped = np.ascontiguousarray(bases.mT), np.empty((600, 600))

    def loop() -> None:
        for i, j in zip(*np.triu_indices(600), strict=True):
            cosines = np.linalg.svd(points[i] @ bases[j], compute_uv=False)
            looped[i, j] = looped[j, i] = cosines @ cosines + cosines[0]

    cold, warm = (seconds(lambda: kgma_jax.kernel_matrix(points), n) for n in (1, 9))
    plain = seconds(loop, 3)
    np.testing.assert_allclose(kgma_jax.kernel_matrix(points), looped, atol=1e-4)
    note = f"cold {cold:.2f} s, warm {warm:.3f} s, NumPy loop over i <= j {plain:.2f} s"
    return f"600 subspaces of 512 x 5: {note}: {plain / warm:.0f}x", plain / warm >= 20


def solvers() -> tuple[str, bool]:
    vectors, labels, _ = pooled(660, 768, 21)
    embedding, labels = KGMA().embed(vectors, labels)
    problem, times, notes = kgma_jax.pose(embedding, labels, kgma_jax.Settings()).problem, {}, []
    for name, solver in kgma_jax.SOLVERS.items():
        solution = solver(problem)
        assert solution.status == kgma_jax.Status.CONVERGED
        times[name] = seconds(lambda: solver(problem), 9)  # noqa: B023
        notes.append(f"{name} {times[name]:.3f} s in {solution.iterations} iterations")
    return f"n = 660, warm, from zero: {', '.join(notes)}", times["pbb"] <= 0.5


def fit() -> tuple[str, bool]:
    vectors, labels, _ = pooled(660, 768, 21)
    cold, warm = (seconds(lambda: KGMA().fit(vectors, labels), n) for n in (1, 5))
    return f"660 x 768, 21 classes: cold {cold:.2f} s, warm {warm:.2f} s", cold <= 3


def command() -> tuple[str, bool]:
    vectors, labels, truth = pooled(928, 768, 21)
    rows = [f"{i},{label},training" for i, label in enumerate(labels[:660])]
    rows += [f"{i},{truth[i]},testing" for i in range(660, 928)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "features.npy", vectors)
        (folder / "labels.csv").write_text("\n".join(["clip,label,subset", *rows]))
        program = [sys.executable, str(Path(__file__).resolve().parents[1] / "launch/main.py")]
        cache = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}

        def timed(words: str) -> float:
            options = {"cwd": folder, "env": cache, "capture_output": True}
            return seconds(lambda: subprocess.run(program + words.split(), check=True, **options))

        data = "--config.data.features=features.npy --config.data.labels=labels.csv"
        cold, warm = (timed(f"--config=kgma {data} --workdir={run}") for run in "ab")
        predict = timed("predict --workdir=a --output=out.json features.npy")
    note = f"train cold {cold:.1f} s, with cached compilations {warm:.1f} s"
    return f"660 + 268 clips: {note}, predict {predict:.1f} s", True


def ragged() -> tuple[str, bool]:
    random = np.random.default_rng(0)
    frames = random.normal(size=(5000, 2048)).astype(np.float32)
    spans = zip(random.integers(4900, size=2000), random.integers(1, 101, 2000), strict=True)
    clips = [frames[start : start + length] for start, length in spans]
    model, labels = KGMA(), np.where(np.arange(2000) < 200, np.arange(2000) % 20, -1)
    fitting = seconds(lambda: model.fit(clips, labels))
    predicting = seconds(lambda: model.predict_proba(clips * 5))
    note = f"fit 2,000 cold {fitting:.1f} s, predict 10,000 {predicting:.1f} s"
    return f"clips of 1 to 100 x 2,048: {note}, {peak_gigabytes():.1f} GB", True


def large(clips: int, width: int, most_seconds: int, most_gigabytes: int) -> tuple[str, bool]:
    (vectors, labels, truth), model = pooled(clips, width, 101), KGMA()
    taken, peak = seconds(lambda: model.fit(vectors, labels)), peak_gigabytes()
    right = 100 * np.mean((model.transduction_ == truth)[labels < 0])
    note = f"cold {taken:.0f} s, {peak:.1f} GB, synthetic accuracy {right:.1f}"
    met = taken <= most_seconds and peak <= most_gigabytes
    return f"{clips:,} x {width:,}, 101 classes: {note}", met


def peak_gigabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


CASES: dict[str, Callable[[], tuple[str, bool]]] = {
    **{case.__name__: case for case in (kernel, solvers, fit, command, ragged)},
    "ucf101": lambda: large(13_320, 2048, most_seconds=120, most_gigabytes=4),
    "100k": lambda: large(100_000, 512, most_seconds=300, most_gigabytes=6),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    names = parser.parse_args().cases or list(CASES)
    if len(names) > 1:
        return max(subprocess.call([sys.executable, __file__, name]) != 0 for name in names)
    note, met = CASES[names[0]]()
    print(f"{names[0]:<8}{note}{'' if met else '  MISSED'}", flush=True)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
