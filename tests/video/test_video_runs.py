"""From video files to detections.

SSTAP_ENCODER=microsoft/xclip-base-patch32 runs these with X-CLIP, which takes some minutes.
"""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import sstap_jax
from sstap_jax.cli import main

ENCODER = """
def colours(frames):
    return [*frames.mean(axis=(0, 1, 2)), *frames.std(axis=(0, 1, 2))]

def other(frames):
    return colours(frames[::-1])
"""
EVENTS = {
    "a": [(2, 6, "red"), (10, 15, "green"), (19, 22, "red")],
    "b": [(1, 5, "green"), (9, 14, "red"), (17, 21, "green")],
    "c": [(4, 7, "green"), (11, 15, "red"), (18, 23, "green")],
    "test": [(3, 8, "red"), (14, 18, "green")],
    "unlabelled1": [(5, 9, "red"), (15, 20, "green")],
    "unlabelled2": [(2, 7, "green"), (12, 16, "red")],
}
NEW = [(4, 9, "green"), (16, 20, "red")]
SETTINGS = {
    "data.features": "videos", "data.annotations": "segments.csv", "data.window": 24,
    "model.max_duration": 8, "model.base_width": 16, "model.proposal_width": 16,
    "model.matching_width": 16, "model.map_width": 8, "model.bins": 4, "batch.labelled": 3,
    "batch.unlabelled": 1, "train.steps": 150, "train.checkpoint_every": 75,
    "optimiser.learning_rate": 0.01, "method": "mean_teacher",
}  # fmt: skip
FLAGS = ["--config=custom", *(f"--config.{key}={value}" for key, value in SETTINGS.items())]


def scene(events, times, seed):
    """Grey noise, across which a coloured square moves during each event."""
    random = np.random.default_rng(seed)
    for time in times:
        picture = random.integers(90, 130, (48, 64, 1), np.uint8).repeat(3, axis=2)
        for start, end, label in events:
            if start <= time < end:
                left = int(32 * (time - start) / (end - start))
                picture[8:40, left : left + 32] = (230, 20, 20) if label == "red" else (20, 230, 20)
        yield time, picture


@pytest.fixture(scope="module")
def project(footage, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("project"))
        Path("mine.py").write_text(ENCODER)
        patch.setenv("SSTAP_ENCODER", os.environ.get("SSTAP_ENCODER", "mine.py:colours"))
        rows = ["video,start,end,label,subset"]
        for seed, (name, events) in enumerate(EVENTS.items()):
            footage.render(Path(f"videos/{name}.mp4"), scene(events, np.arange(240) / 10, seed))
            subset = "testing" if name == "test" else "training"
            if not name.startswith("unlabelled"):
                rows += [f"{name}.mp4,{start},{end},{x},{subset}" for start, end, x in events]
        Path("segments.csv").write_text("\n".join(rows))
        # Its frame rate drops from 20 to 4, so counting frames would misplace both events.
        times = np.concatenate([np.arange(200) / 20, 10 + np.arange(58) / 4])
        footage.render(Path("new #1.mkv"), scene(NEW, times, seed=9))
        main(["train", *FLAGS, "--workdir=run"])
        yield


def predict(*words):
    main(["predict", "--workdir=run", "--output=found.json", *words])
    return json.loads(Path("found.json").read_text())["results"]


def links(path):
    return re.findall(r'"link":("[^"]*"|null)', Path(path).read_text("utf-8"))


def test_events_are_found_in_a_new_video_at_the_right_seconds(project):
    data = json.loads(Path("run/data.json").read_text())
    assert (data["unlabelled"], data["snippet_seconds"]) == (["unlabelled1", "unlabelled2"], 1)
    found = predict("new #1.mkv")["new #1"]
    best = sorted(found[:2], key=lambda one: one["segment"])
    np.testing.assert_allclose([x["segment"] for x in best], [x[:2] for x in NEW], atol=0.5)
    assert [one["label"] for one in best] == ["green", "red"]
    assert max(one["segment"][1] for one in found) <= 24.5
    threshold = json.loads(Path("run/threshold.json").read_text())["score"]
    assert found[1]["score"] > threshold > found[2]["score"]
    assert links("found.report.html") == ['"new%20%231.mkv"']
    assert links("run/report.html") == ['"../videos/test.mp4"']


def test_extracted_features_need_no_flags_and_no_video(project):
    cache = Path(os.environ["SSTAP_CACHE"])
    shutil.copy("new #1.mkv", "gone.mkv")
    main(["extract", "--output=features", "gone.mkv"])
    Path("gone.mkv").unlink()
    assert predict("features")["gone"] == predict("new #1.mkv")["new #1"]
    stamps = {path: path.stat().st_mtime_ns for path in cache.rglob("*.npy")}
    predict("features", "new #1.mkv")
    assert links("found.report.html")[0] == "null"
    assert len(stamps) > len(EVENTS)
    assert stamps == {path: path.stat().st_mtime_ns for path in cache.rglob("*.npy")}


def test_features_of_another_encoder_are_refused(project):
    main(["extract", "--output=others", "--encoder=mine.py:other", "new #1.mkv"])
    with pytest.raises(SystemExit, match=r"new #1\.npy comes from the encoder other@"):
        predict("others")
    with pytest.raises(SystemExit, match=r"was trained with the encoder .* not other@"):
        predict("--encoder=mine.py:other", "new #1.mkv")
    np.save("bare.npy", np.ones((9, len(sstap_jax.load("run").framing.mean))))
    with pytest.raises(SystemExit, match=r"bare\.npy was not written by extract"):
        predict("bare.npy")
    assert predict("--snippet-seconds=1", "bare.npy")["bare"]


def test_training_takes_the_recorded_time_base_and_one_encoder(project, capsys):
    main(
        [
            "extract",
            "--output=halves",
            "--encoder=mine.py:colours",
            "--snippet-seconds=0.5",
            "videos",
        ]
    )
    check = ["check", *FLAGS, "--config.data.features=halves"]
    main(check)
    assert re.search(r"rows of features( +0\.5){5}", capsys.readouterr().out)
    with pytest.raises(SystemExit, match=r"extracted with snippets of 0\.5 s"):
        main([*check, "--config.data.snippet_seconds=1"])
    main(["extract", "--output=halves", "--encoder=mine.py:other", "new #1.mkv"])
    with pytest.raises(SystemExit, match="must come from one encoder"):
        main(check)


def test_predict_finishes_the_videos_that_it_can_read(project):
    Path("broken.mp4").write_bytes(Path("videos/a.mp4").read_bytes()[:2000])
    with pytest.raises(SystemExit, match=r"Could not read broken\.mp4"):
        predict("broken.mp4", "videos/test.mp4")
    assert list(json.loads(Path("found.json").read_text())["results"]) == ["test"]


def test_predict_replaces_only_its_own_report(project):
    own, theirs = Path("run/report.html"), Path("run/report.report.html")
    before = own.read_bytes()
    theirs.write_text("my notes")
    for _ in range(2):
        main(["predict", "--workdir=run", "--output=run/report.json", "videos/test.mp4"])
    assert (own.read_bytes(), theirs.read_text()) == (before, "my notes")
    assert len(list(Path("run").glob("*.html"))) == 3
    assert links("run/report.report-2.html") == links(own)


def test_a_finished_run_gives_its_figures_again(project):
    findings = sstap_jax.read_findings("run")
    assert (
        findings.evaluation.scores.items()
        <= json.loads(Path("run/results.json").read_text()).items()
    )
    assert list(findings.figures()) == ["recall", "length", "classes", "loss", "similarity"]
    drawn = [(x.get_x(), x.get_width()) for x in findings.timeline("test.mp4").axes[0].patches]
    np.testing.assert_allclose(sorted(drawn), [(3, 5), (3, 5), (14, 4), (14, 4)], atol=0.5)


def test_tensorboard_reads_each_logged_step_once(project):
    pytest.importorskip("tensorboardX", reason="needs the tensorboard extra")
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    main(["train", *FLAGS, "--workdir=run"])
    scalars = reader.EventAccumulator("run/tensorboard").Reload().Scalars("loss")
    log = list(map(json.loads, Path("run/metrics.jsonl").read_text().splitlines()))
    assert [x.step for x in scalars] == [line["step"] for line in log]
    np.testing.assert_allclose([x.value for x in scalars], [x["loss"] for x in log], rtol=1e-6)
