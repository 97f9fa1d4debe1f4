"""The paper's G-TAD on THUMOS14 (table 8). The data is that of `thumos`.

    sstap --config=thumos_gtad --config.data.features=DIR --config.data.annotations=FILE \\
        --config.classes.scores=uNet_test.npy

The paper reports mAP@0.5 of 27.6 with 10% of the labels and 42.7 with all. We could not check that.
"""

from ml_collections import ConfigDict

from sstap_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("thumos")
    config.data.window = 256
    config.model.update(name="gtad", proposal_width=128, bins=16, context_bins=16, map_kernel=3)
    config.train.steps = 1700  # 10 epochs of 1,375 windows
    config.batch.update(labelled=8, unlabelled=4)
    config.optimiser.update(learning_rate=4e-5, drop_after=0.5)
    config.loss.update(regression_weight=1.0, classification_weight=10.0)  # as G-TAD was released
    config.scoring.update(boundary_power=0.0, peaks_only=False)
    config.detections.update(sigma=0.46, voting=None)
    return config
