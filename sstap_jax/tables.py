"""Reads CSV tables as people and spreadsheets save them."""

import collections
import csv
import functools
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from sstap_jax.errors import InputError, some
from sstap_jax.files import read_text

_SEPARATORS = ",;\t|"
_HEADER_LINES = 50  # how far down the header may stand


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    other_names: Mapping[str, Sequence[str]] | None = None,
) -> pd.DataFrame:
    """The named columns as trimmed text, indexed by the row number that a spreadsheet shows.

    The header is the first line that names every `required` column, in any order and letter case,
    and it settles the separator. Titles above it, empty rows, repeats of the header and other
    columns are dropped. No cell is converted, so ids like 007 and NA survive. An `optional` column
    that the file lacks is absent from the result too. A column that is not there under its own
    name is looked for under its `other_names`, in their order.
    """
    # A table pasted from Markdown brings its fence along.
    lines = ["" if line.startswith("```") else line for line in read_text(path).split("\n")]
    top, separator = _find_header(path, lines, required, other_names or {})
    cells = _parse(path, lines, top, separator)
    names = _column_names(cells.iloc[0].tolist(), other_names or {})
    wanted = [name for name in (*required, *optional) if name in names]
    if repeated := [name for name in wanted if names.count(name) > 1]:
        raise InputError(f"{path}, row {top + 1}: two columns are named {repeated[0]}. Remove one.")
    width = max(place for place, name in enumerate(names) if name) + 1
    if len(long := cells.index[(cells.iloc[:, width:] != "").any(axis=1)]):
        raise InputError(
            f"{path}, row {long[0]}: there are more cells than the header's {width}. Put quotes "
            f"around a value that holds {separator!r}, or name the extra column."
        )
    table = cells.iloc[:, [names.index(name) for name in wanted]].set_axis(wanted, axis=1)
    is_header = (table == table.iloc[0]).all(axis=1)
    return table[~is_header & (table != "").any(axis=1)]


def unify_case(column: pd.Series) -> pd.Series:
    """Values that differ only in letter case or spacing, each in its most common spelling."""
    composed = functools.partial(unicodedata.normalize, "NFC")  # an accent has two encodings
    counts = collections.Counter(column.tolist())
    usual: dict[str, str] = {}
    spellings = {
        value: usual.setdefault(" ".join(composed(value).casefold().split()), composed(value))
        for value in sorted(counts, key=lambda value: (-counts[value], value))
    }
    return column.map(spellings).astype(column.dtype)


def _column_names(cells: Sequence[str], other_names: Mapping[str, Sequence[str]]) -> list[str]:
    names = [re.sub(r"[\s_-]+", "_", cell.lstrip("#").strip().casefold()) for cell in cells]
    for name, others in other_names.items():
        found = next((other for other in (name, *others) if other in names), name)
        names = [name if one == found else one for one in names]
    return names


def _find_header(
    path: Path,
    lines: Sequence[str],
    required: Sequence[str],
    other_names: Mapping[str, Sequence[str]],
) -> tuple[int, str]:
    missing = list(required)
    for top, line in enumerate(lines[:_HEADER_LINES]):
        if "\0" in line:
            raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.")
        for separator in _SEPARATORS:
            cut = [line[: csv.field_size_limit()]]
            cells = next(csv.reader(cut, delimiter=separator, skipinitialspace=True))
            names = set(_column_names(cells, other_names))
            missing = min(missing, [name for name in required if name not in names], key=len)
            if not missing:
                return top, separator
    raise InputError(
        f"{path} has no column named {some(missing)}. It needs a header row with "
        f"{', '.join(required)}, separated by commas, semicolons, tabs or |."
    )


def _parse(path: Path, lines: Sequence[str], top: int, separator: str) -> pd.DataFrame:
    # Room for every row, or pandas would take a long row's first cells for an index.
    width = max(line.count(separator) for line in lines[top:]) + 1
    try:
        cells = pd.read_csv(
            io.StringIO("\n".join(lines[top:])),
            sep=separator,
            names=range(width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(
            f"{path} is not a whole table; look for a quote that is never closed ({error})."
        ) from error
    cells.index += top + 1
    return cells.apply(lambda column: column.str.strip())
