"""Finds and names actions in long recordings from few labels."""

import importlib
from typing import Any

# Imported on first use, so that `sstap --help` and `sstap evaluate` do not wait for JAX.
_HOMES = {
    "BMN": "models.bmn",
    "Detector": "detection.detector",
    "Encoder": "video.encoder",
    "GTAD": "models.gtad",
    "InputError": "errors",
    "NmsSettings": "detection.nms",
    "Scores": "models.backbone",
    "TrainState": "training.step",
    "evaluate": "metrics",
    "extract": "video.extraction",
    "init_state": "training.step",
    "load": "runs",
    "load_config": "configuration",
    "predict": "runs",
    "read_findings": "localisation.scoring",
    "soft_nms": "detection.nms",
    "suggest": "localisation.suggestions",
    "train_and_evaluate": "runs",
    "train_step": "training.step",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
