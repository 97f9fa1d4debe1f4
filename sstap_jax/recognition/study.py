"""The slow parts of a run, the grid and the comparison. Each piece is saved as it finishes."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from kgma_jax import GridResult, grid_search
from kgma_jax.grid import MAX_CLIPS as MAX_GRID_CLIPS
from kgma_jax.problem import DENSE_LIMIT
from sstap_jax.console import progress
from sstap_jax.errors import InputError
from sstap_jax.files import read_json, write_json
from sstap_jax.recognition import comparison
from sstap_jax.recognition.baselines import Baseline
from sstap_jax.recognition.dataset import ClipSet, Split, draw, fingerprint
from sstap_jax.recognition.defaults import build_model

FORMAT_VERSION = 1


@contextlib.contextmanager
def fitting() -> Iterator[None]:
    """The estimator refuses bad settings and data with a ValueError, which is the user's to fix."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error


@dataclasses.dataclass
class Study:
    config: ConfigDict
    splits: Sequence[Split]
    folder: Path
    resumed: int = 0  # pieces that an earlier run had finished

    def training_set(self, split: int, labels_per_class: int | None, index: int) -> ClipSet:
        """Draw number `index` from a split's training clips."""
        entropy = np.random.SeedSequence([self.config.seed, split, index]).generate_state(1)
        most = self.config.data.clips_per_class
        return draw(self.splits[split].training, labels_per_class, most, int(entropy[0]))

    def check(self) -> None:
        """Refuses at once what would fail minutes later."""
        config, clips = self.config, len(self.training_set(0, None, 0))
        testing = self.splits[0].testing
        if (config.grid.enabled or config.grid.every_draw) and clips > MAX_GRID_CLIPS:
            raise InputError(
                f"The grid takes at most {MAX_GRID_CLIPS} training clips, not {clips}. Set "
                "data.clips_per_class, or turn the grid off."
            )
        too_many = clips > DENSE_LIMIT or clips + len(testing) > comparison.MAX_CLIPS
        if config.comparison.draws and too_many:
            raise InputError(
                f"The comparison takes at most {comparison.MAX_CLIPS} clips, {DENSE_LIMIT} of them "
                f"for training, not {clips + len(testing)} and {clips}. Set data.clips_per_class, "
                "or comparison.draws=0."
            )
        if config.comparison.draws and not testing.labelled.any():
            raise InputError(
                "The comparison needs labelled test clips. Add some, or set "
                "data.holdout_fraction or comparison.draws=0."
            )

    def grid(self, training: ClipSet) -> GridResult:
        grid = self.config.grid

        def search() -> list[Any]:
            with progress("Grid", len(grid.etas) * len(grid.mus)) as advance:
                result = self._search(training, advance)
            scores = np.array([result.accuracy, result.squared_error])
            return np.where(np.isnan(scores), None, scores).tolist()  # type: ignore[call-overload]

        scores = np.array(self._once("grid", search), float)
        return GridResult(grid.etas, grid.betas, grid.mus, *scores)

    def compare(self, peers: Mapping[str, Baseline] | None = None) -> list[dict[str, Any]]:
        """One row for each split, number of labels and draw."""
        settings, rows = self.config.comparison, []
        cells = list(
            itertools.product(
                range(len(self.splits)), range(settings.draws), settings.labels_per_class
            )
        )
        with progress("Comparing", len(cells)) as advance:
            for split, index, labels in cells:
                number = self.config.data.splits[split]
                drawn = Split(self.training_set(split, labels, index), self.splits[split].testing)
                name = f"split{number}-labels{labels}-draw{index}"
                scores = self._once(name, functools.partial(self._compare_on, drawn, peers))
                rows.append(
                    {"split": number, "labels_per_class": labels, "draw": index, "accuracy": scores}
                )
                advance()
        return rows

    def _compare_on(self, drawn: Split, peers: Mapping[str, Baseline] | None) -> dict[str, float]:
        scores = comparison.compare(build_model(self.config), drawn, peers)
        if self.config.grid.every_draw:
            model = build_model(self.config).set_params(**self._search(drawn.training).best)
            scores["KGMA, grid"] = comparison.fit_and_score(model, drawn)
        return scores

    def _search(self, training: ClipSet, on_batch: Callable[[], None] = lambda: None) -> GridResult:
        grid, model = self.config.grid, build_model(self.config)
        axes = grid.etas, grid.betas, grid.mus
        return grid_search(model, training.clips, training.labels, *axes, on_batch=on_batch)

    @functools.cached_property
    def _stamp(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "data": fingerprint(self.splits)}

    def _once(self, name: str, compute: Callable[[], Any]) -> Any:
        path = self.folder / f"{name}.json"
        if path.exists():
            stored = read_json(path)
            if isinstance(stored, dict) and stored.get("stamp") == self._stamp:
                self.resumed += 1
                return stored["value"]
        with fitting():
            value = compute()
        write_json(path, {"stamp": self._stamp, "value": value}, indent=None)
        return value
