"""The paper's protocol on UCF101, split 1.

    sstap --config=ucf101 --config.data.features=DIR --config.data.labels=ucfTrainTestlist

The paper reports 86.7 with 15 labels a class on its TSN features. We could not check that.
"""

from ml_collections import ConfigDict

from sstap_jax.recognition.defaults import paper_config


def get_config() -> ConfigDict:
    return paper_config("ucf101")
