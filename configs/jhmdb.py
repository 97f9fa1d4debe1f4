"""The paper's protocol on JHMDB, over its three splits.

    sstap --config=jhmdb --config.data.features=DIR --config.data.labels=splits

The paper reports 73.6 with 15 labels a class on its TSN features. We could not check that.
"""

from ml_collections import ConfigDict

from sstap_jax.recognition.defaults import paper_config


def get_config() -> ConfigDict:
    config = paper_config("jhmdb")
    config.data.splits = (1, 2, 3)
    return config
