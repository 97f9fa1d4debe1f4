"""Your own recordings, with a narrow network that trains in minutes on a laptop.

    sstap --config=custom --config.data.features=DIR --config.data.annotations=FILE

docs/results.md has its scores on two real data sets.
"""

from ml_collections import ConfigDict

from sstap_jax.localisation.defaults import default_config


def get_config() -> ConfigDict:
    return default_config()
