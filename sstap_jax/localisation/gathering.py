"""Joins what the hosts found in their shares of the recordings, in the recordings' order."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sstap_jax import hosts
from sstap_jax.data.videos import Video
from sstap_jax.segments import Predictions


def predictions(own: Mapping[str, Predictions]) -> dict[str, Predictions]:
    lists = [
        [name, *(x if x is None else x.tolist() for x in found)] for name, found in own.items()
    ]
    return {
        name: Predictions(
            np.reshape(segments, (-1, 2)),
            np.array(scores),
            None if labels is None else np.array(labels, object),
        )
        for name, segments, scores, labels in hosts.concatenate(lists)
    }


def videos(own: Sequence[Video]) -> list[Video]:
    """Of videos without annotations, whose features are files."""
    fields = [
        [x.name, str(x.source), x.snippets, x.snippet_seconds, x.duration, str(x.footage or "")]
        for x in own
    ]
    return [
        Video(name, Path(source), snippets, seconds, duration, None, Path(film) if film else None)
        for name, source, snippets, seconds, duration, film in hosts.concatenate(fields)
    ]


def paths(own: Sequence[Path]) -> list[Path]:
    return list(map(Path, hosts.concatenate(list(map(str, own)))))
