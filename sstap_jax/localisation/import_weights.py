"""`sstap import-weights`: makes a run of a PyTorch checkpoint, and scores it as its code would."""

import copy
import dataclasses
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from sstap_jax.configuration import load_config
from sstap_jax.console import console
from sstap_jax.data.dataset import load_dataset
from sstap_jax.data.features import check_width
from sstap_jax.data.videos import Framing, Video
from sstap_jax.errors import InputError
from sstap_jax.formats.torch_bmn import Checkpoint, read_checkpoint
from sstap_jax.localisation import classes, scoring, store
from sstap_jax.localisation.defaults import validate
from sstap_jax.models import build_model
from sstap_jax.workdir import claim, locked

_SNIPPET_FRAMES = 16


def import_weights(config: ConfigDict, workdir: Path, file: Path) -> None:
    """If the config names features and annotations, their test subset is scored too."""
    if config.get("task") != "localisation":
        raise InputError("import-weights needs an SSTAP config, such as --config=activitynet.")
    validate(config)
    checkpoint = read_checkpoint(file)
    config = _as_trained(config, checkpoint)
    window, channels = config.data.window, checkpoint.channels
    _check_shapes(config, checkpoint, file)

    dataset = None
    if config.data.features or config.data.annotations:
        dataset = load_dataset(config)
        name, summary = next(iter(dataset.summaries.items()))
        check_width((summary.snippets, len(summary.mean)), channels, name, f"the weights in {file}")
        console.print(*dataset.notes, sep="\n", end="\n" if dataset.notes else "")
        classes.check(config, dataset)

    with locked(workdir):
        claim(workdir, config)
        if (workdir / "weights.npz").exists():
            stored = jax.tree.leaves(store.load_weights(workdir)[0])
            if not all(map(np.array_equal, stored, jax.tree.leaves(checkpoint.params))):
                raise InputError(f"{workdir} holds other weights. Choose another --workdir.")
        zeros = np.zeros(channels, np.float32)
        framing = Framing(window, window, None, zeros, zeros + 1)
        store.record_data(workdir, framing, config.data.snippet_seconds, imported_from=file.name)
        store.save_weights(workdir, checkpoint.params, step=0)
        console.print(f"Imported a BMN for {window} steps of {channels} channels into {workdir}.")
        if dataset is not None:
            proposer = store.load_proposer(config, workdir)
            classes.fit(config, workdir, proposer, dataset.labelled, dataset.unlabelled)
            detector = classes.load(config, workdir, proposer)
            dataset = dataclasses.replace(dataset, scored=list(map(_as_decoded, dataset.scored)))
            scoring.score(config, workdir, detector, dataset, resumed_from=0)


def _as_trained(config: ConfigDict, checkpoint: Checkpoint) -> ConfigDict:
    """All three code bases rescale each video to one window, and decode as on ActivityNet."""
    config = copy.deepcopy(config)
    if config.data.name != "activitynet":
        theirs = load_config("activitynet").to_dict()
        config.update({key: theirs[key] for key in ("scoring", "proposals", "detections")})
    config.model.update(checkpoint.sizes)
    config.data.update(window=config.model.max_duration, rescale=True, standardise=False)
    if config.model.name == "bmn_start_end":
        config.scoring.peaks_only = False  # that code scores every pair of boundaries
    config.train.steps = 0  # which no training has, so none can resume here over these weights
    return config


def _check_shapes(config: ConfigDict, checkpoint: Checkpoint, file: Path) -> None:
    model = build_model(config.model, config.data.window)
    features = jax.ShapeDtypeStruct((1, config.data.window, checkpoint.channels), np.float32)
    wanted = jax.eval_shape(model.init, jax.random.PRNGKey(0), features)["params"]
    if jax.tree.map(np.shape, checkpoint.params) != jax.tree.map(lambda x: x.shape, wanted):
        raise InputError(f"{file} is a variant of BMN whose layers have other sizes than BMN's.")


def _as_decoded(video: Video) -> Video:
    """They stretch the window over the video's whole 16-frame snippets, where frames are known."""
    entry = video.annotation
    if entry is None or entry.feature_seconds is None or entry.fps is None:
        return video
    frames = round(video.duration * entry.fps)
    seconds = (frames - frames % _SNIPPET_FRAMES or frames) / entry.fps
    return dataclasses.replace(video, snippet_seconds=seconds / video.snippets)
