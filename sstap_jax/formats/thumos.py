"""THUMOS14's text files: the official annotations, and the results that its kit scores."""

import collections
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sstap_jax.errors import InputError, some
from sstap_jax.files import atomic_path, read_text
from sstap_jax.formats.activitynet import read_number
from sstap_jax.segments import Annotation, Predictions, thumos_subset

# By their number in UCF101, from 1.
THUMOS_CLASSES = {
    7: "BaseballPitch", 9: "BasketballDunk", 12: "Billiards", 21: "CleanAndJerk",
    22: "CliffDiving", 23: "CricketBowling", 24: "CricketShot", 26: "Diving", 31: "FrisbeeCatch",
    33: "GolfSwing", 36: "HammerThrow", 40: "HighJump", 45: "JavelinThrow", 51: "LongJump",
    68: "PoleVault", 79: "Shotput", 85: "SoccerPenalty", 92: "TennisSwing", 93: "ThrowDiscus",
    97: "VolleyballSpiking",
}  # fmt: skip
AMBIGUOUS = "Ambiguous"


def find_class_files(source: Path) -> list[Path]:
    """The files CLASS_val.txt and CLASS_test.txt in a folder or one level down, or `source`."""
    paths = [*source.glob("[!.]*"), *source.glob("[!.]*/[!.]*")] if source.is_dir() else [source]
    return sorted(path for path in paths if path.name.endswith(("_val.txt", "_test.txt")))


def read_official(source: Path) -> dict[str, Annotation]:
    """Durations come from any *_durations.txt in the folder, as action-detection ships them."""
    rows = collections.defaultdict(list)
    for path in find_class_files(source):
        for video, segment in _lines(path, "VIDEO START END"):
            rows[video].append((segment, path.stem.rpartition("_")[0]))
    durations: dict[str, float] = {}
    for path in source.glob("[!.]*_durations.txt"):
        words = read_text(path).split()
        try:
            pairs = zip(words[::2], map(read_number, words[1::2]), strict=True)
            durations |= {
                _without_suffix(video): seconds for video, seconds in pairs if seconds > 0
            }
        except ValueError as error:
            raise InputError(f"{path} must list each video, then its seconds: {error}.") from error
    return {
        video: Annotation(
            np.array([segment for segment, _ in found]),
            np.array([label for _, label in found], object),
            duration=durations.get(video),
        )
        for video, found in rows.items()
    }


def read_result_text(path: Path) -> dict[str, Predictions]:
    rows = collections.defaultdict(list)
    for video, numbers in _lines(path, "VIDEO START END CLASS_NUMBER SCORE"):
        rows[video].append(numbers)
    results = {}
    for video, found in rows.items():
        table = np.array(found)
        if unknown := set(table[:, 2].tolist()) - THUMOS_CLASSES.keys():
            raise InputError(
                f"{path}, video {video!r}: {min(unknown):g} is not a THUMOS14 class. The fourth "
                f"column takes the numbers of UCF101: {some(THUMOS_CLASSES, 20)}."
            )
        labels = np.array([THUMOS_CLASSES[int(number)] for number in table[:, 2]], object)
        results[video] = Predictions(table[:, :2], table[:, 3], labels)
    return results


def write_result_text(path: Path, results: dict[str, Predictions]) -> None:
    numbers = {name: number for number, name in THUMOS_CLASSES.items()}
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for video, (segments, scores, labels) in results.items():
            names = [""] * len(scores) if labels is None else labels.tolist()
            if len(video.split()) != 1 or not numbers.keys() >= set(names):
                raise InputError(
                    f"{path}: THUMOS's text format holds only its 20 classes, and ids without "
                    f"spaces. That rules out the results of {video!r}. Write .json or .csv."
                )
            for (start, end), name, score in zip(segments, names, scores.tolist(), strict=True):
                print(video, start, end, numbers[name], score, file=file)


def _lines(path: Path, columns: str) -> Iterator[tuple[str, list[float]]]:
    count = len(columns.split())
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not (words := line.split()) or words[0].startswith("#"):
            continue
        try:
            if len(words) != count:
                raise ValueError(f"{line.strip()!r:.80} should read like {columns}")
            numbers = [read_number(word) for word in words[1:]]
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}.") from error
        yield _without_suffix(words[0]), numbers


def _without_suffix(video: str) -> str:
    stem = video.partition(".")[0]
    return stem if thumos_subset(stem) else video
