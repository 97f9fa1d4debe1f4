"""Generated recordings, for a demo that needs no download."""

from pathlib import Path

import numpy as np

from sstap_jax.files import atomic_path, write_json

_CLASSES = ("jump", "lift", "throw", "wave")
_VIDEOS = {"training": 40, "testing": 12}
_CHANNELS = 32
_SNIPPET_SECONDS = 0.5


def generate(folder: Path) -> tuple[Path, Path]:
    """Writes features and annotations, always the same, and returns their paths.

    An action moves from one pattern of its class to another, over a drifting scene and noise.
    """
    random = np.random.default_rng(0)
    patterns = 0.6 * random.normal(size=(len(_CLASSES), 2, _CHANNELS))
    database = {}
    for subset, count in _VIDEOS.items():
        for name in (f"{subset}_{index:02d}" for index in range(count)):
            snippets = int(random.integers(120, 240))
            scene = 0.05 * random.normal(size=(snippets, _CHANNELS)).cumsum(axis=0)
            features = scene + random.normal(size=scene.shape)
            actions, end = [], 0
            while (start := end + int(random.integers(6, 40))) + 22 < snippets:
                end, kind = start + int(random.integers(6, 22)), random.integers(len(_CLASSES))
                opening, closing = patterns[kind]
                features[start:end] += np.linspace(opening, closing, end - start)
                segment = [start * _SNIPPET_SECONDS, end * _SNIPPET_SECONDS]
                actions.append({"segment": segment, "label": _CLASSES[kind]})
            with atomic_path(folder / "features" / f"{name}.npy") as path:
                np.save(path, features.astype(np.float32))
            duration = snippets * _SNIPPET_SECONDS
            database[name] = {"subset": subset, "duration": duration, "annotations": actions}
    write_json(folder / "annotations.json", {"database": database})
    return folder / "features", folder / "annotations.json"
