"""The recordings' segments, in the compact form that templates/timelines.js draws."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from sstap_jax.data.videos import Video
from sstap_jax.files import is_remote
from sstap_jax.report.analysis import Matching
from sstap_jax.report.colours import class_colours
from sstap_jax.segments import Predictions
from sstap_jax.video_files import PLAYABLE

MOST_SEGMENTS = 300_000  # about 7 MB
SCALE = 10_000  # scores are whole numbers on the page, rounded down


def timeline_data(
    videos: Sequence[Video],
    found: Mapping[str, Predictions],
    matchings: Mapping[str, Matching],
    threshold: float | None,
    folder: Path,
) -> dict[str, Any]:
    """`folder` is the page's. Without a `threshold`, it is half of a typical video's best score."""
    levels = {name: _levels(one.scores) for name, one in found.items()}
    ranked = np.sort(np.concatenate([np.zeros(1, int), *levels.values()]))[::-1]
    lowest = int(ranked[MOST_SEGMENTS]) + 1 if len(ranked) > MOST_SEGMENTS + 1 else 0
    if threshold is None:
        threshold = float(np.median([x.scores.max(initial=0) for x in found.values()] or [0])) / 2
    labelled = [one.labels for one in found.values() if one.labels is not None]
    labelled += [video.annotation.labels for video in videos if video.annotation]
    colours = class_colours({label for labels in labelled for label in set(labels)} - {""})
    index = {label: number for number, label in enumerate(colours)}

    def columns(segments: np.ndarray, labels: np.ndarray | None) -> dict[str, list[int]]:
        starts, ends = np.rint(100 * segments).astype(int).T.tolist()
        classes = [-1] * len(starts) if labels is None else [index.get(x, -1) for x in labels]
        return {"starts": starts, "ends": ends, "classes": classes}

    rows = []
    for video in videos:
        order = np.argsort(-found[video.name].scores, kind="stable")
        kept = order[levels[video.name][order] >= lowest]
        segments, _, labels = found[video.name].select(kept)
        row: dict[str, Any] = {
            "name": video.name,
            "duration": video.duration,
            "link": _link(video, folder),
            "found": columns(segments, labels) | {"scores": levels[video.name][kept].tolist()},
        }
        if (truth := video.annotation) is not None:
            matching = matchings[video.name]
            row["found"]["right"] = np.where(matching.scored, matching.hits, -1)[kept].tolist()
            row["truth"] = columns(truth.segments, truth.labels)
            row["truth"]["scores"] = _levels(matching.found_at).tolist()
            row["spans"] = None if truth.labelled_spans is None else truth.labelled_spans.tolist()
        rows.append(row)
    return {
        "videos": rows,
        "classes": list(colours.items()),
        "scored": bool(matchings),
        "scale": SCALE,
        "lowest": lowest,
        "highest": max(int(ranked[0]) + 1, lowest),
        "threshold": max(int(_levels(np.array(threshold))), lowest),
    }


def _levels(scores: np.ndarray) -> np.ndarray:
    return np.floor(SCALE * scores.astype(float)).clip(-1).astype(int)


def _link(video: Video, folder: Path) -> str | None:
    """To the file that was extracted, or to a video beside the features that has their name."""
    places = [video.footage] if video.footage else []
    if isinstance(video.source, Path):
        suffixes = [spelt for suffix in PLAYABLE for spelt in (suffix, suffix.upper())]
        places += [video.source.with_suffix(suffix) for suffix in suffixes]
    # Unlike Path.is_file, this takes a folder that may not be entered for a missing file.
    if (path := next(filter(os.path.isfile, places), None)) is None:
        return None
    path = path.resolve()
    if is_remote(folder) or path.anchor != (folder := folder.resolve()).anchor:
        return path.as_uri()
    # Relative, so that a project's folder can be moved or served as a whole.
    return quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))
