"""Every key of a KGMA config, its default, and the values it may take.

The defaults are those of `kgma`. docs/kgma.md explains each key.
"""

from numbers import Integral, Real

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from kgma_jax import KGMA
from kgma_jax.grid import PAPER_GRID
from sstap_jax.errors import InputError

_UNSET_TYPES = {
    "eta": float,
    "beta": float,
    "tol": float,
    "max_landmarks": int,
    "streams": tuple,
    "stream_weights": tuple,
    "power_norm": bool,
}


def default_config() -> ConfigDict:
    model = KGMA().get_params() | {key: placeholder(kind) for key, kind in _UNSET_TYPES.items()}
    del model["random_state"]  # it is `seed`
    settings = {
        "task": "recognition",
        "seed": 0,
        "data": {
            "name": "custom",
            "features": placeholder(str),
            "labels": placeholder(str),
            "splits": (1,),
            "labels_per_class": placeholder(int),
            "clips_per_class": placeholder(int),
            "holdout_fraction": placeholder(float),
            "adopt_unlabelled": True,
        },
        "model": model,
        "comparison": {"draws": 0, "labels_per_class": (3, 5, 10, 15)},
        "grid": {
            "enabled": False,
            "every_draw": False,
            "etas": PAPER_GRID,
            "betas": PAPER_GRID,
            "mus": PAPER_GRID,
        },
    }
    return ConfigDict(settings).lock()


def paper_config(name: str) -> ConfigDict:
    """Up to 30 training clips a class, 10 draws of the labelled ones, and the grid."""
    config = default_config()
    config.data.update(name=name, labels_per_class=15, clips_per_class=30, adopt_unlabelled=False)
    config.comparison.draws = 10
    config.grid.enabled = True
    return config


def build_model(config: ConfigDict) -> KGMA:
    return KGMA(**config.model.to_dict(), random_state=config.seed)


def validate(config: ConfigDict) -> None:
    """Checks the keys outside `model`, which the estimator checks itself."""
    data, comparison, grid = config.data, config.comparison, config.grid
    least_of = {
        "seed": ([config.seed], 0),
        "data.splits": (data.splits, 1),
        "comparison.draws": ([comparison.draws], 0),
        "comparison.labels_per_class": (comparison.labels_per_class, 1),
    }
    for key in ("labels_per_class", "clips_per_class"):
        if data[key] is not None:
            least_of[f"data.{key}"] = ([data[key]], 1)
    for key, (values, least) in least_of.items():
        if not values or not all(isinstance(v, Integral) and int(v) >= least for v in values):
            raise InputError(f"{key} is {config[key]}; it takes whole numbers from {least} up.")
    for key in ("etas", "betas", "mus"):
        if not grid[key] or not all(isinstance(v, Real) and 0 < float(v) < 1e30 for v in grid[key]):
            raise InputError(f"grid.{key} is {grid[key]}; it takes positive numbers.")
    if data.holdout_fraction is not None and not 0 <= data.holdout_fraction < 1:
        raise InputError(
            f"data.holdout_fraction is {data.holdout_fraction}; it must be from 0 to below 1."
        )
