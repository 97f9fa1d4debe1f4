"""Reads a run's data, and records it so that the run is never resumed on other data."""

import copy
from pathlib import Path

from ml_collections import ConfigDict

from sstap_jax import hosts
from sstap_jax.cache import cache_folder
from sstap_jax.console import console
from sstap_jax.data import synthetic
from sstap_jax.data.dataset import Dataset, load_dataset
from sstap_jax.data.features import check_width
from sstap_jax.data.footage import check_encoder
from sstap_jax.data.sources import annotation_files, is_synthetic, require_files
from sstap_jax.data.videos import Framing, Video
from sstap_jax.errors import InputError
from sstap_jax.files import is_remote, read_json
from sstap_jax.localisation import store
from sstap_jax.workdir import claim


def read_data(config: ConfigDict, workdir: Path) -> Dataset:
    if is_synthetic(config.data):
        hosts.on_leader(claim, workdir, config)
        config = copy.deepcopy(config)
        # Features are memory-mapped, which takes a local file.
        folder = cache_folder("synthetic") if is_remote(workdir) else workdir / "synthetic"
        paths = synthetic.generate(folder)
        config.data.features, config.data.annotations = map(str, paths)
    with hosts.together():  # one host may lack a file that the others have
        dataset = load_dataset(config)
    for note in dataset.notes:
        console.print(note)
    return dataset


def reread_data(config: ConfigDict, workdir: Path) -> Dataset:
    """The data of a trained run, as it is now. Its features must be of the same kind."""
    stored = read_json(workdir / "data.json")
    try:
        if not is_synthetic(config.data):
            require_files(config.data)
    except InputError as error:
        problem = str(error).splitlines()[0]
        raise InputError(f"{problem} Run this from the folder where you trained.") from error
    dataset, features = read_data(config, workdir), config.data.features
    check_encoder(features, dataset.record, stored.get("encoder"), "the run's features", True)
    shape, channels = dataset.labelled[0].features().shape, len(stored["framing"]["mean"])
    check_width(shape, channels, features, "the run's features")
    return dataset


def is_trained(workdir: Path) -> bool:
    # A checkpoint that was cut off has more than its step in its name.
    return any(path.name.isdigit() for path in (workdir / "checkpoints").glob("*"))


def record(
    config: ConfigDict, workdir: Path, dataset: Dataset, unlabelled: list[Video], framing: Framing
) -> None:
    fingerprint = dataset.fingerprint(dataset.labelled + unlabelled)
    if is_trained(workdir) and read_json(workdir / "data.json")["fingerprint"] != fingerprint:
        raise InputError(
            f"The training features or annotations have changed since {workdir} was trained on "
            "them. Choose another --workdir."
        )
    groups = {
        "labelled": dataset.labelled,
        "unlabelled": dataset.unlabelled,
        "scored": dataset.scored,
    }
    names = {group: [video.name for video in videos] for group, videos in groups.items()}
    origin: dict[str, object] = {"fingerprint": fingerprint, **names}
    if not is_synthetic(config.data):
        files = annotation_files(config.data.annotations)
        origin["annotation_files"] = [str(path.resolve()) for path in files]
    if extracted := dataset.record:
        origin |= {"encoder": extracted.encoder, "encoder_folder": extracted.encoder_folder}
    store.record_data(workdir, framing, dataset.snippet_seconds, **origin)
    console.print(
        "Videos: " + ", ".join(f"{len(videos)} {group}" for group, videos in groups.items()) + ". "
        f"Windows of {framing.window} steps, proposals of up to {framing.max_duration}."
    )
