import json

import numpy as np
import pytest

import sstap_jax

# One set of shapes, so that the tests share their compiled steps.
TINY = {
    "method": "augmented",
    "data.window": 32,
    "model.max_duration": 16,
    "model.base_width": 16,
    "model.proposal_width": 16,
    "model.matching_width": 16,
    "model.map_width": 8,
    "model.bins": 4,
    "batch.labelled": 4,
    "batch.unlabelled": 2,
    "train.steps": 120,
    "train.checkpoint_every": 40,
    "optimiser.learning_rate": 0.01,
    "consistency.channel_dropout": 0.1,
}


class Recordings:
    """A data set on disk. An action raises the channels of its class above the noise."""

    def __init__(self, folder, channels=7):
        self.folder, self.channels, self.database = folder, channels, {}
        (folder / "features").mkdir(parents=True)

    def add(self, name, snippets=120, subset="training", seconds=0.5, named=False, **entry):
        random = np.random.default_rng(list(name.encode()))
        features = 0.3 * random.normal(size=(snippets, self.channels))
        actions = []
        for slot in range(0, snippets - 23, 24):
            start = slot + int(random.integers(2, 8))
            end, kind = start + int(random.integers(6, 14)), int(random.integers(2))
            features[start:end, kind::2] += 2
            actions.append({"segment": [start * seconds, end * seconds]})
            actions[-1] |= {"label": ["sit", "wave"][kind]} if named else {}
        np.save(self.features(name), features.astype(np.float32))
        entry = {"duration": snippets * seconds, "annotations": actions, "subset": subset} | entry
        self.database[name] = {key: value for key, value in entry.items() if value is not None}
        return self

    def fill(self, training=4, testing=2, **options):
        for index in range(training):
            self.add(f"train{index}", **options)
        for index in range(testing):
            self.add(f"test{index}", **{"subset": "testing"} | options)
        return self

    def features(self, name):
        return self.folder / "features" / f"{name}.npy"

    def overrides(self, changes=()):
        path = self.folder / "annotations.json"
        path.write_text(json.dumps({"database": self.database}))
        paths = {"data.features": self.folder / "features", "data.annotations": path}
        return TINY | paths | dict(changes)

    def config(self, changes=()):
        return sstap_jax.load_config("custom", self.overrides(changes))

    def flags(self, changes=()):
        settings = self.overrides(changes).items()
        return ["--config=custom", *(f"--config.{key}={value}" for key, value in settings)]


@pytest.fixture(scope="session")
def make_recordings(tmp_path_factory):
    return lambda **options: Recordings(tmp_path_factory.mktemp("data"), **options)


@pytest.fixture
def recordings(make_recordings):
    return make_recordings()
