"""Synthetic clips for `kgma_demo`: each class is a rhythm, at random phase, speed and length."""

import numpy as np

from sstap_jax.recognition.dataset import ClipSet, Split

_CLASSES = ("clap", "jump", "run", "sit", "walk", "wave")
_WIDTH = 12
_TRAINING, _TESTING = 30, 20  # clips a class


def generate() -> Split:
    random = np.random.default_rng(0)
    postures = 0.25 * random.normal(size=(len(_CLASSES), _WIDTH))
    motions = 0.5 * random.normal(size=(len(_CLASSES), 2, _WIDTH))

    def clip(action: int) -> np.ndarray:
        time = np.linspace(0, random.uniform(0.8, 1.2), random.integers(12, 60))
        phase = 2 * np.pi * (time + random.uniform())
        style = 0.6 * random.normal(size=(2, _WIDTH))
        motion = np.stack([np.sin(phase), np.cos(phase)], axis=1) @ (motions[action] + style)
        noise = 0.3 * random.normal(size=motion.shape)
        return (postures[action] + 0.4 * random.normal(size=_WIDTH) + motion + noise).astype("f4")

    def subset(name: str, count: int) -> ClipSet:
        actions = np.tile(np.arange(len(_CLASSES)), count)
        names = np.array([f"{name}_{index:03}" for index in range(len(actions))])
        return ClipSet(names, list(map(clip, actions)), np.array(_CLASSES)[actions])

    return Split(subset("training", _TRAINING), subset("testing", _TESTING))
