"""Clip labels from a CSV table, or from the official HMDB51, JHMDB and UCF101 split lists.

Each reader gives the columns clip, label, subset and place (where the row stands, for messages).
"""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from sstap_jax.errors import InputError
from sstap_jax.files import read_text, refuse_workbook
from sstap_jax.formats.cells import read_texts
from sstap_jax.segments import standard_subset
from sstap_jax.tables import read_table, unify_case

TRAINING, TESTING, UNUSED = "training", "testing", "unused"
_SUBSETS = {TRAINING: TRAINING, TESTING: TESTING, UNUSED: UNUSED, "validation": UNUSED}
_MISNAMED_SUBSET = ("split", "set", "subsets", "partition")
_HMDB_SUBSETS = {"1": TRAINING, "2": TESTING, "0": UNUSED}
_COLUMNS = ["clip", "label", "subset", "place"]
_Row = tuple[str, str, str, str]


def read_labels(source: Path, split: int) -> pd.DataFrame:
    """An empty label is unlabelled. `split` applies to a folder of official lists."""
    if not source.is_dir():
        return _read_csv(source)
    lists = {path.name.casefold(): path for path in sorted(source.glob("[!.]*"))}
    hmdb = [path for name, path in lists.items() if name.endswith(f"_test_split{split}.txt")]
    ucf = {TRAINING: f"trainlist{split:02}.txt", TESTING: f"testlist{split:02}.txt"}
    if hmdb:
        rows = [row for path in hmdb for row in _hmdb_rows(path)]
    elif all(name in lists for name in ucf.values()):
        rows = [row for subset, name in ucf.items() for row in _ucf_rows(lists[name], subset)]
    else:
        raise InputError(
            f"{source} holds neither CLASS_test_split{split}.txt files nor "
            f"{' and '.join(ucf.values())}. Set data.labels to their folder or to a CSV file, "
            "and check data.splits."
        )
    table = pd.DataFrame(rows, columns=_COLUMNS, dtype=str)
    return table.assign(label=unify_case(table["label"]))


def _read_csv(path: Path) -> pd.DataFrame:
    refuse_workbook(path)
    table = read_table(path, ("clip", "label"), ("subset", *_MISNAMED_SUBSET))
    if "subset" not in table and (misnamed := [name for name in _MISNAMED_SUBSET if name in table]):
        raise InputError(
            f"{path}: without a subset column every clip would be trained on. Rename the column "
            f"{misnamed[0]} to subset, or remove it."
        )
    table = table.assign(place=[f"{path}, row {row}" for row in table.index])
    table = table.assign(clip=read_texts(table["clip"]), label=read_texts(table["label"]))
    if len(wrong := table[table["label"].str.contains(r"[\x00-\x08\x0a-\x1f]")]):
        row = wrong.iloc[0]
        raise InputError(
            f"{row['place']}: the label {row['label'][:80]!r} holds a line break or a control "
            "character. Remove it, or look for a stray quote."
        )
    # -1 is what scikit-learn users write, and -1.0 what pandas makes of it.
    labels = table["label"].mask(table["label"].isin(["-1", "-1.0"]), "")
    named = table.get("subset", pd.Series("", table.index)).map(standard_subset)
    # A labelled row without a subset, among rows with one, could be a test clip.
    named = named.mask((named == "") & ((labels == "") | bool((named == "").all())), TRAINING)
    if len(wrong := table[~named.isin(_SUBSETS)]):
        row = wrong.iloc[0]
        raise InputError(
            f"{row['place']}: the subset is {row['subset']!r}. Write training, testing or unused."
        )
    return table.assign(label=unify_case(labels), subset=named.map(_SUBSETS))[_COLUMNS]


def _hmdb_rows(path: Path) -> Iterator[_Row]:
    label = path.name[: path.name.casefold().rindex("_test_split")]
    for place, match in _lines(path, r"(.+?)\s+([012])", "VIDEO.avi 1, with a mark of 0, 1 or 2"):
        yield match[1], label, _HMDB_SUBSETS[match[2]], place


def _ucf_rows(path: Path, subset: str) -> Iterator[_Row]:
    # The class number is not needed, and the test lists lack it.
    for place, match in _lines(
        path, r"(?:.*[/\\])?([^/\\]+)[/\\](\S+)(\s+\d+)?", "CLASS/VIDEO.avi"
    ):
        yield match[2], match[1], subset, place


def _lines(path: Path, pattern: str, example: str) -> Iterator[tuple[str, re.Match[str]]]:
    if not (text := read_text(path)).strip():
        raise InputError(f"{path} is empty. Unpack the split lists again.")
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or line.startswith("# "):  # HMDB51 has names that start with #
            continue
        if not (match := re.fullmatch(pattern, line)):
            raise InputError(f"{path}, line {number}: {line[:80]!r} should read like {example}.")
        yield f"{path}, line {number}", match
