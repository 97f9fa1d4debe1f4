"""`sstap check` for a KGMA config."""

from pathlib import Path

import pandas as pd
from ml_collections import ConfigDict

from sstap_jax.recognition.defaults import build_model, validate
from sstap_jax.recognition.run import plan_study, read_splits
from sstap_jax.recognition.study import fitting


def check(config: ConfigDict) -> None:
    """Prints the clips of each class and subset. Reading them raises what is wrong with them."""
    validate(config)
    for split in (splits := read_splits(config)):
        counts = {
            name: pd.Series(clips.labels).mask(~clips.labelled, "(no label)").value_counts()
            for name, clips in (("training", split.training), ("testing", split.testing))
        }
        print(pd.DataFrame(counts).fillna(0).astype(int).sort_index().to_string(), end="\n\n")
    training = plan_study(config, splits, Path()).training_set(0, config.data.labels_per_class, 0)
    with fitting():
        build_model(config).check(training.clips, training.labels)
    print("The features and labels fit together.")
