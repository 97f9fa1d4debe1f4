"""The files of a run that prediction needs: data.json and weights.npz."""

import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util
from jaxtyping import PyTree
from ml_collections import ConfigDict

from sstap_jax.console import console
from sstap_jax.data.videos import Framing
from sstap_jax.detection.decode import Scoring
from sstap_jax.detection.detector import Detector
from sstap_jax.detection.nms import NmsSettings
from sstap_jax.errors import InputError
from sstap_jax.files import atomic_path, read_json, write_json
from sstap_jax.models import build_model


def record_data(
    workdir: Path, framing: Framing, snippet_seconds: float | None, **origin: Any
) -> None:
    """Writes data.json. `origin` says what was trained on."""
    arrays = {"mean": framing.mean.tolist(), "deviation": framing.deviation.tolist()}
    content = {**origin, "snippet_seconds": snippet_seconds, "framing": vars(framing) | arrays}
    write_json(workdir / "data.json", content)


def save_weights(workdir: Path, params: PyTree, step: int) -> None:
    arrays = traverse_util.flatten_dict(jax.device_get(params), sep="/")
    with atomic_path(workdir / "weights.npz") as scratch:
        np.savez(scratch, step=step, **arrays)


def load_weights(workdir: Path) -> tuple[PyTree, int]:
    """The teacher's parameters at the last checkpoint, and its step."""
    path = workdir / "weights.npz"
    if not path.exists():
        raise InputError(f"{workdir} has no weights.npz yet. Train there first.")
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        step = int(arrays.pop("step"))
    except (EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged. Run the same training again to renew it.") from error
    return traverse_util.unflatten_dict(arrays, sep="/"), step


def load_proposer(config: ConfigDict, workdir: Path) -> Detector:
    """The run's detector, without a classifier."""
    params, step = load_weights(workdir)
    if step < config.train.steps:
        console.print(f"{workdir} is unfinished: using step {step} of {config.train.steps}.")
    data = read_json(workdir / "data.json")
    arrays = {key: np.array(data["framing"][key], np.float32) for key in ("mean", "deviation")}
    framing = Framing(**data["framing"] | arrays)
    return Detector(
        build_model(config.model, framing.max_duration),
        jax.device_put(params),
        framing,
        Scoring(**config.scoring, late_ends="imported_from" in data),
        NmsSettings(**config.proposals),
        NmsSettings(**config.detections),
        config.classes.top,
        data["snippet_seconds"],
    )
