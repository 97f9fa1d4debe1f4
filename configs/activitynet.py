"""The paper's BMN on ActivityNet v1.3. Without its data, it says where to get it.

    sstap --config=activitynet --config.data.features=DIR --config.data.annotations=FILE

The paper reports an AUC of 67.23 with 60% of the labels and 67.53 with all. We could not check it.
"""

from ml_collections import ConfigDict

from sstap_jax.localisation.defaults import paper_config


def get_config() -> ConfigDict:
    config = paper_config()
    config.data.update(name="activitynet", test_subset="validation", rescale=True, window=100)
    config.model.max_duration = 100
    config.train.update(steps=5400, checkpoint_every=200)  # 9 epochs of 9,649 videos
    config.optimiser.drop_after = 7 / 9
    for nms in (config.proposals, config.detections):
        nms.update(count=100, sigma=0.4, threshold=0.5, threshold_slope=0.4, voting=None)
    config.classes.top = 1
    return config
