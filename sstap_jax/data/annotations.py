"""Reads annotations in ActivityNet's JSON layout."""

from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from sstap_jax.errors import InputError
from sstap_jax.files import read_json
from sstap_jax.segments import Annotation


def read_annotations(path: Path) -> dict[str, Annotation]:
    content = read_json(path)
    database = content.get("database") if isinstance(content, dict) else None
    if not isinstance(database, dict) or not database:
        raise InputError(f'{path} needs a "database" object with an entry for each video.')
    annotations = {}
    for name, entry in database.items():
        try:
            annotations[name] = _read_entry(entry)
        except KeyError as error:
            raise InputError(f"{path}, video {name!r}: the key {error} is missing.") from error
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path}, video {name!r}: {error}.") from error
    return annotations


def _read_entry(entry: dict[str, Any]) -> Annotation:
    spans, duration = entry.get("labelled_spans"), entry.get("duration")
    if duration is not None and not 0 < float(duration) < np.inf:
        raise ValueError(f"the duration {duration!r} is not a positive number of seconds")
    return Annotation(
        segments=_pairs([item["segment"] for item in entry["annotations"]]),
        labels=np.array([str(item.get("label", "")) for item in entry["annotations"]], object),
        subset=(entry.get("subset") or "").strip().lower(),
        duration=None if duration is None else float(duration),
        labelled_spans=None if spans is None else _pairs(spans),
    )


def _pairs(values: list[Any]) -> Float[np.ndarray, "count 2"]:
    for pair in values:
        if not isinstance(pair, list) or len(pair) != 2 or None in pair:
            raise ValueError(f"{pair!r} is not [start, end] in seconds")
    pairs = np.array(values, float).reshape(-1, 2)
    if not np.isfinite(pairs).all():
        raise ValueError("a start or an end is not a finite number")
    return pairs
