"""Numbers, times and text as they stand in a spreadsheet's cells."""

import math
import re
from pathlib import Path

import pandas as pd

from sstap_jax.errors import InputError

_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:\.\d*)?)")
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.IGNORECASE)
_UNIT = re.compile(r"\s?(s|secs?|seconds?)$", re.IGNORECASE)
_THREE_DIGITS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: decimals or thousands?
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[., '\u2019\xa0\u202f])\d{3}((?P=mark)\d{3})*")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# Spreadsheets leave alone what starts with a letter, unless it is a truth value or like a date.
_STAYS_TEXT = re.compile(rf"(?!(true|false)$|({_MONTHS})[a-z]*[\W\d]*\d$)[^\W\d]", re.IGNORECASE)


def as_text(value: str) -> str:
    """With an apostrophe in front if a spreadsheet would make it a number, date or formula."""
    return value if not value or _STAYS_TEXT.match(value) else f"'{value}"


def read_texts(column: pd.Series) -> pd.Series:
    """Undoes `as_text`."""
    return column.str.removeprefix("'")


def read_numbers(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    """Numbers with either decimal mark, and times as [h:]m:s in seconds. An empty cell is NaN."""
    texts = {cell: _UNIT.sub("", cell) or cell for cell in set(cells.to_numpy().ravel()) if cell}
    doubtful = _doubtful_marks(list(texts.values()))
    values, faults = {"": math.nan}, {}
    for cell, text in texts.items():
        if _THREE_DIGITS.fullmatch(text) and text[-4] in doubtful:
            faults[cell] = (
                "could have decimals or thousands. Write the table's numbers with one decimal "
                "mark and no thousands separator"
            )
        elif math.isfinite(number := _number(text)):
            values[cell] = number
        else:
            faults[cell] = "is not a number. Write seconds, such as 83.5, or a time like 0:01:23.5"
    if faults:
        rows, columns = cells.isin(list(faults)).to_numpy().nonzero()
        cell = str(cells.iat[rows[0], columns[0]])
        place = f"{path}, row {cells.index[rows[0]]}, column {cells.columns[columns[0]]}"
        raise InputError(f"{place}: {cell!r:.60} {faults[cell]}.")
    return cells.map(values.__getitem__).astype(float)


def _doubtful_marks(texts: list[str]) -> set[str]:
    """The marks that, in a cell like 1,234, the other cells do not show to be decimal."""
    clear = [text for text in texts if not _THREE_DIGITS.fullmatch(text)]
    decimal = {max(".,", key=text.rfind) for text in clear if "." in text or "," in text}
    if decimal:
        return {".", ","} - decimal
    # Among whole numbers, 1,020 may follow 950. A point is doubted only where they get that far.
    digits = max((len(text.lstrip("0")) for text in clear if text.isdigit()), default=0)
    return {0: set(), 3: {".", ","}}.get(digits, {","})


def _number(text: str) -> float:
    mark = max(".,", key=text.rfind)
    whole, found, decimals = text.rpartition(mark) if text.count(mark) == 1 else (text, "", "")
    if _GROUPED.fullmatch(whole):
        whole = re.sub(r"[^-\d]", "", whole)
    text = f"{whole}.{decimals}" if found else whole
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        return round(3600 * hours + 60 * minutes + seconds, 9)
    return float(text) if _DECIMAL.fullmatch(text) else math.nan
