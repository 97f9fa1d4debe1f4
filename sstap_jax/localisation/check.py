"""`sstap check`: what the data holds, what is wrong with it, and what would cap recall."""

import collections
import copy
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from sstap_jax.data import synthetic
from sstap_jax.data.annotations import read_annotations
from sstap_jax.data.batches import Batches, Sampling
from sstap_jax.data.dataset import Dataset, load_dataset
from sstap_jax.data.framing import choose_framing
from sstap_jax.data.sources import is_synthetic, require_files
from sstap_jax.data.videos import Framing, Video
from sstap_jax.errors import some
from sstap_jax.localisation import classes
from sstap_jax.localisation.ceiling import recall_ceiling
from sstap_jax.localisation.defaults import validate
from sstap_jax.localisation.warm_start import read_start
from sstap_jax.segments import Annotation

_QUANTILES = {"least": 0, "5%": 0.05, "median": 0.5, "95%": 0.95, "most": 1}
_SMALL_PART = 0.25
_FEWEST_CLUSTERED = 4  # so many segments, spread evenly, lie in a quarter by chance once in 20


def check(config: ConfigDict) -> None:
    """Prints a report. Raises the `InputError` that would stop training, if there is one."""
    validate(config)
    if is_synthetic(config.data):
        with tempfile.TemporaryDirectory() as folder:
            config = copy.deepcopy(config)
            paths = synthetic.generate(Path(folder))
            config.data.features, config.data.annotations = map(str, paths)
            print("The data is synthetic.\n")
            return check(config)

    require_files(config.data)
    # First, because the counts help to understand an error about the features.
    print(_counts(read_annotations(config.data.annotations)), end="\n\n", flush=True)
    dataset = load_dataset(config)
    framing = choose_framing(config, dataset, dataset.labelled)
    print(_spread(dataset), end="\n\n")
    print(
        f"Videos: {len(dataset.labelled)} labelled, {len(dataset.unlabelled)} unlabelled, "
        f"{len(dataset.scored)} scored ({dataset.scored_as}), with {len(framing.mean)} channels.\n"
        f"Windows of {framing.window} steps, proposals of up to {framing.max_duration}."
    )
    ceiling = recall_ceiling(dataset.labelled, framing)
    print(ceiling, *dataset.notes, *_doubts(dataset), sep="\n", flush=True)
    Batches(dataset.labelled, [], framing, Sampling(**config.batch), config.seed)
    classes.check(config, dataset)
    read_start(config, framing, dataset.scored)
    print("Nothing stops training.")


def warnings(dataset: Dataset, framing: Framing) -> list[str]:
    """The findings of `check` that do not stop training, but that `train` should repeat."""
    ceiling = recall_ceiling(dataset.labelled, framing)
    return [str(ceiling)] * bool(ceiling.advice) + list(_doubts(dataset))


def _doubts(dataset: Dataset) -> Iterator[str]:
    videos = dataset.labelled + dataset.scored
    if clustered := [video.name for video in videos if _is_clustered(video)]:
        yield (
            f"All segments lie in a small part of {some(clustered)}. If only that part was "
            "annotated, give its labelled_from and labelled_to (in JSON, labelled_spans), or the "
            "rest counts as background."
        )
    entries = {video.name: video.annotation for video in videos if video.annotation}
    if outside := [name for name, x in entries.items() if not x.covers(x.segments).all()]:
        yield f"Segments lie outside the labelled spans of {some(outside)}. Widen the spans."
    labels = {label for entry in entries.values() for label in entry.labels}
    if "" in labels and len(labels) > 1:
        unnamed = [name for name, entry in entries.items() if "" in entry.labels]
        yield f"Some segments of {some(unnamed)} have no label. They count for recall, not for mAP."
    spellings = collections.defaultdict(list)
    for label in sorted(labels - {""}):
        spellings["".join(label.casefold().replace("_", " ").split())].append(label)
    for alike in spellings.values():
        if len(alike) > 1:
            yield f"{some(map(repr, alike))} count as different classes. If not, spell them alike."


def _is_clustered(video: Video) -> bool:
    entry = video.annotation
    if entry is None or entry.labelled_spans is not None or len(entry.labels) < _FEWEST_CLUSTERED:
        return False
    return bool(np.ptp(entry.segments) < _SMALL_PART * video.duration)


def _counts(annotations: Mapping[str, Annotation]) -> str:
    videos = collections.Counter(entry.subset for entry in annotations.values())
    found = collections.Counter((x.subset, y) for x in annotations.values() for y in x.labels)
    subsets, labels = sorted(videos), sorted({label for _, label in found})
    rows: dict[str, list] = {
        "Annotations": [subset or "all" for subset in subsets],
        "videos": [videos[subset] for subset in subsets],
        "segments": [sum(found[subset, label] for label in labels) for subset in subsets],
    }
    for label in labels if any(labels) else []:
        rows[f"  {label or '(no label)'}"] = [found[subset, label] for subset in subsets]
    return _table(rows)


def _spread(dataset: Dataset) -> str:
    videos = dataset.labelled + dataset.unlabelled + dataset.scored
    segments = np.concatenate([x.annotation.segments for x in dataset.labelled if x.annotation])
    values = {
        "videos": [video.duration for video in videos],
        "labelled segments": np.diff(segments)[:, 0].tolist(),
        "rows of features": [video.snippet_seconds for video in videos],
    }
    rows = {"Seconds": list(_QUANTILES)}
    for name, seconds in values.items():
        rows[name] = [f"{x:.5g}" for x in np.quantile(seconds, list(_QUANTILES.values()))]
    return _table(rows)


def _table(rows: Mapping[str, list]) -> str:
    first = max(map(len, rows))
    width = 2 + max(len(str(cell)) for cells in rows.values() for cell in cells)
    return "\n".join(
        name.ljust(first) + "".join(str(cell).rjust(width) for cell in cells)
        for name, cells in rows.items()
    )
