import jax
import numpy as np
import pytest


@pytest.fixture
def quick_compilation():
    """For tests that compile many shapes and run each once."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


@pytest.fixture(scope="session")
def blobs():
    """`blobs()` is vectors of 3 classes, their labels with a few of each kept, and the truth.

    Most tests keep to 3 classes and at most 64 clips, and so share their compiled code.
    """

    def make(clips=60, labelled=2, spread=0.5, seed=0):
        random, truth = np.random.default_rng(seed), np.arange(clips) % 3
        vectors = 1.5 * np.eye(3, 8)[truth] + spread * random.normal(size=(clips, 8))
        return vectors, np.where(np.arange(clips) < 3 * labelled, truth, -1), truth

    return make
