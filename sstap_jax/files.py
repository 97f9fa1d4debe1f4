"""Reading files with clear errors, and writing them whole or not at all."""

import collections
import contextlib
import json
import os
import tempfile
import tokenize
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np

from sstap_jax.errors import InputError


def is_remote(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).startswith("gs://")


def locate(path: str | os.PathLike[str]) -> Path:
    """A workdir. pathlib would take a bucket's address for a local folder named "gs:"."""
    if not is_remote(path):
        return Path(path)
    from etils import epath

    return cast(Path, epath.Path(path))


@contextlib.contextmanager
def local_copy(path: Path) -> Iterator[Path]:
    """For readers that cannot open a bucket."""
    if not is_remote(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder) / path.name).write_bytes(path.read_bytes())
        yield copy


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A local scratch path that replaces `path` if the block succeeds, and is removed if not."""
    if is_remote(path):
        with tempfile.TemporaryDirectory() as folder:
            yield (scratch := Path(folder) / path.name)
            path.write_bytes(scratch.read_bytes())  # an object appears when its upload ends
        return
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


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text (byte {error.start}). Save it as CSV in UTF-8."
        ) from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a repeated key, json would keep the last value without a word."""
    if len(content := dict(pairs)) < len(pairs):
        [(key, _)] = collections.Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} stands twice in one object; merge the two")
    return content


def refuse_large(name: object, size: int, most: int, remedy: str) -> None:
    if size > most:
        raise InputError(f"{name} takes {size >> 20:,} MiB; the limit is {most >> 20:,}. {remedy}")


def refuse_workbook(path: Path) -> None:
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook. Save its sheet as CSV in UTF-8, and name that.")


def refuse_overwriting(output: Path, kept: Iterable[Path]) -> None:
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file to write.")
    local = (path for path in kept if not is_remote(path))
    if output.exists() and any(path.exists() and output.samefile(path) for path in local):
        raise InputError(f"{output} is an input or a part of the run. Choose another --output.")


def load_array(path: Path) -> np.ndarray:
    """Memory-maps a .npy file of real numbers. Nothing is unpickled."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, SyntaxError, tokenize.TokenError) as error:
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
