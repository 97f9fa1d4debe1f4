"""Starts training from the weights of an earlier run, the one that `train.init_from` names."""

from collections.abc import Sequence

from jaxtyping import PyTree
from ml_collections import ConfigDict

from sstap_jax.console import console
from sstap_jax.data.videos import Framing, Video
from sstap_jax.errors import InputError, some
from sstap_jax.files import locate, read_json
from sstap_jax.workdir import read_config


def read_start(config: ConfigDict, framing: Framing, scored: Sequence[Video]) -> dict[str, PyTree]:
    """The backbone's layers to start from. With other channels, the first is not among them."""
    if not (source := config.train.get("init_from")):
        return {}
    from sstap_jax.localisation import store  # with JAX, which `check` otherwise does without

    earlier = read_config(locate(source))
    if earlier.task != config.task:
        raise InputError(f"train.init_from: {source} is not an SSTAP run. Name one that is.")
    proposer = store.load_proposer(earlier, locate(source))
    channels = len(proposer.framing.mean)
    same_channels = channels == len(framing.mean)
    learnt = read_json(locate(source) / "data.json").get("labelled", [])
    if same_channels and (seen := sorted({video.name for video in scored}.intersection(learnt))):
        raise InputError(
            f"train.init_from: {source} learnt the labels of {some(seen)}, which this run would "
            "score. Give those the subset training and others testing or, if they are other "
            "recordings, other names."
        )

    # The weights suit any window and longest proposal, but only features on the same scale.
    unused = ["context_bins", "map_kernel"] * (earlier.model.name != "gtad")
    keys = [
        f"model.{key}" for key in earlier.model if key not in ["max_duration", "dtype", *unused]
    ]
    keys += ["data.standardise"] * same_channels
    if differing := [f"--config.{x}={earlier[x]}" for x in keys if earlier[x] != config[x]]:
        raise InputError(
            f"train.init_from: {source} was built with other settings. Add {' '.join(differing)}."
        )
    layers = dict(store.load_weights(locate(source))[0])
    if not same_channels:
        del layers[proposer.model.input_layer]
        console.print(f"{source} took {channels} channels, so its first layer starts afresh.")
    return layers
