"""The tables of a run's report.html."""

import numpy as np
import pandas as pd

from sstap_jax.recognition.dataset import ClipSet


def confusion_counts(predicted: np.ndarray, testing: ClipSet) -> pd.DataFrame:
    """Labelled clips by true class (rows) and predicted class (columns)."""
    truth, predicted = testing.labels[testing.labelled], predicted[testing.labelled]
    classes = np.union1d(truth, predicted)
    return pd.crosstab(truth, predicted).reindex(index=classes, columns=classes, fill_value=0)


def class_table(counts: pd.DataFrame) -> pd.DataFrame:
    clips = counts.sum(axis=1)
    table = pd.DataFrame({"Clips": clips, "Accuracy (%)": 100 * np.diag(counts) / clips})
    return table[clips > 0].rename_axis(None).round(1)


def rows(table: pd.DataFrame) -> list[list[object]]:
    return [["", *table.columns], *map(list, table.itertuples())]
