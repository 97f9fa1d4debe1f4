"""mmaction2's BMN, the outside oracle of the tests and the peer of the benchmarks."""

import sys
from typing import Any
from unittest import mock

import numpy as np


def import_mmaction() -> None:
    """Makes mmaction2's localizers importable: its wheel lacks a package that they import."""
    for name in ("drn", "drn.drn"):
        sys.modules.setdefault(f"mmaction.models.localizers.{name}", mock.Mock())


def peer_bmn(time: int, channels: int, bins: int = 32, **widths: int) -> Any:
    """Their BMN with its ActivityNet settings. Its longest proposal is always the window."""
    import_mmaction()
    from mmaction.models.localizers.bmn import BMN

    return BMN(time, 0.5, bins, 3, channels, 0.4, 0.5, 0.9, 100, **widths)


def peer_variables(peer: Any) -> dict[str, Any]:
    """Their weights as the variables of `sstap_jax.BMN`."""
    weights = {name: value.numpy() for name, value in peer.state_dict().items()}

    def layer(name: str) -> dict[str, np.ndarray]:
        # Reversing the axes gives (time, duration, in, out), or (time, in, out).
        kernel = weights[f"{name}.weight"].T
        pointwise = kernel.shape[0] == 1
        kernel = kernel.reshape(kernel.shape[-2:]) if pointwise else kernel
        return {"kernel": np.ascontiguousarray(kernel), "bias": weights[f"{name}.bias"]}

    names = {
        "base_convs_0": "x_1d_b.0",
        "base_convs_1": "x_1d_b.2",
        "start_conv": "x_1d_s.0",
        "start_out": "x_1d_s.2",
        "end_conv": "x_1d_e.0",
        "end_out": "x_1d_e.2",
        "proposal_conv": "x_1d_p.0",
    }
    params: dict[str, Any] = {ours: layer(theirs) for ours, theirs in names.items()}
    params["map_head"] = {
        "matching_kernel_0": weights["x_3d_p.0.weight"][..., 0, 0].transpose(1, 2, 0).copy(),
        "matching_bias": weights["x_3d_p.0.bias"],
        "narrow": layer("x_2d_p.0"),
        "hidden_0": layer("x_2d_p.2"),
        "hidden_1": layer("x_2d_p.4"),
        "out": layer("x_2d_p.6"),
    }
    return {"params": params}
