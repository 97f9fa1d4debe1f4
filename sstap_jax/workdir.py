"""A run's folder belongs to one config."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from sstap_jax.errors import InputError, some
from sstap_jax.files import read_json, write_json

FORMAT_VERSION = 1
_OUTPUTS = (
    "checkpoints",
    "metrics.jsonl",
    "proposals.json",
    "detections.json",
    "results.json",
    "report.html",
)


class BusyError(InputError):
    """Another process is training in the workdir."""


@contextlib.contextmanager
def locked(workdir: Path) -> Iterator[None]:
    """Keeps other processes out of `workdir`. The system frees the lock if this one is killed."""
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(workdir / ".lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise BusyError(
            f"Another process is training in {workdir}. Wait, or choose another --workdir."
        ) from error
    with held:
        yield


def claim(workdir: Path, config: ConfigDict) -> None:
    """Records `config` in a new workdir, or checks that it is the one recorded there.

    Call it once the data has been read, so that a mistyped path does not use up the folder.
    """
    wanted = json.loads(config.to_json())
    if not (workdir / "config.json").exists():
        if taken := [name for name in _OUTPUTS if (workdir / name).exists()]:
            raise InputError(
                f"{workdir} is not a run, but holds {some(taken)}. Choose another --workdir."
            )
        write_json(workdir / "config.json", {"format_version": FORMAT_VERSION, **wanted})
    elif changes := list(_differences(read_config(workdir).to_dict(), wanted)):
        raise InputError(
            f"{workdir} holds a run with a different config: {some(changes)}. "
            "Choose another --workdir, or delete that one."
        )


def read_config(workdir: Path) -> ConfigDict:
    """The config that `workdir` was trained with."""
    path = workdir / "config.json"
    if not path.exists():
        raise InputError(f"{workdir} is not a run: it has no config.json. Train there first.")
    stored = read_json(path)
    if not isinstance(stored, dict) or "format_version" not in stored:
        raise InputError(f"{path} was not written by sstap. Choose another --workdir.")
    if (version := stored.pop("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}; this release reads {FORMAT_VERSION}. Upgrade sstap-jax."
        )
    return ConfigDict(stored)


def _differences(
    stored: Mapping[str, Any], wanted: Mapping[str, Any], prefix: str = ""
) -> Iterator[str]:
    for key in sorted(stored.keys() | wanted.keys()):
        there, here = stored.get(key), wanted.get(key)
        if isinstance(there, dict) and isinstance(here, dict):
            yield from _differences(there, here, f"{prefix}{key}.")
        elif there != here:
            yield f"{prefix}{key} is {there!r} there and {here!r} here"
