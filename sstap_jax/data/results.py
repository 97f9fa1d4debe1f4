"""Reads and writes predictions in ActivityNet's result format."""

from pathlib import Path
from typing import Any

import numpy as np

from sstap_jax.errors import InputError
from sstap_jax.files import read_json, write_json
from sstap_jax.segments import Predictions


def read_results(path: Path) -> dict[str, Predictions]:
    content = read_json(path)
    videos = content.get("results") if isinstance(content, dict) else None
    if not isinstance(videos, dict):
        raise InputError(f'{path} needs a "results" object with a list for each video.')
    results = {}
    for name, items in videos.items():
        try:
            results[name] = _read_items(items)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f'{path}, video {name!r}: each item needs a "segment" [start, end] and a "score", '
                f'all finite numbers, and either all or none a "label" ({error}).'
            ) from error
    return results


def _read_items(items: list[dict[str, Any]]) -> Predictions:
    segments = np.array([item["segment"] for item in items], float).reshape(len(items), 2)
    scores = np.array([item["score"] for item in items], float).reshape(len(items))
    if not (np.isfinite(segments).all() and np.isfinite(scores).all()):
        raise ValueError("found null, NaN or infinity")
    if not any("label" in item for item in items):
        return Predictions(segments, scores)
    return Predictions(segments, scores, np.array([str(item["label"]) for item in items], object))


def write_results(path: Path, results: dict[str, Predictions], external_data: str = "") -> None:
    """`external_data` says what beyond the run's own labels went into the predictions."""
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
