"""KGMA and its baselines on synthetic clips, a tenth of them labelled. It needs no download.

    sstap --config=kgma_demo

Expect a synthetic accuracy of about 80.
"""

from ml_collections import ConfigDict

from sstap_jax.recognition.defaults import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.update(name="synthetic", labels_per_class=3)
    config.comparison.update(draws=2, labels_per_class=(3, 10))
    config.grid.update(enabled=True, etas=(0.1, 1.0), mus=(10.0,))
    return config
