"""KGMA's time and memory on generated clips, as the Markdown table of docs/kgma-results.md.

    python benchmarks/kgma_speed.py [--cpu-seconds] [CASE...]

Each case runs in a process of its own, so that "cold" includes compiling and the peak is its own.
Exits with 1 if a case misses its target.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

import kgma_jax
from kgma_jax import KGMA


class Row(NamedTuple):
    case: str
    measured: str
    target: str = ""
    met: bool = True


def cpu_seconds() -> float:
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in used)


clock: Callable[[], float] = time.perf_counter


def seconds(run: Callable[[], object], repeats: int = 1) -> float:
    """The median of `repeats` runs."""

    def once() -> float:
        start = clock()
        jax.block_until_ready(run())
        return clock() - start

    return float(np.median([once() for _ in range(repeats)]))


def pooled(clips: int, width: int, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Overlapping non-negative classes, their labels with 5 of each kept, and the truth."""
    random, truth = np.random.default_rng(0), np.arange(clips) % classes
    latent = 0.55 * random.normal(size=(classes, 64))[truth] + random.normal(size=(clips, 64))
    vectors = latent.astype(np.float32) @ random.normal(size=(64, width)).astype(np.float32)
    return np.maximum(vectors, 0), np.where(np.arange(clips) < 5 * classes, truth, -1), truth


def kernel() -> list[Row]:
    bases = np.linalg.qr(np.random.default_rng(0).normal(size=(600, 512, 5)))[0].astype("f4")
    points, looped = np.ascontiguousarray(bases.mT), np.empty((600, 600))

    def loop() -> None:
        for i, j in zip(*np.triu_indices(600), strict=True):
            cosines = np.linalg.svd(points[i] @ bases[j], compute_uv=False)
            looped[i, j] = looped[j, i] = cosines @ cosines + cosines[0]

    cold, warm = (seconds(lambda: kgma_jax.kernel_matrix(points), n) for n in (1, 9))
    plain = seconds(loop)
    np.testing.assert_allclose(kgma_jax.kernel_matrix(points), looped, atol=1e-4)
    note = f"{warm:.3f} s warm ({cold:.2f} s cold), {plain / warm:.0f}x a NumPy loop over i <= j"
    return [Row("Combined kernel, 600 subspaces of 512 x 5", note, "20x", plain / warm >= 20)]


def solvers() -> list[Row]:
    vectors, labels, _ = pooled(660, 768, 21)
    embedding, labels = KGMA().embed(vectors, labels)
    problem, rows = kgma_jax.pose(embedding, labels, kgma_jax.Settings()).problem, []
    for name, solver in kgma_jax.SOLVERS.items():
        solution = solver(problem)
        assert solution.status == kgma_jax.Status.CONVERGED
        taken = seconds(lambda: solver(problem), 9)  # noqa: B023
        note = f"{taken:.3f} s, iterations: {solution.iterations}"
        target = ("0.5 s", taken <= 0.5) if name == "pbb" else ()
        rows.append(Row(f"One `{name}` solve from zero, n = 660, warm", note, *target))
    return rows


def fit() -> list[Row]:
    vectors, labels, _ = pooled(660, 768, 21)
    cold, warm = (seconds(lambda: KGMA().fit(vectors, labels), n) for n in (1, 5))
    return [
        Row(f"Default fit, 660 x 768, 21 classes, {state}", f"{taken:.2f} s", "3 s", taken <= 3)
        for state, taken in (("warm", warm), ("cold", cold))
    ]


def command() -> list[Row]:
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
    return [
        Row("`sstap train` on those", f"{cold:.1f} s cold, {warm:.1f} s with cached compilations"),
        Row("`sstap predict`, 928 clips", f"{predict:.1f} s"),
    ]


def ragged() -> list[Row]:
    random = np.random.default_rng(0)
    frames = random.normal(size=(5000, 2048)).astype(np.float32)
    spans = zip(random.integers(4900, size=2000), random.integers(1, 101, 2000), strict=True)
    clips = [frames[start : start + length] for start, length in spans]
    model, labels = KGMA(), np.where(np.arange(2000) < 200, np.arange(2000) % 20, -1)
    fitting = seconds(lambda: model.fit(clips, labels))
    predicting = seconds(lambda: model.predict_proba(clips))
    note = f"fit {fitting:.1f} s cold, predict {predicting:.1f} s, {peak_gigabytes():.1f} GB"
    return [Row("2,000 clips of 1 to 100 frames x 2,048, 20 classes", note)]


def large(clips: int, width: int, most_seconds: int, most_gigabytes: int) -> list[Row]:
    (vectors, labels, truth), model = pooled(clips, width, 101), KGMA()
    taken, peak = seconds(lambda: model.fit(vectors, labels)), peak_gigabytes()
    right = 100 * np.mean((model.transduction_ == truth)[labels < 0])
    note = f"{taken:.0f} s, {peak:.1f} GB (synthetic accuracy {right:.0f})"
    target = f"{most_seconds} s, {most_gigabytes} GB"
    met = taken <= most_seconds and peak <= most_gigabytes
    return [Row(f"Default fit, {clips:,} x {width:,}, 101 classes, cold", note, target, met)]


def peak_gigabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


CASES: dict[str, Callable[[], list[Row]]] = {
    **{case.__name__: case for case in (kernel, solvers, fit, command, ragged)},
    "ucf101": lambda: large(13_320, 2048, most_seconds=120, most_gigabytes=4),
    "100k": lambda: large(100_000, 512, most_seconds=300, most_gigabytes=6),
}


def measure(name: str, by_cpu: bool) -> list[Row]:
    global clock
    clock = cpu_seconds if by_cpu else time.perf_counter
    jax.config.update("jax_enable_compilation_cache", False)
    return CASES[name]()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--cpu-seconds", action="store_true", help="for one core that is shared")
    arguments, missed = parser.parse_args(), False
    print("| Case | Measured | Target |\n|---|---|---|")
    for name in arguments.cases or CASES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows = process.submit(measure, name, arguments.cpu_seconds).result()
        for case, measured, target, met in rows:
            verdict = target and f"{target}: {'met' if met else 'missed'}"
            print(f"| {case} | {measured} | {verdict} |", flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
