"""KGMA on your own clips. It chooses its regularisation from the training data.

    sstap --config=kgma --config.data.features=FILE_OR_DIR --config.data.labels=labels.csv

docs/kgma.md describes the files.
"""

from ml_collections import ConfigDict

from sstap_jax.recognition.defaults import default_config


def get_config() -> ConfigDict:
    return default_config()
