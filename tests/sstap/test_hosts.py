"""One run on 1 device, on 4 CPU devices and on 2 processes that meet over loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

from sstap_jax.cli import main

pytestmark = pytest.mark.slow

LAYOUTS = {"one": (1, 1), "devices": (1, 4), "processes": (2, 1)}
# Neither the 5 windows nor the 3 test videos divide evenly.
CHANGES = {"method": "mean_teacher", "batch.labelled": 3, "train.steps": 6}
# Adam turns a gradient that is only rounding error into a whole step, so the steps are small.
CHANGES |= {"train.checkpoint_every": 3, "train.log_every": 1, "optimiser.learning_rate": 1e-3}
# Only the first command joins the hosts.
PROGRAM = """
import json, sys
from sstap_jax.cli import main
for index, words in enumerate(json.loads(sys.argv[1])):
    main(words + sys.argv[2:] * (index == 0))
"""


def run(layout, *commands):
    """Returns each process's exit status and output."""
    hosts, devices = LAYOUTS[layout]
    if layout == "one":
        return [main(words) for words in commands]
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", f"--hosts={hosts}"]
    command = [sys.executable, "-c", PROGRAM, json.dumps(commands)]
    children = [
        subprocess.Popen(
            command + [*meeting, f"--host={host}"] * (hosts > 1),
            env=os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for host in range(hosts)
    ]
    try:
        return [(child.communicate(timeout=600)[0], child.returncode) for child in children]
    finally:
        for child in children:
            child.kill()


def losses(workdir):
    lines = map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines())
    return [[line[key] for key in ("step", "loss", "supervised", "consistency")] for line in lines]


def best_scores(path):
    results = json.loads(path.read_text())["results"]
    return [results[f"test{index}"][0]["score"] for index in range(3)]


@pytest.fixture(scope="module")
def runs(make_recordings):
    """Each layout trains a run, and then resumes the others' from their step 3."""
    recordings = make_recordings().fill(testing=3)
    folder, flags, outputs = recordings.folder, recordings.flags(CHANGES), {}

    def resume(layout, source):
        workdir = shutil.copytree(folder / source, folder / f"{source} on {layout}")
        shutil.rmtree(workdir / "checkpoints" / "6")
        return [*flags, f"--workdir={workdir}"]

    def train(layout):
        return [*flags, f"--workdir={folder / layout}"]

    run("one", train("one"))
    outputs["devices"] = run("devices", train("devices"), resume("devices", "one"))
    predict = ["predict", f"--workdir={folder}/one", f"--output={folder}/predicted.json"]
    outputs["processes"] = run(
        "processes",
        train("processes"),
        *(resume("processes", source) for source in ("one", "devices")),
        [*predict, *(str(recordings.features(f"test{index}")) for index in range(3))],
        [*train("one"), "--config.seed=1"],
    )
    outputs["devices"] += run("devices", resume("devices", "processes"))
    run("one", *(resume("one", source) for source in ("devices", "processes")))
    return folder, outputs


@pytest.mark.parametrize("source", LAYOUTS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_trains_and_resumes_to_the_same_run(runs, source, layout):
    folder, _ = runs
    workdir = folder / (layout if source == layout else f"{source} on {layout}")
    np.testing.assert_allclose(losses(workdir), losses(folder / "one"), rtol=0, atol=1e-5)
    ours, expected = (best_scores(x / "proposals.json") for x in (workdir, folder / "one"))
    np.testing.assert_allclose(ours, expected, atol=1e-4)
    results = json.loads((workdir / "results.json").read_text())
    assert results["devices"] == np.prod(LAYOUTS[layout])
    assert (results["videos"], results["resumed_from"]) == (3, 3 * (source != layout))


def test_hosts_share_a_prediction(runs):
    folder, _ = runs
    expected = best_scores(folder / "one" / "proposals.json")
    np.testing.assert_allclose(best_scores(folder / "predicted.json"), expected, atol=1e-6)


def test_one_host_speaks_and_a_refusal_stops_all(runs):
    _, outputs = runs
    assert [status for _, status in outputs["devices"]] == [0, 0]
    assert ["AR@10" in text for text, _ in outputs["processes"]] == [True, False]
    for text, status in outputs["processes"]:
        assert status == 1 and "seed is 0 there and 1 here" in text and "Traceback" not in text
