"""mmaction2's BMN, the outside oracle of the tests and the peer of the benchmarks."""

import sys
from typing import Any
from unittest import mock

from sstap_jax.formats.torch_bmn import bmn_params


def import_mmaction() -> None:
    """Makes mmaction2's localizers importable.

    Its wheel lacks `drn`, and `multimodal` fails beside a recent transformers.
    """
    for name in ("localizers.drn", "localizers.drn.drn", "multimodal"):
        sys.modules.setdefault(f"mmaction.models.{name}", mock.Mock(__all__=[]))


def peer_bmn(time: int, channels: int, bins: int = 32, **widths: int) -> Any:
    """Their BMN with its ActivityNet settings. Its longest proposal is always the window."""
    import_mmaction()
    from mmaction.models.localizers.bmn import BMN

    return BMN(time, 0.5, bins, 3, channels, 0.4, 0.5, 0.9, 100, **widths)


def peer_variables(peer: Any) -> dict[str, Any]:
    """Their weights as the variables of `sstap_jax.BMN`."""
    return {"params": bmn_params({name: x.numpy() for name, x in peer.state_dict().items()})}
