"""Clip features from .npy files: one array for all clips, or a file for each."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kgma_jax.estimator import MAX_GIGABYTES
from kgma_jax.frames import Clips
from kgma_jax.inputs import unusable_rows
from sstap_jax.errors import InputError
from sstap_jax.files import list_feature_files, load_array


class Features(NamedTuple):
    names: list[str]
    clips: Clips


def read_features(source: Path) -> Features:
    """Training features. A folder whose files all hold one vector gives pooled vectors."""
    files = find_files([source])
    if (size := sum(path.stat().st_size for path in files.values()) / 1e9) > MAX_GIGABYTES:
        raise InputError(
            f"{source} holds {size:.0f} GB and the limit is {MAX_GIGABYTES}. Keep fewer frames "
            "of each clip (KGMA resamples them to 16), or save them as float16."
        )
    if not source.is_dir():
        array = read_array(source, (2, 3), "(clips, features) or (clips, frames, features)")
        return Features(list(map(str, range(len(array)))), list(array) if array.ndim > 2 else array)
    clips = [_read_clip(path) for path in files.values()]
    widths = [clip.shape[1] for clip in clips]
    usual = int(np.bincount(widths).argmax())
    for path, clip in zip(files.values(), clips, strict=True):
        _check_width(path, clip, usual, "most of the others have")
    pooled = all(len(clip) == 1 for clip in clips)
    return Features(list(files), np.concatenate(clips) if pooled else clips)


def read_new_clips(
    files: Mapping[str, Path], sequences: bool, width: int, numbered: bool
) -> Features:
    """Clips for a fitted model. Those that share a file are `stem:row`, or `row` if `numbered`."""
    names, clips = [], []
    for stem, path in files.items():
        if sequences:
            array = read_array(path, (1, 2, 3), "(frames, features), as in training")
            found = list(array) if array.ndim == 3 else [np.atleast_2d(array)]
        else:
            array = read_array(path, (1, 2), "one pooled vector for each clip, as in training")
            found = list(np.atleast_2d(array))
        _check_width(path, array, width, "the model was fitted on")
        prefix = "" if numbered else f"{stem}:"
        names += [stem] if len(found) == 1 else [f"{prefix}{row}" for row in range(len(found))]
        clips += found
    return Features(names, clips if sequences else np.stack(clips))


def find_files(inputs: Sequence[Path]) -> dict[str, Path]:
    """A folder without feature files may hold them one level down, in a folder for each class."""

    def folders(source: Path) -> list[Path]:
        nested = sorted({path.parent for path in source.glob("[!._]*/[!.]*.[nN][pP][yY]")})
        return nested if nested and not any(source.glob("[!.]*.[nN][pP][yY]")) else [source]

    return list_feature_files(folder for source in inputs for folder in folders(source))


def read_array(path: Path, ranks: Sequence[int], expected: str) -> np.ndarray:
    # A copy, since every memory map keeps a file open.
    array = np.array(load_array(path))
    if array.ndim not in ranks or not array.size:
        raise InputError(f"{path} has shape {array.shape}; it must hold {expected}.")
    if len(bad := unusable_rows(np.atleast_2d(array).reshape(-1, array[0].size))):
        place = f", row {bad[0]}," if array.ndim > 1 else ""
        raise InputError(
            f"{path}{place} holds NaN, infinity or a value above 1e30. Repair or drop it."
        )
    return array


def select(clips: Clips, rows: np.ndarray) -> Clips:
    return clips[rows] if isinstance(clips, np.ndarray) else [clips[row] for row in rows]


def _read_clip(path: Path) -> np.ndarray:
    return np.atleast_2d(read_array(path, (1, 2), "(frames, features) or one pooled vector"))


def _check_width(path: Path, array: np.ndarray, width: int, source: str) -> None:
    if array.shape[-1] != width:
        remedy = "Transpose it" if array.shape[0] == width else "Extract all clips in one way"
        raise InputError(
            f"{path} has {array.shape[-1]} features a row, but {source} {width}. {remedy}."
        )
