"""metrics.jsonl: a line for every few steps."""

import json
from collections.abc import Mapping
from pathlib import Path

from sstap_jax.files import atomic_path, is_remote

_FILE = "metrics.jsonl"


def read_history(workdir: Path) -> list[dict[str, float]]:
    """A last line that was cut off is left out. A run of imported weights has none."""
    path = workdir / _FILE
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


class History:
    """The log of a run that goes on from `step`. Later lines are about to be written again."""

    def __init__(self, workdir: Path, step: int) -> None:
        self._path = workdir / _FILE
        self._lines = [json.dumps(x) + "\n" for x in read_history(workdir) if x["step"] <= step]

    def add(self, record: Mapping[str, float]) -> None:
        self._lines.append(json.dumps(record) + "\n")
        if not is_remote(self._path):  # an object in a bucket cannot be appended to
            with self._path.open("a") as file:
                file.write(self._lines[-1])

    def save(self) -> None:
        with atomic_path(self._path) as scratch:
            scratch.write_text("".join(self._lines))
