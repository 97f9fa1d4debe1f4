"""The same answers on any number of devices, and code that lowers for accelerators."""

import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import kgma_jax
from kgma_jax import KGMA, SOLVERS, Settings, devices, grassmann_kernel, kernel_matrix


def answers(vectors, labels):
    """Neither the clips nor the 5 (eta, mu) pairs divide by 4, and there are two bands of rows."""
    planes = np.linalg.qr(np.random.default_rng(0).normal(size=(531, 6, 2)))[0].mT
    etas = (0.01, 0.1, 1.0, 10.0, 100.0)
    grid = kgma_jax.grid_search(KGMA(rounds=2), vectors, labels, etas, (0.01, 1e4), (10.0,))
    tile = devices.on_each_device(
        grassmann_kernel,
        devices.split_rows(np.zeros((128 * jax.device_count(), 2, 6), "f4")),
        devices.replicate(np.zeros((128, 2, 6), "f4")),
        "combined",
    )
    return {
        "symmetric": kernel_matrix(planes),
        "oblong": kernel_matrix(planes[:131], planes[131:]),
        "accuracy": grid.accuracy,
        "squared_error": grid.squared_error,
        "first_rows": [shard.index[0].start or 0 for shard in tile.addressable_shards],
    }


def test_four_devices_give_the_answers_of_one(blobs, tmp_path):
    vectors, labels, _ = blobs(clips=59, labelled=6, spread=0.8)
    np.savez(tmp_path / "clips.npz", vectors=vectors, labels=labels)
    settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    settings["PYTHONPATH"] = str(Path(kgma_jax.__file__).parents[1])
    subprocess.run([sys.executable, __file__], cwd=tmp_path, env=os.environ | settings, check=True)
    with np.load(tmp_path / "answers.npz") as stored:
        four, one = dict(stored), answers(vectors, labels)
    assert four.pop("first_rows").tolist() == [0, 128, 256, 384]
    assert len(np.unique(four["squared_error"][:, 0])) == 5
    for name, values in four.items():
        np.testing.assert_allclose(values, one[name], atol=1e-5, err_msg=name)


def lowered(function, platform, *arguments):
    """The function's code for that platform, having checked each product's precision."""
    code = jax.export.export(function, platforms=[platform])(*arguments).mlir_module()
    products = re.findall(r"stablehlo\.dot_general.*", code)
    assert products and all("precision = [HIGHEST, HIGHEST]" in line for line in products)
    return code


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize("name", SOLVERS)
def test_solvers_lower_for_accelerators_at_full_precision(name, platform, blobs):
    problem = kgma_jax.pose(*KGMA().embed(*blobs()[:2]), Settings()).problem
    code = lowered(SOLVERS[name], platform, problem)
    assert "stablehlo.while" in code and "callback" not in code


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
def test_the_kernel_lowers_for_accelerators_at_full_precision(platform):
    points = np.zeros((8, 3, 6), "f4")
    assert "custom_call" not in lowered(grassmann_kernel, platform, points, points, "combined")


if __name__ == "__main__":
    np.savez("answers.npz", **answers(**np.load("clips.npz")))
