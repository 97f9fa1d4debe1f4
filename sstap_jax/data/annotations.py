"""Reads annotations, whichever layout they are in."""

import dataclasses
from pathlib import Path

import numpy as np

from sstap_jax.data.sources import annotation_files
from sstap_jax.errors import InputError, some
from sstap_jax.files import refuse_large, refuse_workbook
from sstap_jax.formats import thumos
from sstap_jax.formats.activitynet import read_annotation_json
from sstap_jax.segments import Annotation, match_ids, standard_subset, thumos_subset

_MOST_BYTES = 512 << 20
_BMN_SEGMENTS, _BMN_SUBSETS = "anet_anno_action.json", "video_info_new.csv"
_HIDDEN = "training_unlabel"  # in the label splits of SSTAP's authors


def read_annotations(source: str | Path) -> dict[str, Annotation]:
    """`source` is a file, a folder or a pattern, or several with commas between them."""
    paths = [path for given in annotation_files(source) for path in _contents(given)]
    lists = [path for path in paths if path.name.lower().startswith("video_info")]
    paths = [path for path in paths if path not in lists]
    if not paths:
        paths = [_companion(lists[0], _BMN_SEGMENTS, "segments")]
    elif not lists and paths[0].name == _BMN_SEGMENTS:
        lists = [_companion(paths[0], _BMN_SUBSETS, "subsets")]
    if len(lists) > 1:
        raise InputError(f"{some(lists)} each give the subsets. Name only one of them.")

    annotations: dict[str, Annotation] = {}
    for path in paths:
        entries = _read(path)
        if repeated := sorted(entries.keys() & annotations.keys()):
            raise InputError(f"{path} lists {some(repeated)} again. Keep each video in one file.")
        annotations |= entries
    if lists:
        return _with_listed_subsets(annotations, lists[0])
    if all(thumos_subset(name) and not entry.subset for name, entry in annotations.items()):
        return {
            name: dataclasses.replace(entry, subset=thumos_subset(name))
            for name, entry in annotations.items()
        }
    return annotations


def _contents(path: Path) -> list[Path]:
    if not path.is_dir() or thumos.find_class_files(path):
        return [path]
    for pattern in ("[!.]*_Annotation.csv", _BMN_SEGMENTS):
        if found := sorted(path.glob(pattern)):
            return found
    raise InputError(
        f"The folder {path} holds neither THUMOS14's CLASS_val.txt files, nor G-TAD's "
        f"val_Annotation.csv, nor BMN's {_BMN_SEGMENTS}. Name the annotation file itself."
    )


def _read(path: Path) -> dict[str, Annotation]:
    refuse_large(path, path.stat().st_size, _MOST_BYTES, "Keep only the videos that you use.")
    refuse_workbook(path)
    if thumos.find_class_files(path):
        entries = thumos.read_official(path)
    elif path.suffix.lower() == ".json":
        entries = read_annotation_json(path)
    else:
        from sstap_jax.formats.table import read_annotation_table  # with pandas

        entries = read_annotation_table(path)
    if not entries:
        raise InputError(f"{path} lists no video. Add a row for each segment.")
    # mmaction2 cuts BMN's file into one for each subset.
    if path.stem in ("anet_anno_train", "anet_anno_val", "anet_anno_test"):
        subset = standard_subset(path.stem.rpartition("_")[2])
        return {name: dataclasses.replace(entry, subset=subset) for name, entry in entries.items()}
    return entries


def _companion(path: Path, name: str, what: str) -> Path:
    if not (companion := path.with_name(name)).exists():
        raise InputError(
            f"{path} gives no {what}; they are in BMN's {name}. Put that beside it, or name both "
            "files with a comma between them."
        )
    return companion


def _with_listed_subsets(annotations: dict[str, Annotation], path: Path) -> dict[str, Annotation]:
    """As in BMN's code, a video that the table does not list is not used."""
    from sstap_jax.formats.table import read_video_subsets

    subsets = read_video_subsets(path)
    ids = match_ids(subsets, annotations)
    if (missing := [name for name in subsets if name not in ids]) or not subsets:
        raise InputError(
            f"{path} lists {some(missing) or 'no video'}, but the annotations have "
            f"{some(annotations, 3)}. Use two files that belong together."
        )
    listed = {ids[name]: subset for name, subset in subsets.items()}
    hidden = Annotation(np.empty((0, 2)), np.empty(0, object), labelled_spans=np.empty((0, 2)))
    result = {}
    for name, entry in annotations.items():
        if (subset := listed.get(name, "unlisted")) == _HIDDEN:
            timing = {key: getattr(entry, key) for key in ("duration", "fps", "feature_seconds")}
            entry, subset = dataclasses.replace(hidden, **timing), "training"
        result[name] = dataclasses.replace(entry, subset=subset)
    return result
