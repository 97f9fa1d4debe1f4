"""Feature arrays in .npy, .npz, HDF5 and CSV files. Nothing is unpickled."""

import contextlib
import csv
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sstap_jax.errors import InputError
from sstap_jax.files import load_array, refuse_large

HDF5 = (".h5", ".hdf5")
BINARY = (".npy", ".npz", *HDF5)
_USUAL_NAMES = ("feats", "features", "feature", "data")
_NOT_CHANNELS = ("", "index", "frame", "time", "timestamp")
# These two are read whole, where the others are read in blocks.
_MOST_NPZ_BYTES = 8 << 30
_MOST_CSV_BYTES = 2 << 30


class Stored(NamedTuple):
    """Where an array lies. `member` is its name inside an .npz or HDF5 file."""

    path: Path
    member: str = ""

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)


def list_arrays(path: Path) -> list[tuple[str, Stored]]:
    """The recordings in a file, with their ids."""
    suffix = path.suffix.lower()
    if suffix in (".npy", ".csv"):
        return [(path.stem, Stored(path))]
    if suffix not in BINARY:
        raise InputError(
            f"{path} is not a .npy, .npz, .h5, .hdf5 or .csv file of features, nor a video. "
            "Save them with numpy.save. Pickles and torch files are not opened, as they can run "
            "code."
        )
    members: list[str] = []
    with _reading(Stored(path)):
        if suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                members = [name.removesuffix(".npy") for name in archive.namelist()]
        else:
            with _open_hdf5(path) as file:
                file.visititems(lambda name, x: members.append(name) if _is_matrix(x) else None)
    if not members:
        raise InputError(f"{path} holds no array of the shape (time, channels).")
    usual = [name for name in _USUAL_NAMES if name in members]
    if usual or (suffix == ".npz" and len(members) == 1):
        return [(path.stem, Stored(path, (usual or members)[0]))]
    return [(member.split("/")[0], Stored(path, member)) for member in members]


@contextlib.contextmanager
def open_array(stored: Stored) -> Iterator[Any]:
    """Something with a `shape` and a `dtype`, of which `read_rows` gives a part."""
    suffix = stored.path.suffix.lower()
    with contextlib.ExitStack() as files:
        with _reading(stored):
            if suffix in HDF5:
                array = files.enter_context(_open_hdf5(stored.path))[stored.member]
            elif suffix == ".npz":
                array = _read_npz(stored)
            else:
                array = _read_csv(stored.path) if suffix == ".csv" else load_array(stored.path)
        if array.dtype.kind not in "fiub":
            raise InputError(f"{stored} holds {array.dtype} values; features must be real numbers.")
        yield array


def read_rows(stored: Stored, array: Any, rows: slice) -> np.ndarray:
    with _reading(stored):
        return array[rows]


@contextlib.contextmanager
def _reading(stored: Stored) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        OSError, EOFError, KeyError, ValueError, RuntimeError, MemoryError,
        zipfile.BadZipFile, zlib.error, csv.Error, SyntaxError, tokenize.TokenError,
    ) as error:  # fmt: skip
        raise InputError(
            f"Cannot read {stored}: {str(error).strip():.200}. It must be a whole file that holds "
            "only numbers, a row for each snippet."
        ) from error


def _open_hdf5(path: Path) -> Any:
    try:
        import h5py
    except ImportError as error:
        raise InputError(f"Reading {path} needs h5py: pip install 'sstap-jax[hdf5]'.") from error
    return h5py.File(path, "r")


def _is_matrix(item: Any) -> bool:
    return getattr(item, "ndim", 0) >= 2


def _read_npz(stored: Stored) -> np.ndarray:
    with zipfile.ZipFile(stored.path) as archive:
        member = archive.getinfo(f"{stored.member}.npy")
        refuse_large(stored, member.file_size, _MOST_NPZ_BYTES, "Save it as .npy.")
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)


def _read_csv(path: Path) -> np.ndarray:
    """A header is optional. Columns that only count rows or time are left out."""
    import pandas as pd

    refuse_large(path, path.stat().st_size, _MOST_CSV_BYTES, "Save it as .npy.")
    with path.open(encoding="utf-8-sig") as file:
        top = file.readline()
    separator = next((mark for mark in ";\t" if mark in top), ",")
    cells = [cell.strip().lower() for cell in next(csv.reader([top], delimiter=separator), [])]
    named = [cell for cell in cells if cell not in _NOT_CHANNELS]
    numbered = len(named) > 1 and named == list(map(str, range(len(named))))  # as pandas writes
    has_header = numbered or not any(map(_is_number, cells))

    def read(decimal: str) -> np.ndarray:
        table = pd.read_csv(
            path,
            sep=separator,
            decimal=decimal,
            header=None,
            skiprows=int(has_header),
            low_memory=False,
        )
        if table.shape[1] != len(cells):
            raise ValueError(f"its first line has {len(cells)} cells, the next {table.shape[1]}")
        keep = [not has_header or cell not in _NOT_CHANNELS for cell in cells]
        return table.loc[:, keep].to_numpy(np.float64)

    if separator != ",":
        with contextlib.suppress(ValueError):
            return read(decimal=",")
    return read(decimal=".")


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True
