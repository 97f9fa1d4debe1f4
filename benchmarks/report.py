"""How long a report of 5,000 videos takes to write and to use, on generated detections.

python -m benchmarks.report
"""

import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sstap_jax.data.videos import Video
from sstap_jax.report import analysis
from sstap_jax.report.page import Page, write_page
from sstap_jax.report.timelines import timeline_data
from sstap_jax.segments import Annotation, Predictions

# Chromium's own services would otherwise reach for the network.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def generate(count: int, detections: int) -> tuple[list[Video], dict[str, Predictions]]:
    """Videos of 200 s with 8 instances each. Detections nearer to one score higher."""
    random, videos, found = np.random.default_rng(0), [], {}
    classes = np.array([f"class {index}" for index in range(20)], object)
    for index in range(count):
        starts = 25 * np.arange(8) + random.uniform(5, 10, 8)
        truth = Annotation(starts[:, None] + [0, 10], random.choice(classes, 8))
        videos.append(Video(f"video {index}", np.zeros((1, 1)), 200, 1.0, 200.0, truth))
        near, error = random.integers(8, size=detections), random.uniform(-5, 5, (detections, 1))
        scores = random.random(detections) ** 8 * np.exp(-abs(error[:, 0]))
        found[videos[-1].name] = Predictions(
            truth.segments[near] + error, scores, truth.labels[near]
        )
    return videos, found


def write_timelines(path: Path, videos: Sequence[Video], found: Mapping[str, Predictions]) -> None:
    matchings = {
        x.name: analysis.match(x.annotation, found[x.name]) for x in videos if x.annotation
    }
    threshold = analysis.best_threshold(matchings.values())
    data = timeline_data(videos, found, matchings, threshold, path.parent)
    write_page(path, Page(videos[0].name, timelines=data))


def main(path: Path) -> None:
    from playwright.sync_api import sync_playwright

    def timed(title: str) -> None:
        nonlocal began
        print(f"{title}: {time.perf_counter() - began:.2f} s", flush=True)
        began = time.perf_counter()

    videos, found = generate(5000, 200)
    began = time.perf_counter()
    write_timelines(path, videos, found)
    timed(f"Match and write 5,000 videos of 200 detections, {path.stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, began = browser.new_page(), time.perf_counter()
        painted = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
        page.goto(path.as_uri())
        page.evaluate(painted)
        timed("Open it in Chromium")
        page.press("#threshold", "Home")
        page.evaluate(painted)
        timed("Lower the threshold to show everything, and sort again")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "report.html"))
