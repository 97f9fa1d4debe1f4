"""A fitted `KGMA` as one .npz file of plain arrays and a JSON header. Nothing is pickled."""

import json
import os
import uuid
import zipfile
from pathlib import Path

import numpy as np
from sklearn.utils.validation import check_is_fitted

from kgma_jax.estimator import KGMA
from kgma_jax.frames import FrameMap
from kgma_jax.landmarks import KernelMap

FORMAT_VERSION = 1
_ARRAYS = ("coef_", "intercept_", "n_iter_")
_VALUES = ("n_features_in_", "sequences_", "eta_", "beta_", "temperature_")
# These may hold Python strings, which numpy would pickle.
_LABELS = ("classes_", "transduction_", "feature_names_in_")


def save(model: KGMA, path: str | os.PathLike[str]) -> None:
    """Writes `model` to `path`, whole or not at all."""
    check_is_fitted(model)
    fitted, kernel_map = vars(model), model.kernel_map_
    header = {
        "format_version": FORMAT_VERSION,
        "parameters": model.get_params(),
        "values": {name: fitted[name] for name in _VALUES},
        "labels": {n: (fitted[n], fitted[n].dtype.str) for n in _LABELS if n in fitted},
        "traces": model.traces_,
        "frame_maps": [(stream.power_norm, stream.offset) for stream in model.frame_maps_],
        "kernel_map": (kernel_map.scale, kernel_map.centred, kernel_map.constant),
    }
    arrays = {name: fitted[name] for name in _ARRAYS}
    arrays["header"] = np.bytes_(json.dumps(header, default=lambda array: array.tolist()))
    arrays["column_means"] = kernel_map.column_means
    arrays |= {f"landmarks_{i}": points for i, points in enumerate(kernel_map.landmarks)}
    for i, stream in enumerate(model.frame_maps_):
        parts = {f"mean_{i}": stream.mean, f"basis_{i}": stream.basis}
        arrays |= {name: part for name, part in parts.items() if part is not None}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(path).with_name(f".{uuid.uuid4().hex}.npz")
    try:
        with scratch.open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> KGMA:
    """Reads a model that `save` wrote."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            header = json.loads(stored["header"].item())
            if (version := header["format_version"]) == FORMAT_VERSION:
                return _restore(header, stored)
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError, EOFError) as error:
        raise ValueError(f"{path} is not a whole KGMA model ({error}). Fit it again.") from error
    raise ValueError(
        f"{path} has format {version}; this release reads {FORMAT_VERSION}. Upgrade sstap-jax."
    )


def _restore(header: dict, stored: np.lib.npyio.NpzFile) -> KGMA:
    parameters = header["parameters"].items()
    model = KGMA().set_params(**{k: tuple(v) if isinstance(v, list) else v for k, v in parameters})
    fitted = model.__dict__
    fitted |= {name: stored[name] for name in _ARRAYS}
    fitted |= {name: header["values"][name] for name in _VALUES}
    fitted |= {
        name: np.array(*header["labels"][name]) for name in _LABELS & header["labels"].keys()
    }
    model.traces_ = [np.array(trace) for trace in header["traces"]]
    model.frame_maps_ = [
        FrameMap(power_norm, stored.get(f"mean_{i}"), stored.get(f"basis_{i}"), offset)
        for i, (power_norm, offset) in enumerate(header["frame_maps"])
    ]
    landmarks = tuple(stored[f"landmarks_{i}"] for i in range(len(model.frame_maps_)))
    model.kernel_map_ = KernelMap(landmarks, stored["column_means"], *header["kernel_map"])
    return model
