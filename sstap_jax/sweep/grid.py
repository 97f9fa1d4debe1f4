"""The runs of a sweep: named rows of settings, crossed with the values of some keys."""

import copy
import hashlib
import importlib.resources
import itertools
import math
import urllib.parse
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from sstap_jax.configuration import override
from sstap_jax.errors import InputError
from sstap_jax.files import read_json

_MOST_RUNS = 10_000
_LONGEST_NAME = 200


class Grid(NamedTuple):
    """`metrics` are the table's columns. The first is plotted."""

    rows: dict[str, dict[str, Any]]
    vary: dict[str, list[Any]]
    metrics: list[str]


class Run(NamedTuple):
    """`name` is its folder. It follows from the config, so two grids share their common runs."""

    name: str
    row: str
    varied: dict[str, Any]
    config: ConfigDict


def load_grid(name: str | None, vary: Iterable[str] = (), pinned: Iterable[str] = ()) -> Grid:
    """A shipped grid or a JSON file, with the axes that `vary` gives as KEY=A,B,C.

    With neither, it is the grid `methods`. Keys in `pinned` are not varied.
    """
    axes = {}
    for axis in vary:
        key, _, values = axis.removeprefix("config.").partition("=")
        axes[key] = [value.strip() for value in values.split(",") if value.strip()]
    grid = Grid({"": {}}, {}, []) if axes and name is None else _read(name or "methods")
    kept = {key: values for key, values in grid.vary.items() if key not in pinned}
    return grid._replace(vary=kept | axes)


def expand(base: ConfigDict, grid: Grid) -> list[Run]:
    if empty := [key for key, values in grid.vary.items() if not values]:
        raise InputError(f"The sweep has no values for {empty[0]}. Give them as KEY=A,B,C.")
    if (count := len(grid.rows) * math.prod(map(len, grid.vary.values()))) > _MOST_RUNS:
        raise InputError(f"The sweep has {count} runs; the limit is {_MOST_RUNS}.")
    runs = {}
    for row, settings in grid.rows.items():
        if both := sorted(settings.keys() & grid.vary.keys()):
            raise InputError(f"The row {row!r} sets {both[0]}, so the sweep cannot vary it too.")
        for values in itertools.product(*grid.vary.values()):
            changes = settings | dict(zip(grid.vary, values, strict=True))
            config = override(copy.deepcopy(base), changes)
            name = _folder({key: config[key] for key in changes if config[key] != base[key]})
            runs[row, name] = Run(name, row, {key: config[key] for key in grid.vary}, config)
    return list(runs.values())


def _read(name: str) -> Grid:
    folder = Path(str(importlib.resources.files("sstap_configs"))) / "grids"
    shipped = {path.stem: path for path in folder.glob("*.json")}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"{name} is neither a file nor a grid of {', '.join(sorted(shipped))}.")
    content = read_json(path)
    try:
        grid = Grid(**{"rows": {"": {}}, "vary": {}, "metrics": []} | content)
        parts = [(grid.rows.values(), dict), (grid.vary.values(), list), ([grid.metrics], list)]
        if grid.rows and all(isinstance(x, kind) for values, kind in parts for x in values):
            return grid
    except (AttributeError, TypeError):
        pass
    raise InputError(
        f'{path} must look like {{"rows": {{NAME: {{KEY: VALUE}}}}, "vary": {{KEY: [VALUES]}}, '
        '"metrics": [NAMES]}, where each part is optional.'
    )


def _folder(changes: Mapping[str, Any]) -> str:
    name = ",".join(f"{key}={changes[key]}" for key in sorted(changes)) or "base"
    name = urllib.parse.quote(name, safe="=,")
    return name if len(name) <= _LONGEST_NAME else hashlib.sha256(name.encode()).hexdigest()[:16]
