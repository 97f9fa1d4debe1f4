"""Tables with a row for each segment: users' own, G-TAD's and DAPs', and results."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from sstap_jax.errors import InputError
from sstap_jax.files import atomic_path
from sstap_jax.formats.cells import as_text, read_numbers, read_texts
from sstap_jax.formats.thumos import AMBIGUOUS, THUMOS_CLASSES
from sstap_jax.segments import Annotation, Predictions, standard_subset
from sstap_jax.tables import read_table, unify_case

_SECONDS = ("", "_s", "_(s)", "_[s]", "_sec", "_(sec)", "_seconds", "_(seconds)")
_OTHER_NAMES = {
    "video": ["video_id", "video_name", "recording", "file", "filename", "file_name", "clip"],
    "start": [x + unit for x in ("start", "start_time", "begin", "t_init") for unit in _SECONDS],
    "end": [x + unit for x in ("end", "end_time", "stop", "t_end") for unit in _SECONDS],
    "label": ["labels", "class", "action", "activity", "category", "type"],
    "subset": ["split"],
    "duration": ["video_duration", "seconds"],
    "fps": ["rfps", "frame_rate"],
    "labelled_from": ["labeled_from"],
    "labelled_to": ["labeled_to"],
}
_SUMS = ("total", "totals", "grand total", "sum")
_TIMES = ("start", "end", "duration", "labelled_from", "labelled_to")
_CLASS_BY_INDEX = dict(zip(map(str, range(20)), THUMOS_CLASSES.values(), strict=True))


def read_annotation_table(path: Path) -> dict[str, Annotation]:
    extra = ("label", "subset", *_TIMES[2:], "fps", "endframe", "label_idx")
    table = _read(path, ("video", "start", "end"), extra)
    if "label_idx" in table and "label" not in table:
        names = _CLASS_BY_INDEX | {"-1": AMBIGUOUS}
        is_thumos = table["video"].str.startswith("video_test_").all()
        table["label"] = table["label_idx"].replace(names if is_thumos else {})
    texts = table.reindex(columns=["video", "label", "subset"], fill_value="")
    videos, labels, subsets = (unify_case(texts[name]).to_numpy(object) for name in texts)
    times = read_numbers(path, table.reindex(columns=_TIMES, fill_value="")).to_numpy()
    rates = read_numbers(path, table.reindex(columns=["fps", "endframe"], fill_value="")).to_numpy()
    segments, durations, spans = times[:, :2], times[:, 2], times[:, 3:]

    timed, spanned = ~np.isnan(segments).all(axis=1), ~np.isnan(spans).all(axis=1)
    spans = np.where(np.isnan(spans), [0, np.inf], spans)
    for wrong, fault in [
        (np.isnan(segments).any(axis=1) & (timed | (labels != "")), "Give a start and an end"),
        (segments[:, 1] < segments[:, 0], "It ends before it starts. Correct the times"),
        (spans[:, 1] <= spans[:, 0], "labelled_to must be later than labelled_from"),
    ]:
        _refuse(path, table, wrong, fault)
    # In a spreadsheet, a column of that name is usually the segment's own length.
    if np.allclose(durations[timed], np.diff(segments[timed])[:, 0], atol=1) and timed.any():
        durations = np.full(len(table), np.nan)
    _refuse(path, table, (durations <= 0) | (rates[:, 0] <= 0), "duration and fps must be above 0")

    def shared(column: str, values: np.ndarray, rows: np.ndarray) -> object:
        """What a video's rows say of it. One row may speak for all."""
        given = {value: row for row in rows if (value := values[row]) and value == value}
        if len(set(map(standard_subset, given)) if column == "subset" else given) > 1:
            first, second, *_ = sorted(table.index[list(given.values())])
            raise InputError(
                f"{path}, rows {first} and {second}: video {videos[rows[0]]!r} has more than one "
                f"{column}. That column describes the whole recording: give each video one."
            )
        return next(iter(given), None)

    annotations = {}
    for video, rows in _rows_by_video(videos).items():
        actions, parts = rows[timed[rows]], rows[spanned[rows]]
        duration, fps = shared("duration", durations, rows), shared("fps", rates[:, 0], rows)
        annotations[video] = Annotation(
            segments[actions],
            labels[actions],
            str(shared("subset", subsets, rows) or "").lower(),
            duration if isinstance(duration, float) else None,
            np.unique(spans[parts], axis=0) if len(parts) else None,
            fps if isinstance(fps, float) else _frame_rate(segments[actions, 1], rates[actions, 1]),
        )
    return annotations


def read_video_subsets(path: Path) -> dict[str, str]:
    """Each video's subset, from the table that goes with BMN's JSON."""
    table = _read(path, ("video", "subset"))
    rows = table.assign(subset=table["subset"].str.lower()).drop_duplicates()
    _refuse(path, rows, rows["video"].duplicated().to_numpy(), "This video has two subsets")
    return dict(zip(rows["video"].tolist(), rows["subset"].tolist(), strict=True))


def read_result_table(path: Path) -> dict[str, Predictions]:
    table = _read(path, ("video", "start", "end", "score"), ("label",))
    segments = read_numbers(path, table[["start", "end"]]).to_numpy()
    scores = read_numbers(path, table[["score"]]).to_numpy()[:, 0]
    empty = np.isnan(np.column_stack([segments, scores]))
    _refuse(path, table, empty.any(axis=1) & ~empty.all(axis=1), "Give a start, an end and a score")
    named = "label" in table and (table["label"] != "").any()
    every = Predictions(
        segments, scores, unify_case(table["label"]).to_numpy(object) if named else None
    )
    by_video = _rows_by_video(table["video"].to_numpy(object))
    return {video: every.select(rows[~empty[rows, 0]]) for video, rows in by_video.items()}


def write_result_table(path: Path, results: dict[str, Predictions]) -> None:
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["video", "start", "end", "label", "score"])
        for video, (segments, scores, labels) in results.items():
            names = [""] * len(scores) if labels is None else map(as_text, labels)
            rows = list(zip(*segments.T.tolist(), names, scores.tolist(), strict=True))
            writer.writerows([as_text(video), *row] for row in rows or [("",) * 4])


def _read(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    table = read_table(path, required, optional, _OTHER_NAMES)
    table = table.assign(**{x: read_texts(table[x]) for x in ("video", "label") if x in table})
    _refuse(path, table, (table["video"] == "").to_numpy(), "Name the video in every row")
    # A spreadsheet's row of sums comes last, and has neither a label nor a subset.
    names = table["video"].str.casefold().str.rstrip(":")
    if len(table) > 2 and names.iloc[-1] in _SUMS and not names.duplicated().iloc[-1]:
        described = any(table.iloc[-1].get(column) for column in ("label", "subset"))
        return table if described else table.iloc[:-1]
    return table


def _refuse(path: Path, table: pd.DataFrame, wrong: Bool[np.ndarray, " rows"], fault: str) -> None:
    if wrong.any():
        row = table.iloc[wrong.argmax()]
        raise InputError(f"{path}, row {row.name} ({', '.join(row):.80}): {fault}.")


def _rows_by_video(videos: np.ndarray) -> dict[str, np.ndarray]:
    codes, names = pd.factorize(videos)
    groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())
    return dict(zip(names, groups[:-1], strict=True))


def _frame_rate(
    ends: Float[np.ndarray, " count"], frames: Float[np.ndarray, " count"]
) -> float | None:
    """G-TAD gives no rate, but each end both in seconds and in whole frames."""
    if not len(ends) or not min(frame := frames[ends.argmax()], end := ends.max()) >= 1:
        return None
    whole = round(frame / end)
    return float(whole if whole and abs(whole * end - frame) <= 1 else frame / end)
