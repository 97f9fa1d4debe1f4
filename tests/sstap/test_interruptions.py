import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import fsspec
import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import sstap_jax
from sstap_jax import InputError
from sstap_jax.cli import main
from sstap_jax.data.batches import Batches
from sstap_jax.files import locate
from sstap_jax.training import checkpoints


def read(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def whole(make_recordings):
    """The data, and the proposals of a run that nothing interrupted."""
    recordings = make_recordings().fill()
    main([*recordings.flags(), f"--workdir={recordings.folder}/run"])
    return recordings, read(recordings.folder / "run" / "proposals.json")


@pytest.fixture
def interrupted(whole, monkeypatch):
    """Trains until `change`, which gets the batch of `step`, ends it. Returns the exit status."""

    def train(workdir, step, change):
        draw = Batches.__call__

        def changed(self, drawn, *sharing):
            batch = draw(self, drawn, *sharing)
            return (change(batch) or batch) if drawn == step - 1 else batch

        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stopped:
            patch.setattr(Batches, "__call__", changed)
            main([*whole[0].flags(), f"--workdir={workdir}"])
        return stopped.value.code

    return train


def resumes_from(whole, workdir, changes=()):
    recordings, proposals = whole
    assert sstap_jax.train_and_evaluate(recordings.config(changes), workdir).step == 120
    assert read(workdir / "proposals.json") == proposals
    steps = [json.loads(x)["step"] for x in (workdir / "metrics.jsonl").read_text().splitlines()]
    assert steps == sorted(set(steps) | set(range(10, 121, 10)))
    return read(workdir / "results.json")["resumed_from"]


def press_control_c(_):
    raise KeyboardInterrupt


def test_control_c_loses_the_steps_since_the_last_save(whole, interrupted, tmp_path, capsys):
    assert interrupted(tmp_path, 65, press_control_c) == 130
    assert "while it compiles" in capsys.readouterr().err
    assert resumes_from(whole, tmp_path, {"train.profile": True}) == 40
    assert list((tmp_path / "profile").rglob("*.xplane.pb"))


def test_sigterm_loses_no_step(whole, interrupted, tmp_path):
    assert interrupted(tmp_path, 65, lambda _: os.kill(os.getpid(), signal.SIGTERM)) == 143
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert resumes_from(whole, tmp_path) == 65


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(interrupted, tmp_path):
    message = interrupted(tmp_path, 80, lambda x: x._replace(features=x.features * np.nan))
    assert "step 40 is kept" in message
    assert [path.name for path in (tmp_path / "checkpoints").glob("[0-9]*")] == ["40"]
    assert np.isfinite(sstap_jax.load(tmp_path).propose(np.zeros((9, 7)))).all()


FILL_THE_DISK_AT_STEP_75 = """
import resource
from sstap_jax.cli import main
from sstap_jax.data.batches import Batches
def draw(self, step, *sharing, usual=Batches.__call__):
    if step == 74:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))
    return usual(self, step, *sharing)
Batches.__call__ = draw
main()
"""


@pytest.mark.slow
def test_a_save_that_finds_no_room_keeps_the_one_before(whole, tmp_path):
    # In a process of its own, because the failed save's other writes go on for a moment.
    words = ["-c", FILL_THE_DISK_AT_STEP_75, *whole[0].flags(), f"--workdir={tmp_path}"]
    failed = subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=600)
    assert failed.returncode and "goes on from step 40" in failed.stderr
    assert resumes_from(whole, tmp_path) == 40


def test_a_damaged_checkpoint_gives_way_to_the_one_before(whole, interrupted, tmp_path):
    interrupted(tmp_path, 85, press_control_c)
    for path in filter(os.path.isfile, (tmp_path / "checkpoints" / "80").rglob("*")):
        os.truncate(path, path.stat().st_size // 2)
    assert resumes_from(whole, tmp_path) == 40


@pytest.mark.slow
def test_ten_kills_change_no_proposal(whole, tmp_path):
    changes, random = {"train.checkpoint_every": 3}, np.random.default_rng(0)
    # Forked from a process that has the imports behind it, and has not started JAX's threads.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["sstap_jax.localisation.run", "sstap_jax.training.loop"])

    def saves(pattern):
        return set((tmp_path / "checkpoints").glob(pattern))

    cut_short = 0
    for kill in range(10):
        words = [*whole[0].flags(changes), f"--workdir={tmp_path}"]
        (child := context.Process(target=main, args=[words])).start()
        awaited = "*tmp*" if kill % 2 else "*[0-9]"
        for pattern in ("*[0-9]", awaited):
            before = saves(pattern)
            while child.is_alive() and not saves(pattern) - before:
                time.sleep(0.001)
        time.sleep(random.uniform(0, 0.02 if kill % 2 else 0.1))
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        cut_short += bool(saves("*tmp*"))
    assert cut_short
    assert resumes_from(whole, tmp_path, changes) > 0


class Bucket(MemoryFileSystem):
    protocol = ("gs", "gcs")

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(os.fspath(path).removeprefix("gs://"))


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """In memory. orbax has a client of its own, so the checkpoints go to a local folder."""
    for protocol in Bucket.protocol:
        fsspec.register_implementation(protocol, Bucket, clobber=True)
    monkeypatch.setattr(checkpoints, "_folder_of", lambda _: tmp_path / "checkpoints")
    monkeypatch.chdir(tmp_path)
    return locate(f"gs://{tmp_path.name}/run")


def test_a_run_in_a_bucket_yields_to_a_newer_one_resumes_and_predicts(
    whole, interrupted, bucket, tmp_path
):
    def take_over(_):
        (bucket / "owner.json").write_text('"another"')

    assert "taken over" in interrupted(bucket, 65, take_over)
    assert resumes_from(whole, bucket) == 40
    sstap_jax.predict(str(bucket), [whole[0].features("test0")], "out.json")
    assert read(tmp_path / "out.json")["results"]["test0"] == whole[1]["results"]["test0"]
    assert (bucket / "report.html").exists() and not list(tmp_path.glob("gs*"))
    with pytest.raises(InputError, match="different config"):
        sstap_jax.train_and_evaluate(whole[0].config({"seed": 1}), bucket)
