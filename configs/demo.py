"""SSTAP on synthetic recordings, a quarter of them labelled. It needs no download.

    sstap --config=demo

Expect a synthetic AR@10 of about 75.
"""

from ml_collections import ConfigDict

from sstap_jax.localisation.defaults import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.method = "sstap"
    config.data.update(name="synthetic", label_fraction=0.25)
    config.model.update(base_width=32, proposal_width=32, matching_width=32, map_width=16)
    config.train.update(steps=250, checkpoint_every=100)
    config.batch.update(labelled=4, unlabelled=4)
    return config
