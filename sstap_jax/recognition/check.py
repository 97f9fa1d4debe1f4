"""`sstap check` for a KGMA config."""

import pandas as pd
from ml_collections import ConfigDict

from sstap_jax.recognition.defaults import validate
from sstap_jax.recognition.run import read_splits


def check(config: ConfigDict) -> None:
    """Prints the clips of each class and subset. Reading them raises what is wrong with them."""
    validate(config)
    for split in read_splits(config):
        counts = {
            name: pd.Series(clips.labels).mask(~clips.labelled, "(no label)").value_counts()
            for name, clips in (("training", split.training), ("testing", split.testing))
        }
        print(pd.DataFrame(counts).fillna(0).astype(int).sort_index().to_string(), end="\n\n")
    print("The features and labels fit together.")
