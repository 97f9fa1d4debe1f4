"""A run's report.html: one page that needs no other file."""

import base64
import html
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sstap_jax.files import atomic_path
from sstap_jax.recognition.dataset import ClipSet

_STYLE = """
body { font: 15px system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse } img { max-width: 100% }
th, td { border-bottom: 1px solid #ddd; padding: 0.2em 0.8em; text-align: right }
tbody th { text-align: left; font-weight: normal }
"""


def confusion_counts(predicted: np.ndarray, testing: ClipSet) -> pd.DataFrame:
    """Labelled clips by true class (rows) and predicted class (columns)."""
    truth, predicted = testing.labels[testing.labelled], predicted[testing.labelled]
    classes = np.union1d(truth, predicted)
    return pd.crosstab(truth, predicted).reindex(index=classes, columns=classes, fill_value=0)


def class_table(counts: pd.DataFrame) -> pd.DataFrame:
    clips = counts.sum(axis=1)
    table = pd.DataFrame({"Clips": clips, "Accuracy (%)": 100 * np.diag(counts) / clips})
    return table[clips > 0].rename_axis(None).round(1)


def write_report(
    path: Path, title: str, tables: Mapping[str, pd.DataFrame], images: Sequence[Path]
) -> None:
    parts = [
        f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{html.escape(title)}</title>',
        f"<style>{_STYLE}</style><h1>{html.escape(title)}</h1>",
    ]
    for heading, table in tables.items():
        parts.append(f"<h2>{html.escape(heading)}</h2>{table.to_html(border=0, escape=True)}")
    for image in images:
        encoded = base64.b64encode(image.read_bytes()).decode()
        parts.append(f'<p><img alt="{image.stem}" src="data:image/png;base64,{encoded}"></p>')
    with atomic_path(path) as scratch:
        scratch.write_text("\n".join([*parts, "</html>\n"]), "utf-8")
