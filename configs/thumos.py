"""The paper's BMN on THUMOS14. Without its data, it says where to get it.

    sstap --config=thumos --config.data.features=DIR --config.data.annotations=FILE

The paper reports AR@50 of 32.33 with 10% of the labels and 41.01 with all. We could not check that.
"""

from ml_collections import ConfigDict

from sstap_jax.localisation.defaults import paper_config


def get_config() -> ConfigDict:
    config = paper_config()
    config.protocol = "thumos"
    config.data.update(name="thumos", window=128)
    config.model.max_duration = 64
    config.train.update(steps=1100, checkpoint_every=100)  # 8 epochs of 2,200 windows
    config.optimiser.update(learning_rate=1e-4, drop_after=5 / 8, clip_norm=1.0)
    config.proposals.update(count=1000, sigma=0.75, threshold=0.65, voting=None)
    config.detections.update(count=200, sigma=0.3, threshold=0.0, voting=0.95)
    return config
