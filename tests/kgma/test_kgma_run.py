"""Training and predicting through the command line."""

import csv
import json

import numpy as np
import pytest
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import sstap_jax
from sstap_jax.cli import main
from sstap_jax.recognition import baselines, comparison

NAMES = np.array(["<b>run</b>", "$\\bad{$", "走る"])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The command would otherwise set these for good, and fill the user's cache.
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "compiled"))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "1")


@pytest.fixture
def write_data(blobs, tmp_path):
    """Writes 60 training and 30 test clips; returns their vectors and the true class names."""
    vectors, labels, truth = blobs(clips=90, labelled=10, spread=0.4)
    np.save(tmp_path / "features.npy", vectors)

    def write(test_labels=truth[60:], training_labels=labels[:60]):
        rows = [
            f"{row},{NAMES[label] if label >= 0 else ''},{'training' if row < 60 else 'testing'}"
            for row, label in enumerate([*training_labels, *test_labels])
        ]
        (tmp_path / "labels.csv").write_text("\n".join(["clip,label,subset", *rows]), "utf-8")
        return vectors, NAMES[truth]

    return write


def train(*overrides, workdir="run"):
    keys = ("data.features=features.npy", "data.labels=labels.csv", *overrides)
    main(["--config=kgma", f"--workdir={workdir}", *(f"--config.{key}" for key in keys)])


def read(path):
    return json.loads(path.read_text("utf-8"))


def test_train_scores_what_predict_returns(write_data, tmp_path):
    vectors, truth = write_data()
    train()
    main(["predict", "--workdir=run", "--output=out.json", "features.npy"])
    predicted = read(tmp_path / "out.json")["results"]
    hits = [predicted[str(row)]["label"] == truth[row] for row in range(60, 90)]
    results = read(tmp_path / "run/results.json")
    assert results["accuracy"] == pytest.approx(100 * np.mean(hits))
    assert results["accuracy"] > 85
    assert (results["protocol"], results["videos"]) == ("test", 30)
    best = sstap_jax.load("run").predict_proba(vectors).max(axis=1)
    np.testing.assert_allclose([clip["probability"] for clip in predicted.values()], best)
    assert set(read(tmp_path / "run/predictions.json")["results"]) == set(map(str, range(30, 90)))
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert "&lt;b&gt;run" in page and "<b>run" not in page

    (tmp_path / "clips").mkdir()
    np.save(tmp_path / "clips/007.npy", vectors[0])
    main(["predict", "--workdir=run", "--output=out.json", "clips"])
    assert read(tmp_path / "out.json")["results"]["007"]["label"] == predicted["0"]["label"]
    main(["predict", "--workdir=run", "--output=out.csv", "clips"])
    [row] = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["clip"], row["label"]) == ("'007", f"'{NAMES[0]}")  # text in a spreadsheet
    assert float(row["probability"]) == pytest.approx(best[0], abs=1e-5)
    for array, message in ((vectors[:4], "one pooled vector"), (vectors[0, :5], "fitted on 8")):
        np.save(tmp_path / "clips/bad.npy", array)
        with pytest.raises(SystemExit, match=f"bad.npy.*{message}"):
            main(["predict", "--workdir=run", "--output=out.json", "clips"])
    for output in ("features.npy", "labels.csv", "run/config.json"):
        with pytest.raises(SystemExit, match="another --output"):
            main(["predict", "--workdir=run", f"--output={output}", "features.npy"])


def test_check_counts_the_clips_of_each_class(write_data, capsys):
    write_data()
    data = "--config.data.features=features.npy", "--config.data.labels=labels.csv"
    main(["check", "--config=kgma", *data])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["(no", "label)", "30", "0"] in lines and ["走る", "10", "10"] in lines
    with pytest.raises(SystemExit, match="'kernel' parameter"):
        main(["check", "--config=kgma", *data, "--config.model.kernel=foo"])


def test_test_labels_reach_neither_the_grid_nor_the_model(write_data):
    grid = "grid.enabled=true", "grid.etas=(0.1,30)", "grid.betas=(0.01,1e4)", "grid.mus=10"
    for workdir, test_labels in (("a", np.arange(30) % 3), ("b", [2] * 30)):
        write_data(test_labels)
        train(*grid, "data.labels_per_class=3", workdir=workdir)
    np.testing.assert_array_equal(sstap_jax.load("a").coef_, sstap_jax.load("b").coef_)


def test_without_test_labels_it_scores_held_out_clips_and_then_uses_them(write_data, tmp_path):
    write_data()
    train(workdir="scored")
    write_data(test_labels=[-1] * 30)
    train()
    results = read(tmp_path / "run/results.json")
    assert (results["protocol"], results["videos"]) == ("holdout", 6)
    np.testing.assert_array_equal(sstap_jax.load("run").coef_, sstap_jax.load("scored").coef_)


def test_one_label_a_class_and_no_test_clips_give_a_model_and_no_score(write_data, tmp_path):
    write_data(test_labels=[], training_labels=[0, 1, 2])
    train("data.adopt_unlabelled=false")
    assert read(tmp_path / "run/results.json")["accuracy"] is None
    assert set(sstap_jax.load("run").classes_) == set(NAMES)


def test_the_comparison_resumes_until_the_data_changes(write_data, tmp_path, capsys):
    settings = "comparison.draws=2", "comparison.labels_per_class=3"
    write_data()
    train(*settings)
    first = read(tmp_path / "run/results.json")
    rows = map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines())
    draws = [row["accuracy"] for row in rows if "draw" in row]
    assert first["accuracy@3"] == pytest.approx(np.mean([draw["KGMA"] for draw in draws]))
    assert first["deviation@3"] == pytest.approx(np.std([draw["KGMA"] for draw in draws], ddof=1))
    printed = capsys.readouterr().out
    for name in ("KSPG", "KALS", "Linear SVM", "SVM on KGMA's kernel", "LabelSpreading"):
        assert name in printed and min(draw[name] for draw in draws) > 70
    (tmp_path / "run/checkpoints/split1-labels3-draw1.json").unlink()
    train(*settings)
    assert read(tmp_path / "run/results.json") == first | {"resumed_from": 1}
    write_data(test_labels=[0] * 30)
    train(*settings)
    changed = read(tmp_path / "run/results.json")
    assert changed["resumed_from"] == 0 and changed["accuracy@3"] < 50


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.beta=1e4", "largest safe value"),
        ("model.kernel=rbf", "'kernel' parameter"),
        ("data.labels_per_class=0", "data.labels_per_class is 0"),
        ("data.holdout_fraction=1", "from 0 to below 1"),
        ("grid.mus=(0,1)", "grid.mus is"),
        ("data.labels=absent.csv", "Cannot read absent.csv"),
    ],
)
def test_a_mistake_does_not_use_up_the_workdir(override, message, write_data, tmp_path):
    write_data()
    with pytest.raises(SystemExit, match=message):
        train(override)
    assert not (tmp_path / "run/config.json").exists()


@pytest.mark.parametrize(("labels", "message"), [([0], "only one class"), ([-1], "no training")])
def test_too_few_classes(labels, message, write_data):
    write_data(training_labels=labels * 60)
    with pytest.raises(SystemExit, match=f"labels.csv labels {message}"):
        train()


@pytest.mark.parametrize("name", ["kgma", "jhmdb", "hmdb51", "ucf101"])
def test_a_config_without_data_says_what_it_needs(name):
    with pytest.raises(SystemExit, match=r"--config\.data\.features"):
        main([f"--config={name}"])


def test_the_demo_says_synthetic_and_its_model_takes_clip_files(tmp_path, capsys):
    main(["--config=kgma_demo", "--config.comparison.draws=0", "--config.grid.enabled=false"])
    assert "synthetic" in capsys.readouterr().out
    assert read(tmp_path / "runs/kgma_demo/results.json")["accuracy"] > 70
    np.save("one.npy", np.ones((7, 12)))
    np.save("two.npy", np.ones((2, 7, 12)))
    main(["predict", "--workdir=runs/kgma_demo", "--output=out.json", "one.npy", "two.npy"])
    assert list(read(tmp_path / "out.json")["results"]) == ["one", "two:0", "two:1"]


def test_the_kernel_form_of_the_linear_svm_is_scikit_learns(blobs):
    vectors, labels, _ = blobs(clips=300, labelled=10, spread=1.0)
    views = baselines.Views(np.abs(vectors), None, vectors @ vectors.T)
    methods, unit = baselines.applicable(views), normalize(np.abs(vectors))
    expected = LinearSVC().fit(unit[:30], labels[:30]).predict(unit)
    assert np.mean(next(iter(methods["Linear SVM"](views, labels)))(labels) == expected) > 0.99
    assert "Chi-squared SVM" in methods
    assert "Chi-squared SVM" not in baselines.applicable(views._replace(pooled=vectors))


def test_tuning_prefers_the_setting_that_recovers_hidden_labels():
    truth = np.arange(30) % 3
    settings = [lambda known: np.maximum(known, 0), lambda known: truth]
    labels = np.where(np.arange(30) < 9, truth, -1)
    np.testing.assert_array_equal(baselines.tuned(lambda *_: settings, None, labels), truth)


def test_the_table_gives_mean_and_deviation():
    scores = [(3, 50.0), (3, 54.0), (5, 60.0), (5, 60.0)]
    rows = [{"labels_per_class": labels, "accuracy": {"A": score}} for labels, score in scores]
    assert comparison.table(rows).loc["A"].tolist() == ["52.0 +/- 2.8", "60.0 +/- 0.0", "56.0"]
