import json

import numpy as np
import pytest

import sstap_jax


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SSTAP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


class Project:
    """Four 100 s recordings of 200 x 6 features. Tests change `database` or the files."""

    def __init__(self, folder):
        self.folder, self.features = folder, folder / "features"
        self.features.mkdir()
        self.random, self.database = np.random.default_rng(0), {}
        for name, subset in zip("abcd", ["training"] * 2 + ["testing"] * 2, strict=True):
            self.add(name, subset)

    def save(self, name, shape=(200, 6)):
        np.save(self.features / f"{name}.npy", self.random.normal(size=shape).astype(np.float32))

    def add(self, name, subset, segments=([10, 18], [60, 70]), **fields):
        self.save(name)
        actions = [{"segment": list(segment), "label": "jump"} for segment in segments]
        self.database[name] = {"subset": subset, "duration": 100, "annotations": actions, **fields}

    def config(self, name="custom", **overrides):
        path = self.folder / "annotations.json"
        path.write_text(json.dumps({"database": self.database}))
        settings = {key.replace("__", "."): value for key, value in overrides.items()}
        files = {"data.features": self.features, "data.annotations": path}
        return sstap_jax.load_config(name, files | settings)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
