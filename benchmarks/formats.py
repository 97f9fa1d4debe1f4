"""How long annotations take to load, and how `check` and `predict` grow with a recording's length.

    SSTAP_DATA=DIR taskset -c 0 python benchmarks/formats.py

DIR holds formats/activitynet/bmn. The recordings are noise. Memory is read from Linux's /proc.
"""

import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

HOURS = (1, 5.5, 10)  # equal steps, so that linear growth gives equal differences
SNIPPET_SECONDS, CHANNELS = 0.5, 512
REPEATS = 3
MAIN = Path(__file__).parents[1] / "launch/main.py"


def cpu_seconds() -> float:
    """Of finished child processes. On one core, it is their wall time on an idle machine."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(*words: object) -> tuple[float, float]:
    """A Python process's CPU seconds and peak MB, without mapped files, which can be dropped."""
    began, peak = cpu_seconds(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *map(str, words)], stdout=log, stderr=log)
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s+(\d+)", status))])
            time.sleep(0.01)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return cpu_seconds() - began, peak / 1000


def time_annotations() -> None:
    folder = Path(os.environ.get("SSTAP_DATA", "")) / "formats/activitynet/bmn"
    if not folder.exists():
        print("Skipping ActivityNet's annotations: set SSTAP_DATA.")
        return
    code = "from sstap_jax.data.annotations import read_annotations as read\n"
    code += f"assert len(read({str(folder)!r})) == 19228"
    seconds = statistics.median(measure("-c", code)[0] for _ in range(REPEATS))
    print(f"ActivityNet's 19,228 videos, with Python's start and imports: {seconds:.2f} s")


def write_recordings(folder: Path, hours: float) -> list[str]:
    """One to train on, with an action a minute, and a short one to score. Returns their config."""
    random, rows = np.random.default_rng(0), ["video,start,end,label,subset"]
    folder.mkdir()
    for name, minutes in (("training", int(60 * hours)), ("testing", 5)):
        shape = (int(60 * minutes / SNIPPET_SECONDS), CHANNELS)
        np.save(folder / f"{name}.npy", random.standard_normal(shape, np.float32))
        for minute in range(minutes):
            start, end = 60 * minute + 10, 60 * minute + random.uniform(15, 40)
            rows.append(f"{name},{start},{end:.1f},class{minute % 3},{name}")
    (folder / "table.csv").write_text("\n".join(rows))
    data = {"features": folder, "annotations": folder / "table.csv"}
    settings = [f"--config.data.{key}={value}" for key, value in data.items()]
    return ["--config=custom", f"--config.data.snippet_seconds={SNIPPET_SECONDS}", *settings]


def time_lengths(scratch: Path) -> None:
    configs = {hours: write_recordings(scratch / str(hours), hours) for hours in HOURS}
    run = f"--workdir={scratch / 'run'}"
    measure(MAIN, *configs[HOURS[0]], run, "--config.method=supervised", "--config.train.steps=1")
    predict = (MAIN, "predict", run, f"--output={scratch / 'detections.json'}")
    measure(*predict, scratch / f"{HOURS[0]}/training.npy")  # fills the cache of compilations
    print("| Hours | Features | `check` | `predict` |\n|---|---|---|---|")
    for hours, config in configs.items():
        features = scratch / f"{hours}/training.npy"
        costs = [measure(MAIN, "check", *config), measure(*predict, features)]
        cells = " | ".join(f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in costs)
        print(f"| {hours} | {features.stat().st_size / 1e6:.0f} MB | {cells} |", flush=True)


if __name__ == "__main__":
    time_annotations()
    with tempfile.TemporaryDirectory() as folder:
        time_lengths(Path(folder))
