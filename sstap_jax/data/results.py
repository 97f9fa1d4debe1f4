"""Reads and writes predictions: ActivityNet's JSON, THUMOS's text and CSV, by the file's suffix."""

from pathlib import Path
from typing import Any

import numpy as np

from sstap_jax.errors import InputError
from sstap_jax.files import read_json, refuse_large, refuse_workbook, write_json
from sstap_jax.formats import thumos
from sstap_jax.formats.activitynet import read_label, read_number, read_segments
from sstap_jax.segments import Predictions

_MOST_BYTES = 1 << 30  # 1,000 detections for each of 10,000 videos


def read_results(path: Path) -> dict[str, Predictions]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    refuse_large(path, path.stat().st_size, _MOST_BYTES, "Keep fewer predictions for each video.")
    refuse_workbook(path)
    if path.suffix.lower() == ".txt":
        return thumos.read_result_text(path)
    if path.suffix.lower() in (".csv", ".tsv"):
        from sstap_jax.formats.table import read_result_table  # with pandas

        return read_result_table(path)
    content = read_json(path) if path.stat().st_size else {"results": {}}
    videos = content.get("results") if isinstance(content, dict) else None
    if not isinstance(videos, dict):
        raise InputError(f'{path} needs a "results" object with a list for each video.')
    results = {}
    for name, items in videos.items():
        try:
            results[name] = _read_items(items)
        except (TypeError, ValueError) as error:
            raise InputError(f"{path}, video {name!r}: {error}.") from error
    return results


def _read_items(items: Any) -> Predictions:
    segments = read_segments(items)
    if unscored := [item for item in items if "score" not in item]:
        raise ValueError(f'{unscored[0]!r:.80} needs a "score"')
    scores = np.array([read_number(item["score"]) for item in items])
    labels = [read_label(item) for item in items]
    if any(labels) and not all(labels):
        raise ValueError('some of its segments have a "label" and some have none. Give all one')
    return Predictions(segments, scores, np.array(labels, object) if any(labels) else None)


def check_result_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".json", ".csv", ".txt"):
        raise InputError(f"{path} must end in .json, .csv or, for THUMOS's text format, .txt.")


def write_results(path: Path, results: dict[str, Predictions], external_data: str = "") -> None:
    """`external_data` says what beyond the run's own labels went into the predictions."""
    check_result_suffix(path)
    if path.suffix.lower() == ".txt":
        thumos.write_result_text(path, results)
    elif path.suffix.lower() == ".csv":
        from sstap_jax.formats.table import write_result_table

        write_result_table(path, results)
    else:
        content = {
            "version": "VERSION 1.3",
            "external_data": {"used": bool(external_data), "details": external_data},
            "results": {name: as_records(predictions) for name, predictions in results.items()},
        }
        write_json(path, content, indent=None)


def as_records(predictions: Predictions) -> list[dict[str, Any]]:
    """A dict for each prediction, with `segment`, `score` and, if there is one, `label`."""
    columns = {"segment": predictions.segments.tolist(), "score": predictions.scores.tolist()}
    if predictions.labels is not None:
        columns["label"] = predictions.labels.tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
