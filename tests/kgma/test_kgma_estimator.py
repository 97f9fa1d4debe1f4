import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kgma_jax
from kgma_jax import KGMA


def sweeps(clips=45, seed=0):
    """Up, down, and there and back through the same postures: only their order tells them apart."""
    random, truth = np.random.default_rng(seed), np.arange(clips) % 3

    def clip(action):
        time = np.linspace(0, 1, random.integers(8, 60))
        path = (time, 1 - time, np.abs(2 * time - 1))[action]
        postures = np.exp(-20 * (path[:, None] - np.linspace(0, 1, 6)) ** 2)
        return postures + 0.05 * random.normal(size=postures.shape)

    return list(map(clip, truth)), truth


def test_passes_scikit_learns_checks(quick_compilation):
    reserved = {"check_classifiers_classes": "it uses -1 as a class"}
    results = check_estimator(KGMA(), expected_failed_checks=reserved, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


def test_one_ragged_example_a_class_is_enough():
    (clips, truth), (new, new_truth) = sweeps(), sweeps(seed=1)
    model = KGMA().fit(clips, np.where(np.arange(45) < 3, truth, -1))
    np.testing.assert_array_equal(model.transduction_, truth)
    np.testing.assert_array_equal(model.predict(new), new_truth)
    probabilities = model.predict_proba([*new, new[0][:1], np.zeros((4, 6))])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_unlabelled_clips_help(blobs):
    gains = []
    for seed in range(10):
        vectors, labels, _ = blobs(labelled=1, seed=seed)
        new, _, truth = blobs(clips=300, seed=100 + seed)
        alone = KGMA().fit(vectors[:3], labels[:3]).score(new, truth)
        gains.append(KGMA().fit(vectors, labels).score(new, truth) - alone)
    assert np.mean(gains) > 0.05


def test_an_uneven_pool_does_no_harm(blobs):
    gains = []
    for seed in range(10):
        vectors, labels, truth = blobs(clips=129, labelled=3, seed=seed)
        uneven = (truth == 0) | (np.arange(129) < 21)  # 40, 4 and 4 unlabelled
        new, _, truth = blobs(clips=300, seed=100 + seed)
        alone = KGMA().fit(vectors[:9], labels[:9]).score(new, truth)
        gains.append(KGMA().fit(vectors[uneven], labels[uneven]).score(new, truth) - alone)
    assert np.mean(gains) > -0.01


def test_pseudo_labels_take_the_shares_that_they_are_given():
    scores = np.random.default_rng(0).uniform(0, 0.3, (200, 3)) + np.array([0.2, 0, 0])
    pool, shares = np.arange(200) >= 50, np.array([0.2, 0.3, 0.5])
    labels = np.asarray(kgma_jax.balanced_labels(scores, pool, shares))
    np.testing.assert_allclose(labels.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(labels[pool].mean(axis=0), shares, atol=1e-3)


@pytest.mark.parametrize(
    ("counts", "expected"), [((44, 40, 36), (40, 40, 40)), ((100, 10, 10), (100, 10, 10))]
)
def test_shares_follow_the_predictions_only_when_those_are_far_from_even(counts, expected):
    scores, even = np.repeat(np.eye(3), counts, axis=0), np.full(3, 1 / 3)
    shares = kgma_jax.estimate_shares(scores, np.ones(120, bool), even)
    np.testing.assert_allclose(120 * shares, expected, atol=0.5)


def test_the_printed_objective_is_ridge_regression_whatever_beta_and_mu(blobs):
    vectors, labels, _ = blobs()
    for beta, mu in ((0.0, 1.0), (0.01, 100.0)):
        model = KGMA(objective="printed", eta=0.5, beta=beta, mu=mu).fit(vectors, labels)
        kernel, targets = model.pairwise_kernel(vectors), labels[:, None] == np.arange(3)
        ridge = np.linalg.solve(kernel @ kernel + 0.5 * np.eye(60), kernel @ targets)
        np.testing.assert_allclose(model.decision_function(vectors), kernel @ ridge, atol=1e-3)


def test_beta_changes_the_coupled_objectives_scores(blobs):
    vectors, labels, _ = blobs()
    low, high = (KGMA(beta=b).fit(vectors, labels).decision_function(vectors) for b in (0.0, 0.5))
    assert np.abs(low - high).max() > 0.01


def test_the_beta_that_an_error_names_is_safe(blobs):
    vectors, labels, _ = blobs()
    with pytest.raises(kgma_jax.UnboundedError, match="largest safe") as raised:
        KGMA(beta=1e4).fit(vectors, labels)
    limit = float(str(raised.value).split("clips is ")[1].split(". ")[0])
    assert np.isfinite(KGMA(beta=limit).fit(vectors, labels).coef_).all()
    with pytest.raises(kgma_jax.UnboundedError):
        KGMA(beta=1.05 * limit).fit(vectors, labels)


def test_an_unconverged_fit_leaves_no_model(blobs):
    vectors, labels, _ = blobs()
    model = KGMA().fit(vectors, labels)
    with pytest.raises(kgma_jax.NotConvergedError, match="max_iter"):
        model.set_params(tol=1e-30).fit(vectors, labels)
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(vectors)


def test_landmarks_agree_with_the_whole_kernel(blobs, monkeypatch):
    vectors, labels, truth = blobs(spread=0.3)
    exact = KGMA().fit(vectors, labels)
    monkeypatch.setattr(kgma_jax.landmarks, "_BLOCK", 25)
    model = KGMA(max_landmarks=30).fit(vectors, labels)
    assert model.coef_.shape == (30, 3)
    np.testing.assert_array_equal(model.predict(vectors), truth)
    scores = model.decision_function(vectors), exact.decision_function(vectors)
    assert np.abs(np.subtract(*scores)).mean() < 0.05


def test_a_stream_of_weight_zero_is_ignored(blobs):
    vectors, labels, _ = blobs()
    both = np.hstack([vectors, np.random.default_rng(1).normal(size=(60, 5))])
    model = KGMA(streams=(8, 5), stream_weights=(3, 0)).fit(both, labels)
    expected = KGMA().fit(vectors, labels).decision_function(vectors)
    np.testing.assert_allclose(model.decision_function(both), expected, atol=1e-3)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_the_features_unit_does_not_matter(scale, blobs):
    vectors, labels, _ = blobs()
    scores = KGMA().fit(scale * vectors, labels).decision_function(scale * vectors)
    expected = KGMA().fit(vectors, labels).decision_function(vectors)
    np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_identical_clips_give_the_labelled_shares():
    model = KGMA().fit(np.ones((6, 4)), [0, 0, 1, 2, -1, -1])
    np.testing.assert_allclose(model.decision_function(np.ones((1, 4))), [[0.5, 0.25, 0.25]])


@pytest.mark.parametrize("container", [list, lambda y: np.array(y, object), pd.Series])
def test_string_classes(container, blobs):
    vectors, labels, truth = blobs(spread=0.2)
    names = np.array(["NA", "007", "run"])
    model = KGMA().fit(vectors, container([-1 if y < 0 else str(names[y]) for y in labels]))
    assert model.predict(vectors).tolist() == names[truth].tolist()
    assert model.transduction_.tolist() == names[truth].tolist()


def test_grid_search_cv_over_a_pipeline_scores_labelled_clips_only(blobs):
    vectors, labels, _ = blobs(labelled=10, spread=0.2)
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(make_pipeline(StandardScaler(), KGMA()), {"kgma__mu": [1, 10]}, cv=folds)
    assert search.fit(vectors, labels).best_score_ > 0.9


def test_the_batched_grid_matches_separate_fits_and_marks_unbounded_cells(blobs):
    vectors, labels, truth = blobs(labelled=6, spread=0.8)
    result = kgma_jax.grid_search(KGMA(), vectors, labels, (0.1, 30.0), (0.01, 1e4), (10.0,))
    assert result.unbounded[:, :, 0].tolist() == [[False, True]] * 2
    for cell, eta in enumerate(result.etas):
        scores = np.zeros((60, 3))
        for fold in kgma_jax.grid.label_folds(labels, 3):
            model = KGMA(eta=eta, beta=0.01).fit(vectors, np.where(fold, -1, labels))
            scores[fold] = model.decision_function(vectors[fold])
        error = np.sum((scores - np.eye(3)[truth])[:18] ** 2) / 18
        assert result.squared_error[cell, 0, 0] == pytest.approx(error, abs=1e-3)
        assert result.accuracy[cell, 0, 0] == np.mean(scores[:18].argmax(axis=1) == truth[:18])
    assert result.best["beta"] == 0.01


FRAMES = [np.ones((5, 4))] * 3


@pytest.mark.parametrize(
    ("settings", "clips", "labels", "message"),
    [
        ({}, [[1, 2], [3, np.nan], [0, 1]], [0, 1, -1], "Row 1 of X holds NaN"),
        ({}, [*FRAMES[:2], np.full((2, 4), np.inf)], [0, 1, -1], "Frame 0 of clip 2 holds NaN"),
        ({}, [*FRAMES[:2], np.ones((4, 5))], [0, 1, -1], "Clip 2 has 5 features.* clip 0 has 4"),
        ({}, [*FRAMES[:2], np.ones((0, 4))], [0, 1, -1], "at least one frame"),
        ({}, FRAMES, [1, 1, -1], "only one class"),
        ({}, FRAMES, [-1, -1, -1], "Every label is -1"),
        ({}, FRAMES, [0, 1], "3 clips but y has 2"),
        ({}, FRAMES, ["a", "b", None], "Mark unlabelled clips -1"),
        ({}, FRAMES, ["a", "b", ""], "Mark unlabelled clips -1"),
        ({}, FRAMES, pd.array(["a", "b", None], "string"), "Mark unlabelled clips -1"),
        ({"streams": (3, 3)}, FRAMES, [0, 1, -1], "sum to 4"),
        ({"stream_weights": (1, 1)}, FRAMES, [0, 1, -1], "give 1 non-negative weights"),
        ({"lags": 17}, FRAMES, [0, 1, -1], "cannot exceed frames"),
        ({"solver": "adam"}, FRAMES, [0, 1, -1], "'solver' parameter"),
        ({"solver": "als"}, np.ones((9000, 2)), [0, 1] * 4500, "at most 8192 clips"),
        ({}, np.ones((2_000_000, 1)), np.arange(2_000_000) % 2, "the limit is 16"),
    ],
)
def test_bad_input_is_named(settings, clips, labels, message):
    with pytest.raises(ValueError, match=message):
        KGMA(**settings).fit(clips, labels)


def test_a_saved_model_predicts_the_same(tmp_path):
    clips, truth = sweeps()
    labels = np.array(["up", "down", "both", -1], object)[np.where(np.arange(45) < 6, truth, -1)]
    model = KGMA(streams=(2, 4), max_channels=3).fit(clips, labels)
    kgma_jax.save(model, tmp_path / "model.npz")
    loaded = kgma_jax.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict_proba(clips), model.predict_proba(clips))
    np.testing.assert_array_equal(loaded.predict(clips), model.predict(clips))
    assert loaded.get_params() == model.get_params()
    with pytest.raises(ValueError, match="fitted on a list of"):
        loaded.predict(np.ones((2, 6)))
    with pytest.raises(ValueError, match="5 features"):
        loaded.predict([np.ones((2, 5))])


def test_loading_refuses_pickles_other_versions_and_cut_files(tmp_path):
    path = tmp_path / "model.npz"
    np.savez(path, header=np.array([{}], object))
    with pytest.raises(ValueError, match=r"not a whole KGMA model.*allow_pickle=False"):
        kgma_jax.load(path)
    np.savez(path, header=np.bytes_(json.dumps({"format_version": 2})))
    with pytest.raises(ValueError, match="has format 2"):
        kgma_jax.load(path)
    path.write_bytes(path.read_bytes()[:100])
    assert not zipfile.is_zipfile(path)
    with pytest.raises(ValueError, match="not a whole KGMA model"):
        kgma_jax.load(path)
