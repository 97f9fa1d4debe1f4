"""metrics.jsonl: a line for every few steps."""

import json
from collections.abc import Mapping
from pathlib import Path

from sstap_jax.files import atomic_path, is_remote


class History:
    """The log of a run that goes on from `step`. Later lines are about to be written again."""

    def __init__(self, workdir: Path, step: int) -> None:
        self._path = workdir / "metrics.jsonl"
        lines = self._path.read_text().splitlines(keepends=True) if self._path.exists() else []
        self._lines = [x for x in lines if x.endswith("\n") and json.loads(x)["step"] <= step]

    def add(self, record: Mapping[str, float]) -> None:
        self._lines.append(json.dumps(record) + "\n")
        if not is_remote(self._path):  # an object in a bucket cannot be appended to
            with self._path.open("a") as file:
                file.write(self._lines[-1])

    def save(self) -> None:
        with atomic_path(self._path) as scratch:
            scratch.write_text("".join(self._lines))
