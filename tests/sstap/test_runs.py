import json
import shutil

import jax
import numpy as np
import pytest

import sstap_jax
from sstap_jax import InputError
from sstap_jax.cli import main
from sstap_jax.workdir import locked


def read(path):
    return json.loads(path.read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def fails(*words):
    with pytest.raises(SystemExit) as stopped:
        main([str(word) for word in words])
    return str(stopped.value.code)


@pytest.fixture(scope="module")
def trained(make_recordings):
    recordings = make_recordings().fill()
    main([*recordings.flags(), f"--workdir={recordings.folder}/run"])
    return recordings, recordings.folder / "run"


def test_a_run_learns_and_fills_its_folder(trained):
    _, workdir = trained
    results = read(workdir / "results.json")
    assert results["AR@10"] > 80
    expected = {"protocol": "activitynet", "videos": 2, "instances": 10, "resumed_from": 0}
    assert results.items() >= expected.items()
    lines = [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]
    assert [line["step"] for line in lines] == list(range(10, 121, 10))
    assert lines[-1]["loss"] < lines[0]["loss"] / 2
    assert [len(x) for x in read(workdir / "proposals.json")["results"].values()] == [100, 100]


def test_predict_load_and_evaluate_agree_with_the_run(trained, tmp_path, capsys):
    recordings, workdir = trained
    moved = shutil.copytree(workdir, tmp_path / "moved")
    files = [str(recordings.features(f"test{index}")) for index in range(2)]
    main(["predict", f"--workdir={moved}", f"--output={tmp_path}/out.json", *files])
    assert read(tmp_path / "out.json") == read(workdir / "proposals.json")

    detector, features = sstap_jax.load(moved), np.load(files[0])
    rows = [[*x["segment"], x["score"]] for x in read(tmp_path / "out.json")["results"]["test0"]]
    np.testing.assert_array_equal(detector.propose(features), rows)
    np.testing.assert_allclose(detector.propose(features, 1.0), np.multiply(rows, [2, 2, 1]))
    with pytest.raises(InputError, match="knows no classes"):
        detector.detect(features)
    with pytest.raises(InputError, match="channels x time"):
        detector.propose(features.T)

    annotations = f"--annotations={recordings.folder}/annotations.json"
    main(["evaluate", annotations, f"--results={tmp_path}/out.json", "--subset=testing", "--json"])
    assert json.loads(capsys.readouterr().out).items() <= read(workdir / "results.json").items()


def test_sstap_plus_learns_from_unlabelled_time_only_if_that_is_most_of_it(recordings, tmp_path):
    def run(method, fraction):
        config = recordings.config({"method": method, "data.label_fraction": fraction})
        sstap_jax.train_and_evaluate(config, workdir := tmp_path / f"{method}{fraction}")
        return read(workdir / "proposals.json"), (workdir / "metrics.jsonl").read_text()

    recordings.fill()
    assert run("sstap_plus", 0.75)[0] == run("augmented", 0.75)[0]
    assert "pseudo_labels" in run("sstap_plus", 0.25)[1]
    assert read(tmp_path / "sstap_plus0.25" / "results.json")["AR@10"] > 50


def test_predict_spares_the_annotations_from_any_folder(recordings, tmp_path, monkeypatch):
    monkeypatch.chdir(recordings.folder)
    main([*recordings.fill().flags({"data.annotations": "annotations.json"}), "--workdir=run"])
    monkeypatch.chdir(tmp_path)
    before = (path := recordings.folder / "annotations.json").read_bytes()
    with pytest.raises(InputError):
        sstap_jax.predict(recordings.folder / "run", [recordings.features("test0")], path)
    assert path.read_bytes() == before
    with pytest.raises(InputError, match="from the folder where you trained"):
        sstap_jax.suggest(recordings.folder / "run")


def test_a_workdir_is_refused_to_another_config_and_another_process(trained):
    recordings, workdir = trained
    before = contents(workdir)
    assert "seed is 0 there and 1 here" in fails(
        *recordings.flags({"seed": 1}), "--workdir", workdir
    )
    with locked(workdir):
        assert "Another process" in fails(*recordings.flags(), "--workdir", workdir)
    assert contents(workdir) == before


def test_suggest_prefers_the_video_whose_actions_no_labelled_one_resembles(recordings, capsys):
    recordings.fill()
    for name in ("copy", "novel", "other"):
        recordings.add(name).database.pop(name)
    features = np.load(recordings.features("novel"))
    features[:, :4] += 2 * (features.max(axis=1, keepdims=True) > 1.5)
    np.save(recordings.features("novel"), features)
    main([*recordings.flags(), f"--workdir={recordings.folder}/run"])
    capsys.readouterr()
    main(["suggest", f"--workdir={recordings.folder}/run"])
    first, *rest = capsys.readouterr().out.split()
    assert (first, sorted(rest)) == ("novel", ["copy", "other"])

    for path in (recordings.folder / "features").iterdir():
        np.save(path, np.load(path)[:, :5])
    with pytest.raises(SystemExit, match="the run's features"):
        main(["suggest", f"--workdir={recordings.folder}/run"])


def test_a_run_is_not_resumed_on_changed_data(recordings, tmp_path):
    sstap_jax.train_and_evaluate(recordings.fill().config(), tmp_path)
    before = contents(tmp_path)
    recordings.database["train0"]["annotations"].pop()
    assert "have changed" in fails(*recordings.flags(), "--workdir", tmp_path)
    assert contents(tmp_path) == before


def test_hidden_annotations_and_test_videos_change_no_weight(recordings, tmp_path):
    changes = {"method": "sstap", "data.label_fraction": 0.5, "train.steps": 10}
    changes |= {"data.window": None, "model.max_duration": None}

    def weights(name):
        state = sstap_jax.train_and_evaluate(recordings.config(changes), tmp_path / name)
        return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(state.student)])

    recordings.fill(snippets=600)
    original, hidden = weights("a"), read(tmp_path / "a" / "data.json")["unlabelled"]
    assert len(hidden) == 2
    for name in [*hidden, "test0"]:
        recordings.database[name]["annotations"] = [{"segment": [t, t + 90]} for t in range(70)]
    np.save(recordings.features("test0"), 5 * np.load(recordings.features("test0")))
    np.testing.assert_array_equal(weights("b"), original)

    np.save(recordings.features(hidden[0]), np.load(recordings.features(hidden[0]))[::-1])
    assert not np.array_equal(weights("c"), original)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--config=thumos"], "OpenTAD"),
        (["--config=activitynet_gtad"], "--config.data.annotations"),
        (["--config=nothing"], "custom, demo"),
        (["--config=demo", "--config.train.step=3"], "Did you mean train.steps"),
        (["--config=demo", "--config.train.steps=many"], "train.steps takes"),
        (["--config=demo", "--config.method=best"], "one of supervised"),
        (["--config=demo", "--config.data.label_fraction", "10"], "at most 1"),
        (["--config=demo", "--config.seed"], "needs a value"),
        (["--config=demo", "--hosts=2", "--host=2"], "Give all of --coordinator"),
        (["predict", "--output=out.json", "x.npy"], "not a run"),
    ],
)
def test_a_mistake_ends_in_a_message_and_leaves_the_workdir_free(words, message, tmp_path):
    assert message in fails(*words, f"--workdir={tmp_path}")
    assert not contents(tmp_path)


def test_a_sweep_tabulates_its_runs_and_does_not_repeat_them(trained, tmp_path, capsys):
    recordings, _ = trained
    words = ["sweep", *recordings.flags(), f"--workdir={tmp_path}", "--vary=seed=0,1"]
    compiled = sstap_jax.train_step._cache_size()
    main([*words, "--vary=data.label_fraction=0.5,1"])
    assert sstap_jax.train_step._cache_size() == compiled

    scores = [read(tmp_path / name / "results.json")["AR@50"] for name in ("base", "seed=1")]
    row = f"| 1.0 | 2 | {np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f} |"
    assert row in (tmp_path / "sweep.md").read_text() and row in capsys.readouterr().out
    assert len((tmp_path / "sweep.csv").read_text().splitlines()) == 3
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")

    assert "rounds to no video" in fails(*words, "--vary=data.label_fraction=0.01,1")
    assert "Training" not in capsys.readouterr().err
    assert row in (tmp_path / "sweep.md").read_text()
