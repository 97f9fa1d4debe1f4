"""mmaction2's BMN, the outside oracle of the tests and the peer of the benchmarks."""

import sys
from typing import Any
from unittest import mock

import jax

from sstap_jax.formats.torch_bmn import bmn_params


def import_mmaction() -> None:
    """Makes mmaction2's localizers importable.

    Its wheel lacks `drn`, and `multimodal` fails beside a recent transformers.
    """
    for name in ("localizers.drn", "localizers.drn.drn", "multimodal"):
        sys.modules.setdefault(f"mmaction.models.{name}", mock.Mock(__all__=[]))


def peer_bmn(
    time: int, channels: int, bins: int = 32, durations: int | None = None, **widths: int
) -> Any:
    """Their BMN with its ActivityNet settings. For fewer `durations`, its mask is cut short."""
    import_mmaction()
    from mmaction.models.localizers.bmn import BMN

    peer = BMN(time, 0.5, bins, 3, channels, 0.4, 0.5, 0.9, 100, **widths)
    if durations and durations < time:
        mask = peer.sample_mask.data.reshape(time, bins, time, time)[:, :, :durations]
        peer.sample_mask.data = mask.reshape(time, -1)
        peer._boundary_matching_layer = lambda x: (x @ peer.sample_mask).reshape(
            *x.shape[:2], bins, durations, time
        )
    return peer


def on_device(value: Any) -> Any:
    """A tensor or module, on the kind of device that JAX uses."""
    return value.to("cuda" if jax.default_backend() == "gpu" else "cpu")


def peer_variables(peer: Any) -> dict[str, Any]:
    """Their weights as the variables of `sstap_jax.BMN`."""
    return {"params": bmn_params({name: x.numpy() for name, x in peer.state_dict().items()})}
