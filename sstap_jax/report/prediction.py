"""The page that `predict` writes beside its output. It needs no matplotlib, and is quick."""

import collections
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sstap_jax.console import console
from sstap_jax.data.videos import Video
from sstap_jax.files import read_json
from sstap_jax.report.page import Page, prediction_report_path, write_page
from sstap_jax.report.timelines import timeline_data
from sstap_jax.segments import Predictions

THRESHOLD_FILE = "threshold.json"
_MOST_CLIPS = 2000


def report_segments(
    workdir: Path, output: Path, videos: Sequence[Video], found: Mapping[str, Predictions]
) -> None:
    stored = workdir / THRESHOLD_FILE
    threshold = read_json(stored)["score"] if stored.exists() else None
    about = [
        f"Recordings: {len(videos):,}, of {sum(x.duration for x in videos) / 60:,.1f} minutes."
    ]
    if threshold is not None:
        about.append("The threshold starts where the run's scored videos had their best F1.")
    timelines = timeline_data(videos, found, {}, threshold, output.parent)
    _write(output, Page(_title(workdir, output), about, timelines=timelines))


def report_clips(workdir: Path, output: Path, results: Mapping[str, Mapping[str, Any]]) -> None:
    """`results` gives each clip's `label` and `probability`."""
    counts = collections.Counter(clip["label"] for clip in results.values())
    doubtful = sorted(results.items(), key=lambda item: item[1]["probability"])[:_MOST_CLIPS]
    rows = [[name, clip["label"], f"{100 * clip['probability']:.1f}"] for name, clip in doubtful]
    heading = "Clips" if len(rows) == len(results) else f"{len(rows):,} of the clips"
    tables: dict[str, Any] = {
        "Classes": [["Class", "Clips"], *counts.most_common()],
        f"{heading}, least certain first": [["Clip", "Class", "Probability (%)"], *rows],
    }
    _write(output, Page(_title(workdir, output), [f"Clips: {len(results):,}."], tables=tables))


def _title(workdir: Path, output: Path) -> str:
    return f"{output.name}: predicted by {workdir.resolve().name}"


def _write(output: Path, page: Page) -> None:
    write_page(path := prediction_report_path(output), page, "predict")
    console.print(f"Open {path} to look at them.")
