"""BMN checkpoints of SSTAP's authors, of JJBOY and of mmaction2, which name their layers alike."""

import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from sstap_jax.errors import InputError, some
from sstap_jax.models.sampling import BoundaryMatching

_TEMPORAL_LAYERS = {
    "base_convs_0": "x_1d_b.0",
    "base_convs_1": "x_1d_b.2",
    "start_conv": "x_1d_s.0",
    "start_out": "x_1d_s.2",
    "end_conv": "x_1d_e.0",
    "end_out": "x_1d_e.2",
    "proposal_conv": "x_1d_p.0",
}
_MAP_LAYERS = {
    "narrow": "x_2d_p.0",
    "hidden_0": "x_2d_p.2",
    "hidden_1": "x_2d_p.4",
    "out": "x_2d_p.6",
}
_MATCHING_LAYER = "x_3d_p.0"
# SSTAP's pretext heads, and constants.
_NOT_NEEDED = ("recons.", "clip_order", "sample_mask", "bm_mask")


class Checkpoint(NamedTuple):
    """`sizes` are the keys of `config.model`, whose `max_duration` is also the window."""

    params: dict[str, Any]
    sizes: dict[str, Any]
    channels: int


class _Inert:
    """Stands in for whatever else a checkpoint names, such as mmengine's logs. It runs nothing."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def read_checkpoint(path: Path) -> Checkpoint:
    weights = _read_tensors(path)
    layers = [*_TEMPORAL_LAYERS.values(), _MATCHING_LAYER, *_MAP_LAYERS.values()]
    wanted = [
        "sample_mask",
        *(f"{layer}.{part}" for layer in layers for part in ("weight", "bias")),
    ]
    missing = [name for name in wanted if name not in weights]
    extra = [name for name in weights if name not in wanted and not name.startswith(_NOT_NEEDED)]
    if missing or extra:
        raise InputError(
            f"{path} is not a BMN of SSTAP's, JJBOY's or mmaction2's code: it "
            + (f"lacks {some(missing, 3)}." if missing else f"also has {some(extra, 3)}.")
        )
    if broken := [name for name in wanted if not np.isfinite(weights[name]).all()]:
        raise InputError(f"{path} has NaN or infinity in {some(broken)}. Use an earlier epoch's.")
    try:
        base_width, per_group, _ = weights["x_1d_b.2.weight"].shape
        matching_width, proposal_width, bins, _, _ = weights[f"{_MATCHING_LAYER}.weight"].shape
        time, groups = len(weights["sample_mask"]), base_width // per_group
        sizes = {
            "name": _map_layout(weights["sample_mask"].reshape(time, bins, time, time)),
            "max_duration": time,
            "base_width": base_width,
            "proposal_width": proposal_width,
            "matching_width": matching_width,
            "map_width": len(weights["x_2d_p.0.weight"]),
            "bins": bins,
            "groups": groups,
        }
        return Checkpoint(bmn_params(weights), sizes, groups * weights["x_1d_b.0.weight"].shape[1])
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a variant of BMN that cannot be imported: {error}.") from error


def bmn_params(weights: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """A PyTorch BMN's state dict as the parameters of `sstap_jax.BMN`."""

    def layer(name: str) -> dict[str, np.ndarray]:
        # Reversing the axes gives (time, duration, in, out), or (time, in, out).
        kernel = weights[f"{name}.weight"].T
        kernel = kernel.reshape(kernel.shape[-2:]) if len(kernel) == 1 else kernel
        return {"kernel": np.ascontiguousarray(kernel), "bias": weights[f"{name}.bias"]}

    matching = weights[f"{_MATCHING_LAYER}.weight"][..., 0, 0].transpose(1, 2, 0).copy()
    head = {"matching_kernel_0": matching, "matching_bias": weights[f"{_MATCHING_LAYER}.bias"]}
    return {ours: layer(theirs) for ours, theirs in _TEMPORAL_LAYERS.items()} | {
        "map_head": head | {ours: layer(theirs) for ours, theirs in _MAP_LAYERS.items()}
    }


def _read_tensors(path: Path) -> dict[str, np.ndarray]:
    try:
        import torch
    except ImportError as error:
        raise InputError("import-weights needs torch: pip install 'sstap-jax[torch]'.") from error
    if torch.__version__ < "2.6":  # compares as a version. Before it, CVE-2025-32434 ran code.
        raise InputError("import-weights needs torch 2.6 or later: pip install -U torch.")
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        # Torch cannot list what a file in its format from before 1.6 names.
        is_zip = zipfile.is_zipfile(path)
        foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_zip else []
        stand_ins: list[Any] = [(type("Inert", (_Inert,), {}), name) for name in foreign]
        with torch.serialization.safe_globals(stand_ins), warnings.catch_warnings(action="ignore"):
            content = torch.load(path, map_location="cpu", weights_only=True)
        return {
            name.removeprefix("module."): tensor.detach().float().numpy()
            for name, tensor in content.get("state_dict", content).items()
            if isinstance(tensor, torch.Tensor)
        }
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{path} is damaged, or holds more than torch's weights-only loader accepts. Where it "
            'was made, save it again with torch.save({"state_dict": model.state_dict()}, FILE).'
        ) from error


def _map_layout(mask: Float[np.ndarray, "time bins time time"]) -> str:
    """Which model samples as `mask` does. Nothing else in a checkpoint tells them apart."""
    time, bins = mask.shape[:2]
    start, duration = time // 2, time // 8  # a cell whose samples all lie inside the window
    layouts = {
        "bmn": (mask[:, :, duration, start], duration),
        "bmn_start_end": (mask[:, :, start, start + duration], duration + 1),
    }
    for name, (weights, sampled_as) in layouts.items():
        positions, _ = BoundaryMatching(bins).samples(np.array([start]), np.array([sampled_as]))
        taps = 1 - abs(np.arange(time)[:, None, None] - positions[0, 0])
        if np.allclose(weights, taps.clip(0).mean(axis=-1), atol=1e-2):
            return name
    raise ValueError("it does not take 3 samples a bin with a boundary ratio of 0.5")
