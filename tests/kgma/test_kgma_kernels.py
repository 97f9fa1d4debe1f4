import numpy as np
import pytest
from scipy.linalg import subspace_angles

import kgma_jax
from kgma_jax import PointSettings, StreamKernel, grassmann_points, kernel_matrix
from kgma_jax.points import lagged_subspace, resample


def subspaces(count, rank, dim=12, seed=0):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(count, dim, rank)))[0].mT


def from_angles(left, right):
    cosines = np.cos([[subspace_angles(a.T, b.T) for b in right] for a in left])
    projection, canonical = (cosines**2).sum(axis=2), cosines.max(axis=2)
    return {"projection": projection, "canonical": canonical, "combined": projection + canonical}


@pytest.mark.parametrize("kernel", ["projection", "canonical", "combined"])
@pytest.mark.parametrize("ranks", [(1, 1), (3, 2)])
def test_kernels_match_principal_angles(kernel, ranks, float64):
    left, right = subspaces(7, ranks[0]), subspaces(5, ranks[1], seed=1)
    expected = from_angles(left, right)[kernel]
    np.testing.assert_allclose(kernel_matrix(left, right, kernel), expected, atol=1e-12)


def test_float32_kernel_holds_where_angles_nearly_coincide():
    points = subspaces(8, 5)
    points[1:4] = np.linalg.qr((points[0] + 1e-3 * points[1:4]).mT)[0].mT
    expected = from_angles(points, points)["combined"]
    np.testing.assert_allclose(kernel_matrix(points), expected, atol=5e-6)


def test_tiles_join_up():
    lines = subspaces(600, 1)
    cosines = np.abs(lines[:, 0] @ lines[:, 0].T)
    np.testing.assert_allclose(kernel_matrix(lines), cosines**2 + cosines, atol=1e-5)
    part = kernel_matrix(lines[500:], lines)
    np.testing.assert_allclose(part, (cosines**2 + cosines)[500:], atol=1e-5)


def test_streams_are_a_weighted_sum():
    rgb, flow = subspaces(6, 1), subspaces(6, 1, seed=1)
    expected = 2 * from_angles(rgb, rgb)["combined"] + 0.5 * from_angles(flow, flow)["combined"]
    np.testing.assert_allclose(StreamKernel("combined", (2, 0.5))([rgb, flow]), expected, atol=1e-5)


def test_lagged_subspace_spans_the_leading_singular_vectors_of_the_windows():
    clip = np.random.default_rng(0).normal(size=(10, 4))
    windows = np.array([clip[start : start + 3].ravel() for start in range(8)])
    expected = np.linalg.svd(windows)[2][:2]
    assert (
        subspace_angles(np.asarray(lagged_subspace(clip, 3, 2), float).T, expected.T).max() < 1e-4
    )


def test_lags_tell_a_clip_from_its_reverse():
    clip = np.cumsum(np.random.default_rng(0).normal(size=(30, 6)), axis=0)

    def similarity(lags):
        points = grassmann_points([clip, clip[::-1]], PointSettings(lags=lags))
        return kernel_matrix(points, kernel="projection")[0, 1]

    assert similarity(lags=1) == pytest.approx(5, abs=1e-3)
    assert similarity(lags=8) < 4


def test_short_and_constant_clips_keep_only_the_dimensions_that_they_span():
    frames = np.random.default_rng(0).normal(size=(500, 6))
    clips = [np.zeros((9, 6)), frames[:1], np.tile(frames[0], (40, 1)), frames[:2], frames]
    points = grassmann_points(clips)
    for point, rank in zip(points, (0, 1, 1, 2, 5), strict=True):
        np.testing.assert_allclose(point @ point.T, np.diag(np.arange(5) < rank), atol=1e-5)
    assert kernel_matrix(points)[1, 2] == pytest.approx(2, abs=1e-5)


def test_new_lengths_compile_nothing():
    random = np.random.default_rng(0)
    grassmann_points([random.normal(size=(5, 6))])
    compiled = lagged_subspace._cache_size()
    grassmann_points([random.normal(size=(length, 6)) for length in range(1, 101)])
    assert lagged_subspace._cache_size() == compiled


def test_resampling_interpolates_and_skips_no_frame():
    clip = np.random.default_rng(0).normal(size=(5, 1))
    expected = np.interp(np.linspace(0, 4, 16), np.arange(5), clip[:, 0])
    np.testing.assert_allclose(resample(clip, 16)[:, 0], expected, atol=1e-6)
    assert resample(np.eye(200), 16).any(axis=0).all()


def test_power_normalisation():
    normalised = kgma_jax.power_normalize(np.array([[9.0, -16.0], [0.0, 0.0]]))
    np.testing.assert_allclose(normalised, [[0.6, -0.8], [0, 0]])


def test_only_non_negative_vectors_are_power_normalised_unasked():
    values = np.random.default_rng(0).normal(size=(9, 4))
    assert kgma_jax.fit_frame_map(np.abs(values)).power_norm
    assert not kgma_jax.fit_frame_map(values).power_norm
    assert not kgma_jax.fit_frame_map([np.abs(values)]).power_norm
    assert kgma_jax.fit_frame_map(values, power_norm=True).power_norm


def test_opposite_vectors_do_not_share_a_point():
    vectors = np.array([[1.0, 2.0], [-1.0, -2.0]] * 5)
    points = grassmann_points(vectors, frame_map=kgma_jax.fit_frame_map(vectors))
    np.testing.assert_allclose(kernel_matrix(points)[0, :2], [2, 0], atol=1e-5)


def test_narrowing_frames_loses_nothing_that_fits():
    random = np.random.default_rng(0)
    mixing = random.normal(size=(6, 40))
    clips = [random.normal(size=(length, 6)) @ mixing for length in range(10, 20)]
    wide, narrow = (
        grassmann_points(clips, frame_map=kgma_jax.fit_frame_map(clips, max_channels=most))
        for most in (40, 6)
    )
    assert narrow.shape[2] < wide.shape[2] / 5
    np.testing.assert_allclose(kernel_matrix(narrow), kernel_matrix(wide), atol=1e-3)
