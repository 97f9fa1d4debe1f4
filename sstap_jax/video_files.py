"""Finds video files."""

from collections.abc import Iterable
from pathlib import Path

from sstap_jax.errors import InputError

PLAYABLE = ".mp4 .m4v .mov .mkv .webm".split()  # by browsers
SUFFIXES = PLAYABLE + ".avi .mpg .mpeg .mts .m2ts .ts .wmv .flv .ogv .3gp .mxf".split()


def is_video(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def videos_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*")) if is_video(path) and not path.is_dir()]


def list_videos(inputs: Iterable[Path]) -> dict[str, Path]:
    """The videos that `inputs` name or hold, by stem. A file named outright may have any suffix."""
    found: dict[str, Path] = {}
    for source in inputs:
        if not source.exists():
            raise InputError(f"There is no file or folder {source}.")
        if not (paths := videos_in(source) if source.is_dir() else [source]):
            raise InputError(f"The folder {source} holds no video ({', '.join(SUFFIXES)}).")
        for path in paths:
            # Many file systems take `a.npy` and `A.npy` for one file.
            first = found.setdefault(path.stem.casefold(), path)
            if first is not path and not first.samefile(path):
                raise InputError(f"{first} and {path} would both be {path.stem}.npy. Rename one.")
    return {path.stem: path for path in found.values()}
