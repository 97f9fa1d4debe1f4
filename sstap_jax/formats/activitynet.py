"""Annotations in ActivityNet's JSON, its ActionFormer, OpenTAD and G-TAD dialects, and BMN's."""

import math
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from sstap_jax.errors import InputError
from sstap_jax.files import read_json
from sstap_jax.segments import Annotation


def read_annotation_json(path: Path) -> dict[str, Annotation]:
    content = read_json(path)
    database = content.get("database", content) if isinstance(content, dict) else None
    if not isinstance(database, dict) or not any(
        isinstance(entry, dict) and "annotations" in entry for entry in database.values()
    ):
        raise InputError(
            f'{path} holds no annotations. It should read like {{"database": {{"VIDEO": '
            '{"annotations": [{"segment": [1.5, 4], "label": "jump"}]}}}.'
        )
    annotations = {}
    for name, entry in database.items():
        try:
            if name.strip() in annotations:
                raise ValueError("it is listed twice. Merge the two entries")
            annotations[name.strip()] = _read_entry(entry)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{path}, video {name!r}: {error}.") from error
    return annotations


def read_segments(items: Any) -> Float[np.ndarray, "count 2"]:
    """The "segment" of each object in a list, as annotations and results both give it."""
    if not isinstance(items, list):
        raise TypeError(f"expected a list of segments, found {items!r:.60}")
    for item in items:
        if not isinstance(item, dict) or "segment" not in item:
            raise TypeError(f'{item!r:.60} needs a "segment": [start, end], in seconds')
    return _pairs([item["segment"] for item in items])


def read_label(item: dict[str, Any]) -> str:
    label = item.get("label")
    if isinstance(label, list | dict):
        raise TypeError(f"the label {label!r:.60} is not a name. Give each class its own segment")
    return "" if label is None else unicodedata.normalize("NFC", str(label).strip())


def _read_entry(entry: Any) -> Annotation:
    if not isinstance(entry, dict):
        raise TypeError(f'expected an object with "annotations", found {entry!r:.60}')
    entry = {key.strip().lower(): value for key, value in entry.items()}
    items, spans = entry.get("annotations"), entry.get("labelled_spans", entry.get("labeled_spans"))
    if items is None:
        if lists := [key for key, value in entry.items() if isinstance(value, list) and value]:
            raise ValueError(f'it has "{lists[0]}" but no "annotations". Put its segments there')
        items, spans = [], []  # nobody has looked, which is not to say that nothing happens
    subset = entry.get("subset") or ""
    if not isinstance(subset, str):
        raise TypeError(f"the subset {subset!r:.60} is not a name")
    duration = _positive(entry, "duration") or _positive(entry, "duration_second")
    frames = _positive(entry, "frame") or _positive(entry, "duration_frame")
    fps = _positive(entry, "fps") or (frames / duration if frames and duration else None)
    feature_frames = _positive(entry, "feature_frame")
    return Annotation(
        segments=read_segments(items),
        labels=np.array([read_label(item) for item in items], object),
        subset=subset.strip().lower(),
        duration=duration,
        labelled_spans=None if spans is None else _spans(spans),
        fps=fps,
        feature_seconds=feature_frames / fps if feature_frames and fps else None,
    )


def _positive(entry: dict[str, Any], key: str) -> float | None:
    if (value := entry.get(key)) is None:
        return None
    if (number := read_number(value)) <= 0:
        raise ValueError(f'"{key}" is {value!r}; it must be above 0')
    return number


def read_number(value: Any) -> float:
    """G-TAD writes its numbers as strings."""
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{value!r:.60} is not a finite number. Write it like 12.5")


def _spans(values: Any) -> Float[np.ndarray, "spans 2"]:
    spans = _pairs(values if isinstance(values, list) else [values])
    if (spans[:, 1] <= spans[:, 0]).any():
        raise ValueError('each of its "labelled_spans" must end after it starts')
    return spans


def _pairs(values: list[Any]) -> Float[np.ndarray, "count 2"]:
    for pair in values:
        if not isinstance(pair, list) or len(pair) != 2:
            raise ValueError(f"{pair!r:.60} is not [start, end] in seconds")
    return np.array([read_number(value) for pair in values for value in pair]).reshape(-1, 2)
