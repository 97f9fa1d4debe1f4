"""Finds each recording's features, and gives them as one .npy file that can be mapped."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from sstap_jax.cache import cache_folder, digest
from sstap_jax.console import console
from sstap_jax.data.features import check_shape, row_blocks
from sstap_jax.data.sources import expand
from sstap_jax.errors import InputError, some
from sstap_jax.files import atomic_path
from sstap_jax.formats.arrays import BINARY, Stored, list_arrays, open_array, read_rows
from sstap_jax.formats.extracted import Record, read_record
from sstap_jax.segments import match_ids
from sstap_jax.video_files import is_video, videos_in

# Optical flow needs frames ahead, so its stream often ends a little sooner.
_SLACK_ROWS, _SLACK_SHARE = 2, 0.05


@dataclasses.dataclass(frozen=True)
class Streams:
    """A recording's arrays, in the order in which their channels are joined.

    Attributes:
        lacking: The streams that have nothing for this recording.
    """

    parts: tuple[Stored, ...]
    lacking: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " joined to ".join(map(str, self.parts))

    def record(self) -> Record | None:
        """What `extract` wrote of them. Of several such streams, it names all the encoders."""
        arrays = [part.path for part in self.parts if part.path.suffix.lower() == ".npy"]
        records = [record for path in arrays if (record := read_record(path))]
        if len({record.snippet_seconds for record in records}) > 1:
            raise InputError(f"{self}: they were extracted with different --snippet-seconds.")
        encoders = " + ".join(record.encoder for record in records)
        return records[0]._replace(encoder=encoders) if records else None

    def npy(self) -> Path:
        """The file itself if it is one .npy, else a copy that is made again when it changes."""
        if self.lacking:
            raise InputError(f"{self.lacking[0]} has nothing to join to {self}. Add or remove it.")
        if len(self.parts) == 1 and self.parts[0].path.suffix.lower() == ".npy":
            return self.parts[0].path
        # The change time catches a copy or an unpacking, which can keep both of the others.
        states = [part.path.stat() for part in self.parts]
        state = digest([(x.st_size, x.st_mtime_ns, x.st_ctime_ns) for x in states])
        origin = [(str(part.path.resolve()), part.member) for part in self.parts]
        path = cache_folder(origin) / f"{state}.npy"
        if not path.exists():
            for stale in path.parent.glob("[!.]*.npy"):
                stale.unlink(missing_ok=True)
            self._convert(path)
        return path

    def _convert(self, path: Path) -> None:
        with contextlib.ExitStack() as stack:
            arrays = {part: stack.enter_context(open_array(part)) for part in self.parts}
            for part, array in arrays.items():
                check_shape(array.shape, part)
            lengths = [array.shape[0] for array in arrays.values()]
            if max(lengths) - min(lengths) > _SLACK_ROWS + _SLACK_SHARE * max(lengths):
                raise InputError(
                    f"{self}: they have {' and '.join(map(str, lengths))} rows. Streams must be "
                    "(time, channels), extracted at one stride."
                )
            shape = (min(lengths), sum(array.shape[1] for array in arrays.values()))
            check_shape(shape, self)
            dtype = "<f2" if all(array.dtype == "f2" for array in arrays.values()) else "<f4"
            # Written in order and not through a map, where a full disk would kill the process.
            with atomic_path(path) as scratch, scratch.open("wb") as file:
                header = {"descr": dtype, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
                for rows in row_blocks(shape):
                    block = np.hstack([read_rows(*one, rows) for one in arrays.items()])
                    with np.errstate(over="ignore"):
                        file.write(block.astype(dtype).tobytes())


def find_features(
    inputs: Iterable[str | Path], ignored: Collection[Path] = ()
) -> dict[str, Streams]:
    """By id. Each input is a file, a folder or a pattern, or several such streams with commas."""
    ignored = {path.resolve() for path in ignored}
    found: dict[str, Streams] = {}
    for source in inputs:
        streams = [(stream, _list_stream(paths, ignored)) for stream, paths in expand(source)]
        names: list[str] = []
        for _, arrays in streams:
            known = match_ids(arrays, set(names))
            names += [name for name in arrays if name not in known]
        matches = [(stream, arrays, match_ids(names, arrays)) for stream, arrays in streams]
        for name in names:
            parts = tuple(arrays[ids[name]] for _, arrays, ids in matches if name in ids)
            lacking = tuple(stream for stream, _, ids in matches if name not in ids)
            if len(set(parts)) < len(parts):
                raise InputError(f"{source} names {parts[0]} twice. Name each stream once.")
            first = found.setdefault(name, Streams(parts, lacking))
            _refuse_namesakes(name, first.parts[0], parts[0])
    return found


def _list_stream(sources: list[Path], ignored: Collection[Path]) -> dict[str, Stored]:
    found: dict[str, Stored] = {}
    for source in sources:
        for path in _feature_files(source, ignored) if source.is_dir() else [source]:
            for name, stored in (
                [(path.stem, Stored(path))] if is_video(path) else list_arrays(path)
            ):
                _refuse_namesakes(name, found.setdefault(name, stored), stored)
    return found


def _feature_files(folder: Path, ignored: Collection[Path]) -> list[Path]:
    """Arrays, else videos. Beside either, a CSV file is somebody's table and not features."""
    visible, videos = sorted(folder.glob("[!.]*")), videos_in(folder)
    arrays = [path for path in visible if path.suffix.lower() in BINARY]
    stems = {path.stem for path in arrays}
    if arrays and (left_out := [path.name for path in videos if path.stem not in stems]):
        console.print(
            f"{folder} holds feature files, so these videos are not read: {some(left_out)}."
        )
    tables = (x for x in visible if x.suffix.lower() == ".csv" and x.resolve() not in ignored)
    paths = arrays or videos or list(tables)
    if not paths:
        inner = ",".join(str(path) for path in visible[:4] if path.is_dir())
        raise InputError(
            f"The folder {folder} holds no .npy, .npz, .h5, .hdf5 or .csv file, and no video."
            + (f" To join its folders as streams, write {inner}." if inner else "")
        )
    return paths


def _refuse_namesakes(name: str, first: Stored, second: Stored) -> None:
    if first != second and not (first.member == second.member and first.path.samefile(second.path)):
        raise InputError(
            f"{first} and {second} are both named {name!r}. Rename one or, if they are streams to "
            "join, name the streams with a comma between them."
        )
