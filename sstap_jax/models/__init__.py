"""Backbones: networks that score each boundary and each segment of a window."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from sstap_jax.models.backbone import Backbone
from sstap_jax.models.bmn import BMN
from sstap_jax.models.gtad import GTAD
from sstap_jax.models.start_end import StartEndBMN

BACKBONES: dict[str, type[Backbone]] = {"bmn": BMN, "gtad": GTAD, "bmn_start_end": StartEndBMN}


def build_model(settings: Mapping[str, Any], max_duration: int) -> Backbone:
    """The backbone that `settings["name"]` names, with those of the sizes that it has."""
    backbone = BACKBONES[settings["name"]]
    sizes = {field.name for field in dataclasses.fields(backbone)} - {"name", "max_duration"}
    return backbone(max_duration, **{key: settings[key] for key in sizes & set(settings)})
