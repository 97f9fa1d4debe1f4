"""A run's folder belongs to one config."""

import contextlib
import json
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from sstap_jax.errors import InputError, some
from sstap_jax.files import is_remote, read_json, write_json

FORMAT_VERSION = 1
_OUTPUTS = (
    "checkpoints metrics.jsonl proposals.json detections.json results.json report.html".split()
)
_FREE_KEYS = ("train.accumulation", "train.profile")  # they change no result
_THIS_PROCESS = uuid.uuid4().hex


class BusyError(InputError):
    """Another process is training in the workdir."""


@contextlib.contextmanager
def locked(workdir: Path) -> Iterator[None]:
    """Keeps other processes out of `workdir`. The system frees the lock if this one is killed.

    Nothing would free a lock in a bucket. There the newest run takes over: see `check_owner`.
    """
    if is_remote(workdir):
        yield
        return
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(workdir / ".lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise BusyError(
            f"Another process is training in {workdir}. Wait, or choose another --workdir."
        ) from error
    with held:
        yield


def check_owner(workdir: Path) -> None:
    """Stops a run in a bucket that another has claimed since. Call it before each save."""
    if is_remote(workdir) and read_json(workdir / "owner.json") != _THIS_PROCESS:
        raise BusyError(f"Another process has taken over the training in {workdir}.")


def claim(workdir: Path, config: ConfigDict) -> None:
    """Records `config` in a new workdir, or checks that it is the one recorded there.

    Call it once the data has been read, so that a mistyped path does not use up the folder.
    """
    if (workdir / "config.json").exists():
        check_config(workdir, config)
    else:
        if taken := [name for name in _OUTPUTS if (workdir / name).exists()]:
            raise InputError(
                f"{workdir} is not a run, but holds {some(taken)}. Choose another --workdir."
            )
        settings = json.loads(config.to_json())
        write_json(workdir / "config.json", {"format_version": FORMAT_VERSION, **settings})
    if is_remote(workdir):
        write_json(workdir / "owner.json", _THIS_PROCESS)


def check_config(workdir: Path, config: ConfigDict) -> None:
    wanted = json.loads(config.to_json())
    if changes := list(_differences(read_config(workdir).to_dict(), wanted)):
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
        elif there != here and prefix + key not in _FREE_KEYS:
            yield f"{prefix}{key} is {there!r} there and {here!r} here"
