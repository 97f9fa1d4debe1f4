"""Reading files with clear errors, and writing them whole or not at all."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sstap_jax.errors import InputError


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A scratch path that replaces `path` if the block succeeds, and is removed if not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix is kept because numpy and matplotlib choose the format by it.
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(value, indent=indent, allow_nan=False) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def load_array(path: Path) -> np.ndarray:
    """Memory-maps a .npy file of real numbers. Nothing is unpickled."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(
            f"{path} is not a whole .npy array of numbers ({error}). Write it with numpy.save."
        ) from error
    if array.dtype.kind not in "fiub":
        raise InputError(f"{path} holds {array.dtype} values; features must be real numbers.")
    return np.asarray(array)


def list_feature_files(inputs: Iterable[Path]) -> dict[str, Path]:
    """The .npy files that `inputs` name or hold, by stem. Hidden files in folders are skipped."""
    found: dict[str, Path] = {}
    for source in inputs:
        if source.is_dir():
            paths = sorted(source.glob("[!.]*.[nN][pP][yY]"))
            if not paths:
                raise InputError(f"The folder {source} holds no .npy file.")
        elif source.exists():
            paths = [source]
        else:
            raise InputError(f"There is no file or folder {source}.")
        for path in paths:
            first = found.setdefault(path.stem, path)
            if first is not path and not first.samefile(path):
                raise InputError(f"{first} and {path} are both named {path.stem!r}. Rename one.")
    return found
