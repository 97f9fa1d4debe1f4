"""The paper's protocol on HMDB51, split 1.

    sstap --config=hmdb51 --config.data.features=DIR --config.data.labels=testTrainMulti_7030_splits

The paper reports 57.6 with 15 labels a class on its TSN features. We could not check that.
"""

from ml_collections import ConfigDict

from sstap_jax.recognition.defaults import paper_config


def get_config() -> ConfigDict:
    return paper_config("hmdb51")
