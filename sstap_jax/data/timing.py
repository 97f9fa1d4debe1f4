"""Finds the time from one row of features to the next, and catches times in the wrong unit."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from ml_collections import ConfigDict

from sstap_jax.data.features import Summary
from sstap_jax.errors import InputError
from sstap_jax.formats.extracted import Record
from sstap_jax.segments import Annotation

# Extractors drop a partial clip at the end, and annotated durations are rounded.
_SLACK_SNIPPETS = 2
_SLACK_SECONDS = 3
_SLACK_SHARE = 0.02  # below the 4% between 24 and 25 frames a second
_FASTEST_FPS = 240


def own_time_base(
    data: ConfigDict,
    entry: Annotation | None,
    summary: Summary,
    name: object,
    record: Record | None,
) -> float | None:
    """From the config, else from `extract`, else the video's duration over its length.

    `name` is for the errors.
    """
    seconds, setting = data.snippet_seconds, f"data.snippet_seconds {data.snippet_seconds}"
    stride = data.get("frame_stride")
    if stride and seconds:
        raise InputError("Set data.snippet_seconds or data.frame_stride, not both.")
    if record is not None:
        if stride or seconds not in (None, record.snippet_seconds):
            raise InputError(
                f"{name} was extracted with snippets of {record.snippet_seconds:g} s. Leave "
                "data.snippet_seconds and data.frame_stride unset (=none)."
            )
        seconds, setting = record.snippet_seconds, "the time base that extract recorded"
    if entry is None:
        return seconds
    if stride:
        if entry.fps is None:
            raise InputError(
                f"data.frame_stride needs each video's fps, and {data.annotations} gives none for "
                f"{name}. Add it, or set data.snippet_seconds instead."
            )
        seconds, setting = stride / entry.fps, f"data.frame_stride {stride} at {entry.fps:g} fps"
    if (duration := entry.duration) is None:
        return seconds
    if seconds is None:
        return (entry.feature_seconds or duration) / summary.snippets

    slack = max(_SLACK_SECONDS, (_SLACK_SNIPPETS + 1) * seconds) + _SLACK_SHARE * duration
    if abs(summary.snippets * seconds - duration) > slack:
        remedy = (
            f"Its rows seem to be {duration / summary.snippets:.4g} s apart. Correct the setting "
            "or the duration, or unset it to take each video's duration over its length."
        )
        if record is not None:
            remedy = "Correct the duration, or see whether this is the video that was annotated."
        elif abs(len(summary.mean) * seconds - duration) <= slack:
            remedy = "It seems to be channels x time: transpose it."
        raise InputError(
            f"With {setting}, the {summary.snippets} rows of {name} last "
            f"{summary.snippets * seconds:.1f} s, but {data.annotations} gives a duration of "
            f"{duration:g} s. {remedy}"
        )
    return seconds


def shared_time_base(videos: list[tuple[float, int]]) -> float | None:
    """Of (time base, snippets): the longest video's time base, if it fits all the others."""
    if not videos:
        return None
    seconds, snippets = np.array(videos).T
    longest = seconds[snippets.argmax()]
    misfit = abs(snippets * seconds / longest - snippets)
    return float(longest) if all(misfit <= _SLACK_SNIPPETS + snippets / 200) else None


def check_unit(
    source: object,
    segments: Mapping[str, Float[np.ndarray, "count 2"]],
    durations: Mapping[str, float | None],
    other_causes: str = "",
) -> None:
    """Refuses times that overrun most videos. A few strays occur even in the official sets."""
    lengths = {name: x for name in segments if len(segments[name]) and (x := durations.get(name))}
    late = {name: segments[name][:, 1] > 1.2 * length + 1 for name, length in lengths.items()}
    overrun = [name for name, flags in late.items() if flags.any()]
    if 2 * len(overrun) <= len(late) or np.concatenate(list(late.values())).mean() < 0.25:
        return
    ratios = {name: segments[name].max() / lengths[name] for name in overrun}
    worst = max(ratios, key=ratios.__getitem__)
    unit = "milliseconds" if ratios[worst] > _FASTEST_FPS else "frames, or rows of the features"
    raise InputError(
        f"{source}: segments end after their video in {len(overrun)} of {len(late)} videos. "
        f"{worst} lasts {lengths[worst]:g} s and has an end at {segments[worst].max():g}. The "
        f"times seem to be {unit}: convert them to seconds.{other_causes}"
    )
