import jax
import numpy as np
import pytest

from sstap_jax import NmsSettings, Scores, soft_nms
from sstap_jax.data.videos import Framing, Video, resample
from sstap_jax.detection import decode, maps
from sstap_jax.detection.detector import Detector
from sstap_jax.geometry import last_snippets, overlapping_pairs, tiou
from sstap_jax.models.backbone import Backbone
from sstap_jax.training.losses import label_maps

nms = jax.jit(soft_nms, static_argnums=2)


class Oracle(Backbone):
    """Returns the label maps of the segment whose ends, from each step, are its two channels."""

    def window(self, features, length):
        steps = jax.numpy.arange(len(features))[:, None]
        segments = jax.numpy.where(steps < length, features + steps, -1e4)
        labels = label_maps(segments, self.max_duration, len(features))
        labels = labels._replace(classification=labels.regression)
        return Scores(*(jax.scipy.special.logit(x.clip(1e-6, 1 - 1e-6)) for x in labels))


def oracle_detector():
    framing = Framing(32, 16, 1, np.zeros(2, np.float32), np.ones(2, np.float32))
    settings = NmsSettings(count=60, sigma=0.1)
    return Detector(Oracle(16), {}, framing, decode.Scoring(), settings, settings, 1)


def oracle_features(steps, segments):
    features = np.full((steps, 2), -1e4, np.float32)
    for start, end in segments:
        near = np.arange(max(int(start) - 2, 0), min(int(end) + 3, steps))
        features[near] = np.array([start, end]) - near[:, None]
    return features


def random_segments(count, seed=0):
    random = np.random.default_rng(seed)
    starts = random.uniform(0, 80, count)
    return np.column_stack([starts, starts + random.uniform(1, 20, count)])


@pytest.mark.parametrize("seconds", [1 / 25, 1 / 30, 1 / 5, 0.8])
def test_label_maps_decode_to_the_ground_truth(seconds):
    # From the first step, across a window's edge, across a stretch's edge, to the last step.
    truth = np.array([[0, 5], [26.3, 39.8], [100.6, 110.2], [507, 519], [1090, 1101]])
    found = oracle_detector().propose(oracle_features(1101, truth), seconds)
    best = np.sort(found[: len(truth), :2], axis=0)
    np.testing.assert_allclose(best, truth * seconds, atol=seconds / 2)
    assert found[len(truth), 2] < 0.05 * found[len(truth) - 1, 2]


def test_any_length_stays_inside_its_video_with_one_compilation():
    detector, sizes = oracle_detector(), set()
    for steps in (1, 7, 100, 13_500):
        found = detector.propose(oracle_features(steps, [[0, 1]]), 0.5)
        assert found[0, :2].tolist() == [0, 0.5]
        assert (found[:, 0] < found[:, 1]).all() and found[:, 1].max() <= steps / 2
        assert (np.diff(found[:, 2]) <= 0).all()
        sizes.add((maps._probabilities._cache_size(), decode._suppress._cache_size()))
    assert len(sizes) == 1


def test_a_long_recording_keeps_all_its_actions():
    truth = np.arange(0, 6000, 20)[:, None] + [3, 14]
    found = oracle_detector().propose(oracle_features(6000, truth), 1.0)
    np.testing.assert_array_equal(np.sort(found[: len(truth), :2], axis=0), truth)


def test_soft_nms_by_hand():
    segments = np.array([[0, 4], [2, 4], [10, 12], [0, 0]], np.float32)
    kept, scores = nms(segments, np.array([0.9, 0.8, 0.5, 0]), NmsSettings(4, sigma=0.25))
    assert kept[:3].tolist() == [[0, 4], [10, 12], [2, 4]]
    np.testing.assert_allclose(scores, [0.9, 0.5, 0.8 / np.e, 0], rtol=1e-6)


def test_voting_takes_the_weighted_mean_of_close_candidates():
    segments = np.array([[0, 20], [0, 21], [0, 30]], np.float32)
    kept, _ = nms(segments, np.array([0.6, 0.2, 0.5]), NmsSettings(1, voting=0.95))
    np.testing.assert_allclose(kept, [[0, 20.25]])


@pytest.mark.filterwarnings("ignore")
def test_soft_nms_matches_mmaction2():
    pytest.importorskip("mmengine", reason="needs the peers extra")
    from benchmarks.peer import import_mmaction

    import_mmaction()
    from mmaction.models.localizers.utils import soft_nms as peer_soft_nms

    segments, scores = random_segments(400), np.random.default_rng(1).random(400)
    expected = peer_soft_nms(np.column_stack([segments / 100, scores]), 0.4, 0.5, 0.9, 100)[:100]
    kept, lowered = nms(segments, scores, NmsSettings(100, 0.4, 0.5, 0.4), 100.0)
    np.testing.assert_allclose(np.column_stack([kept / 100, lowered]), expected, atol=1e-5)


def test_peaks_only_keeps_peaks_high_values_and_the_videos_ends():
    curve = np.array([0.01, 0.1, 0.05, 0.6, 0.9, 0.02, 0.01])
    cells = (last_snippets(1, 7) < 7) * 1.0
    scores = decode.cell_scores(Scores(curve, cells[0], cells, cells), decode.Scoring(1, 1, True))
    assert np.flatnonzero(scores).tolist() == [0, 1, 3, 4]


def test_overlapping_pairs_are_those_of_the_full_matrix():
    first, second = random_segments(60), np.r_[random_segments(30, 1), [[5, 5], [9, 3]]]
    matrix = np.zeros((60, 32))
    rows, columns, overlaps = overlapping_pairs(first, second)
    matrix[rows, columns] = overlaps
    np.testing.assert_array_equal(matrix, tiou(first[:, None], second))


def test_resampling_pools_and_interpolates():
    ramp = np.arange(12.0)[:, None]
    assert resample(ramp, 3, 1, 4)[:, 0].tolist() == [4, 7, 10]
    assert resample(ramp, 0.5, 0, 4)[:, 0].tolist() == [0, 0.25, 0.75, 1.25]


def test_a_rescaled_video_is_one_window_over_its_whole_duration():
    framing = Framing(100, 100, None, np.zeros(1, np.float32), np.ones(1, np.float32))
    video = Video("v", np.arange(250.0)[:, None], 250, 0.4, 100.0)
    features, length = framing.read_window(video, 0)
    assert (framing.window_starts(video), length, framing.step_seconds(video)) == ([0], 100, 1.0)
    np.testing.assert_allclose(features[1:-1, 0], np.arange(1, 99) * 2.5 + 0.75, atol=1e-4)
