import re
import shutil

import numpy as np
import pytest

import sstap_jax
from sstap_jax import InputError
from sstap_jax.cli import main
from sstap_jax.data.dataset import load_dataset
from sstap_jax.geometry import cell_segments, tiou
from sstap_jax.localisation.ceiling import best_overlaps
from sstap_jax.runs import check


def scale_segments(project, factor):
    for entry in project.database.values():
        for action in entry["annotations"]:
            action["segment"] = [factor * time for time in action["segment"]]


def with_nan(project):
    features = np.ones((200, 6))
    features[17, 2] = np.nan
    np.save(project.features / "d.npy", features)


def all_transposed(project):
    for extra, name in enumerate("abcd"):
        project.save(name, (6, 200 + extra))


MISTAKES = [
    (lambda x: scale_segments(x, 30), {}, "seem to be frames"),
    (lambda x: scale_segments(x, 1000), {}, "seem to be milliseconds"),
    (lambda x: None, {"data__test_subset": "validation"}, "only 'testing', 'training'"),
    (lambda x: None, {"data__test_subset": "Train"}, "are both"),
    (lambda x: x.save("b", (6, 200)), {}, r"b\.npy .* transpose it"),
    (all_transposed, {}, r"\.npy .* transpose them"),
    (lambda x: x.save("c", (200, 7)), {}, r"c\.npy has 7 channels"),
    (with_nan, {}, r"d\.npy has nan in row 17, channel 2"),
    (lambda x: (x.features / "c.npy").unlink(), {}, "no features for c"),
    (lambda x: None, {"data__snippet_seconds": 0.6}, "last 120.0 s, .* duration of 100 s"),
    (lambda x: None, {"data__label_fraction": 0.1}, "rounds to no video"),
    (lambda x: None, {"train__init_from": "nowhere"}, "nowhere is not a run"),
]


@pytest.mark.parametrize(("spoil", "settings", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_mistakes_stop_check_and_train_alike(project, tmp_path, spoil, settings, message):
    spoil(project)
    with pytest.raises(InputError, match=message):
        check(project.config(**settings))
    with pytest.raises(InputError, match=message):
        sstap_jax.train_and_evaluate(project.config(**settings), tmp_path / "run")
    assert not (tmp_path / "run/config.json").exists()


def test_the_report(project, capsys):
    project.add("e", "Training", [[0, 0], [120, 130], [20, 24]])
    project.add("f", "train", [[1, 5], [6, 10], [11, 15], [16, 20]])
    project.add("g", "trainig")
    data = project.config().data
    files = [f"--config.data.{key}={data[key]}" for key in ("features", "annotations")]
    main(["check", "--config=custom", *files])
    report = re.sub(" +", " ", capsys.readouterr().out)
    for line in [
        "Annotations testing train trainig training\nvideos 2 1 1 3\n",
        "jump 4 4 2 7\n",
        "labelled segments 4 4 4 10 10\n",
        "100.0% at tIoU 0.5, 100.0% averaged",
        "Left out of training: 2 segments",
        "Not used: 1 videos of the subsets 'trainig'",
        "a small part of f.",
    ]:
        assert report.count(line) == 1, line


@pytest.mark.parametrize("name", ["demo", "kgma_demo"])
def test_generated_data_passes(name, capsys):
    main(["check", f"--config={name}"])
    assert "testing" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"data__rescale": True}, "steps are coarse"),
        ({"model__max_duration": 4}, "longer than the longest proposal"),
    ],
)
def test_the_advised_setting_lifts_the_ceiling(project, capsys, settings, cause):
    for name in "abcd":
        project.add(name, project.database[name]["subset"], [[13, 15], [302, 304]], duration=600)
        project.save(name, (3000, 6))
    check(project.config(**settings))
    report = capsys.readouterr().out
    assert "0.0% at tIoU 0.5, 0.0% averaged" in report
    key, value = re.search(cause + r".* Set ([\w.]+)=(\w+)", report).groups()
    check(project.config(**settings | {key.replace(".", "__"): value}))
    assert "100.0% at tIoU 0.5, 100.0% averaged" in capsys.readouterr().out


@pytest.mark.parametrize("longest", [1, 5, 30])
def test_best_overlaps_are_those_of_a_search_of_all_cells(longest):
    random = np.random.default_rng(0)
    segments = random.uniform(0, 20, (500, 1)) + [0, 1] * random.uniform(0.01, 3, (500, 1)) ** 2
    cells = cell_segments(longest, 30).reshape(-1, 2).astype(float)
    searched = tiou(segments[:, None], cells).max(axis=1)
    np.testing.assert_allclose(best_overlaps(segments, longest), searched)


def trained_on(config):
    dataset = load_dataset(config)
    return [video.name for video in dataset.labelled + dataset.unlabelled]


def test_a_misspelt_id_is_not_adopted_even_from_an_unused_subset(project):
    project.add("held", "validation")
    (project.features / "held.npy").rename(project.features / "held_rgb.npy")
    with pytest.raises(InputError, match=r"no features for held.* held_rgb there"):
        trained_on(project.config(data__skip_missing=True))


def test_scored_videos_are_not_trained_on_under_another_name(project):
    project.save("new")
    project.save("video_test_0001292")
    shutil.copy(project.features / "c.npy", project.features / "c (1).npy")
    assert trained_on(project.config()) == ["a", "b", "new"]
    project.save("v_c")
    with pytest.raises(InputError, match="both v_c and c"):
        trained_on(project.config())


def test_videos_without_features_can_be_skipped(project):
    (project.features / "b.npy").unlink()
    assert trained_on(project.config(data__skip_missing=True)) == ["a"]


@pytest.mark.parametrize(
    ("subsets", "train", "test", "refusal"),
    [
        (("training", "validation"), "training", "testing", None),
        (("Validation", "Test"), "training", "testing", None),
        (("", ""), "training", "testing", None),
        (("training", "validation"), "validation", "testing", "test videos"),
        (("Validation", "Test"), "training", "validation", "are both"),
        (("training", "training"), "training", "testing", "test videos"),
    ],
)
def test_thumos_never_trains_on_test_videos(project, subsets, train, test, refusal):
    project.database.clear()
    project.add("video_validation_0000001", subsets[0])
    project.add("video_test_0000001", subsets[1])
    config = project.config("thumos", data__train_subset=train, data__test_subset=test)
    if refusal:
        with pytest.raises(InputError, match=refusal):
            trained_on(config)
    else:
        assert trained_on(config) == ["video_validation_0000001"]
