import dataclasses
import json

import numpy as np
import pytest

import sstap_jax
from sstap_jax import InputError
from sstap_jax.cli import main
from sstap_jax.data.videos import Video
from sstap_jax.detection.class_scores import read_class_scores
from sstap_jax.detection.naming import class_purity
from sstap_jax.segments import Annotation, Predictions
from sstap_jax.sweep.grid import expand, load_grid


@pytest.fixture(scope="module")
def named(make_recordings):
    """The class `rare` has one labelled example, and `unseen` none."""
    recordings = make_recordings().fill(named=True)
    for name in ("train0", "test0"):
        action = recordings.database[name]["annotations"][0]
        features, (start, end) = np.load(recordings.features(name)), action["segment"]
        features[int(2 * start) : int(2 * end)] = [2, 2, 2, 2, 0, 0, 0]
        np.save(recordings.features(name), features)
        action["label"] = "rare"
    recordings.database["test1"]["annotations"][0]["label"] = "unseen"
    return recordings


def test_kgma_names_the_segments(named, tmp_path, capsys):
    main([*named.flags(), f"--workdir={tmp_path}"])
    assert "No labelled video holds unseen" in capsys.readouterr().err
    class_ap = json.loads((tmp_path / "class_ap.json").read_text())
    assert class_ap.pop("unseen") == 0
    assert class_ap.keys() == {"rare", "sit", "wave"} and min(class_ap.values()) > 40

    detections = json.loads((tmp_path / "detections.json").read_text())["results"]["test0"]
    main(
        [
            "predict",
            f"--workdir={tmp_path}",
            f"--output={tmp_path}/o.json",
            str(named.features("test0")),
        ]
    )
    assert json.loads((tmp_path / "o.json").read_text())["results"]["test0"] == detections
    found = sstap_jax.load(tmp_path).detect(np.load(named.features("test0")))
    assert found == [(*one["segment"], one["score"], one["label"]) for one in detections]


def test_class_scores_multiply_the_proposals_and_are_declared(named, tmp_path, capsys):
    scores = {"class": ["sit", "wave", "x"], "results": {"test0": [0.2, 0.7, 0.1]}}
    (path := tmp_path / "scores.json").write_text(json.dumps(scores))
    config = named.config({"classes.scores": path, "classes.top": 2})
    with pytest.raises(InputError, match="no class scores for test1"):
        sstap_jax.train_and_evaluate(config, tmp_path / "run")

    scores["results"]["v_test1"] = [1, 0, 0]
    path.write_text(json.dumps(scores))
    sstap_jax.train_and_evaluate(config, tmp_path / "run")
    assert "scores.json" in json.loads((tmp_path / "run/results.json").read_text())["class_scores"]
    assert "every training video's label" in capsys.readouterr().out

    one = Predictions(np.array([[1.0, 2.0]]), np.array([0.5]))
    found = sstap_jax.load(tmp_path / "run").classify(Video("test0", path, 1, 1, 1), one)
    assert (found.labels.tolist(), found.scores.tolist()) == (["wave", "sit"], [0.35, 0.1])
    assert found.segments.tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize(
    "content",
    [
        {"class": ["run"], "results": {"a": [0.5]}},
        {"classes": ["run"], "results": {"a": [[0.5]]}},
        {"results": {"a": [{"label": "run", "score": 0.5}]}},
        {"v_a": {"class": "run", "score": 0.5}},
    ],
)
def test_every_json_layout_of_class_scores(content, tmp_path):
    (tmp_path / "scores.json").write_text(json.dumps(content))
    assert read_class_scores(tmp_path / "scores.json").of(["a"]) == [{"run": 0.5}]


def test_untrimmednet_names_the_class_of_nearly_every_test_video(real_data):
    folder = real_data("formats") / "thumos14/gtad"
    database = json.loads((folder / "thumos_gt.json").read_text())["database"]
    truth = {name: entry for name, entry in database.items() if entry["subset"] == "test"}
    rows = read_class_scores(folder / "uNet_test.npy").of(truth)
    right = [
        max(row, key=row.get) in {one["label"] for one in entry["annotations"]}
        for row, entry in zip(rows, truth.values(), strict=True)
    ]
    assert np.mean(right) > 0.85


@pytest.mark.parametrize(("videos", "purity"), [(["aaa", "bb"], 1), (["ab", "ab"], 0), (["aa"], 0)])
def test_purity_says_whether_a_recording_keeps_to_one_class(videos, purity):
    video = Video("", np.zeros(1), 1, 1, 1)
    entries = [Annotation(np.zeros((len(x), 2)), np.array(list(x), object)) for x in videos]
    assert class_purity(dataclasses.replace(video, annotation=x) for x in entries) == purity


@pytest.mark.parametrize(
    ("grid", "rows"),
    [("table3", 12), ("table4", 14), ("table5", 8), ("table8", 9), ("figure6", 10)],
)
def test_the_shipped_grids_have_the_papers_rows(grid, rows):
    runs = expand(sstap_jax.load_config("thumos"), load_grid(grid, ["seed=0"]))
    assert len(runs) == rows
    assert len({run.config.to_json() for run in runs}) == len({run.name for run in runs})
