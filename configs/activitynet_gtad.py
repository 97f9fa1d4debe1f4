"""G-TAD's own recipe for ActivityNet v1.3, under SSTAP. The data is that of `activitynet`.

    sstap --config=activitynet_gtad --config.data.features=DIR --config.data.annotations=FILE

The paper gives G-TAD alone an average mAP of 34.09, and has no figure for it under SSTAP.
"""

from ml_collections import ConfigDict

from sstap_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("activitynet")
    config.model.update(name="gtad", proposal_width=128, bins=32, context_bins=4, map_kernel=1)
    config.train.steps = 6000  # 10 epochs
    config.optimiser.update(learning_rate=4e-3, drop_after=0.5)
    config.scoring.boundary_power = 0.0
    config.detections.update(sigma=0.8, threshold=0.0, threshold_slope=0.0)
    config.classes.top = 2
    return config
