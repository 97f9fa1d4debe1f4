"""Pairs annotations with features by id, so that no mismatch lets a test video into training."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ml_collections import ConfigDict

from sstap_jax.data.features import Summary
from sstap_jax.errors import InputError, some
from sstap_jax.segments import match_ids, plain_id, thumos_subset


class Pairing(NamedTuple):
    """`ids` gives each annotated video its features' id. `adopted` features have no annotation."""

    ids: dict[str, str]
    adopted: list[str]


def pair_ids(annotated: Collection[str], features: Collection[str], data: ConfigDict) -> Pairing:
    ids = match_ids(annotated, features)
    spare = sorted(set(features) - set(ids.values()))
    adopted = [name for name in spare if data.adopt_unlabelled and thumos_subset(name) != "testing"]
    # In every subset, used or not: the spare file might be that video's.
    if adopted and (missing := [name for name in annotated if name not in ids]):
        raise InputError(
            f"{data.features} has no features for {some(missing)}, which {data.annotations} lists, "
            f"and {some(adopted)} there have no annotation. Make the names agree or remove the "
            "entries. If they are different recordings, set data.adopt_unlabelled=false."
        )
    spellings = {plain_id(name): name for name in annotated} if adopted else {}
    for name in adopted:
        if twin := spellings.get(plain_id(name)):
            raise InputError(
                f"{data.features} has both {name} and {ids[twin]}, and {data.annotations} only "
                f"{twin}. Remove the copy, or give it a name of its own."
            )
    return Pairing(ids, adopted)


def find_copies(
    names: Collection[str], scored: Collection[str], summaries: Mapping[str, Summary]
) -> dict[str, str]:
    """Each of `names` whose features are those of a `scored` video, with that video."""

    def content(name: str) -> tuple[int, int, bytes]:
        return summaries[name].snippets, summaries[name].checksum, summaries[name].mean.tobytes()

    # Extractors leave constant placeholders for videos that they cannot decode.
    originals = {content(name): name for name in scored if summaries[name].variance.any()}
    return {name: originals[content(name)] for name in names if content(name) in originals}
