import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sstap_jax import Scores
from sstap_jax.data.batches import NO_SEGMENT
from sstap_jax.geometry import last_snippets
from sstap_jax.training import losses, perturbations, pretext

KEY = jax.random.PRNGKey(0)
DURATIONS, TIME = 12, 24
label_maps = jax.jit(lambda segments: losses.label_maps(segments, DURATIONS, TIME))


def labels_of(*segments):
    padded = [*segments, *[[NO_SEGMENT] * 2] * (3 - len(segments))]
    return jax.device_get(label_maps(np.array(padded, np.float32)))


@jax.jit
def loss_and_gradient(logits, labels, annotated):
    targets = losses.balance(labels, losses.covered(annotated, DURATIONS))
    return jax.value_and_grad(losses.supervised_loss)(logits, targets, 10.0, 1.0)


def random_logits(scale=1.0):
    random = np.random.default_rng(0)
    return Scores(*(scale * random.normal(size=x.shape).astype(np.float32) for x in labels_of()))


def test_whole_number_and_overlapping_segments_give_positives():
    labels = labels_of([4, 10], [7, 15])
    assert np.flatnonzero(labels.start).tolist() == [3, 4, 5, 6, 7, 8]
    assert np.flatnonzero(labels.end).tolist() == [8, 9, 10, 13, 14, 15]
    assert np.argwhere(labels.regression == 1).tolist() == [[5, 4], [7, 7]]
    assert labels.classification[5, 4] == labels.classification[7, 7] == 1
    assert labels.regression[2, 4] == 0.5


@pytest.mark.parametrize("segments", [[], [[5.1, 5.4]], [[0, TIME]]])
@pytest.mark.parametrize("annotated", [True, False])
def test_loss_and_gradients_are_finite(segments, annotated):
    known = np.full(TIME, annotated)
    loss, gradient = loss_and_gradient(random_logits(200), labels_of(*segments), known)
    assert np.isfinite(loss) and (loss > 0) == annotated
    assert all(np.isfinite(part).all() for part in gradient)


def test_supervised_loss_is_the_mean_of_bmns_sampled_one():
    labels, logits = labels_of([4, 14.5]), random_logits()
    valid = last_snippets(DURATIONS, TIME) < TIME
    start, end, regression, classification = (1 / (1 + np.exp(-x)) for x in logits)

    def balanced(p, y):
        return -(np.log(p[y == 1]).mean() + np.log(1 - p[y == 0]).mean()) / 2

    overlap, squares = labels.regression[valid], (regression - labels.regression)[valid] ** 2
    groups = [overlap > 0.7, (overlap > 0.3) & (overlap <= 0.7), overlap <= 0.3]
    expected = (
        balanced(start, labels.start)
        + balanced(end, labels.end)
        + balanced(classification[valid], labels.classification[valid])
        + 10 * np.mean([squares[group].mean() for group in groups]) / 2
    )
    assert loss_and_gradient(logits, labels, np.ones(TIME, bool))[0] == pytest.approx(
        expected, 1e-5
    )


def test_steps_that_were_not_annotated_are_not_background():
    annotated = np.arange(TIME) < 15
    gradient = loss_and_gradient(random_logits(), labels_of([4, 10]), annotated)[1]
    np.testing.assert_array_equal(gradient.start != 0, annotated)
    np.testing.assert_array_equal(gradient.classification != 0, last_snippets(DURATIONS, TIME) < 15)


@pytest.mark.parametrize("length", [TIME, 17])
def test_flipped_labels_are_the_labels_of_the_flipped_segments(length):
    flipped = jax.jit(perturbations.flip_scores)(labels_of([2.2, 9], [11, 17]), length)
    expected = labels_of([length - 9, length - 2.2], [length - 17, length - 11])
    valid = last_snippets(DURATIONS, TIME) < length
    for ours, theirs in zip(flipped, expected, strict=True):
        np.testing.assert_allclose(
            ours, theirs * (valid if ours.ndim == 2 else valid[0]), atol=1e-6
        )


@pytest.mark.parametrize(("channels", "each_way"), [(1, 0), (7, 1), (64, 2), (2048, 64)])
def test_shift_moves_as_many_channels_each_way(channels, each_way):
    ramp = np.tile(np.arange(1.0, 11)[:, None], channels)
    shifted = np.asarray(jax.jit(perturbations.shift, static_argnums=3)(KEY, ramp, 8, 1 / 16))
    moves = shifted[3] - ramp[3]
    assert (moves == 1).sum() == (moves == -1).sum() == each_way
    assert not shifted[8:].any() and not shifted[7, moves == 1].any()


def test_warp_keeps_features_labels_and_scores_aligned():
    @jax.jit
    def warped(key):
        edges = perturbations.warp_edges(key, TIME, 20, 0.01)
        segments = perturbations.warp_segments(jnp.array([[5.0, 14.0]]), edges)
        inside = (jnp.arange(TIME) >= 5) & (jnp.arange(TIME) < 14)
        scores = perturbations.warp_scores(labels_of([5, 14]), edges, 20)
        return edges, segments, perturbations.warp(inside * 1.0, edges), scores

    divergences = []
    for key in jax.random.split(KEY, 20):
        edges, [[start, end]], inside, (scores, sampled) = jax.device_get(warped(key))
        np.testing.assert_allclose(edges[[0, 20, 24]], [0, 20, 24], atol=1e-4)
        assert inside.sum() == pytest.approx(end - start, abs=0.2)
        valid = sampled & (last_snippets(DURATIONS, TIME) < 20)
        assert abs(scores.regression - labels_of([start, end]).regression)[valid].max() < 0.08
        divergences.append(np.mean(-np.log(np.diff(edges[:21]))))
    assert np.median(divergences) == pytest.approx(0.01, rel=0.2)


def test_clips_are_reordered_within_the_real_steps():
    steps = np.arange(9.0)[:, None]
    reorder = jax.jit(pretext.reorder_clips)
    assert reorder(steps, 7, np.array([2, 0, 1]))[:, 0].tolist() == [4, 5, 0, 1, 2, 3, 6, 7, 8]
    assert reorder(steps, 1, np.array([1, 0])).tolist() == steps.tolist()


@pytest.mark.parametrize("clips", [2, 3])
def test_a_head_that_reads_the_order_has_no_loss(clips):
    orders = jnp.array(list(itertools.permutations(range(clips))))
    features = jnp.repeat(jnp.arange(clips), 4)[:, None]

    def loss(key):
        def head(base, *_):
            return 50.0 * (orders == base[::4, 0]).all(axis=1)

        return pretext.order_loss(key, lambda x: x, head, features, 4 * clips, clips)

    assert jax.jit(jax.vmap(loss))(jax.random.split(KEY, 30)).max() < 1e-6


def test_copying_the_input_reconstructs_all_but_the_masked_share():
    features = jnp.ones((5000, 2))
    loss = pretext.reconstruction_loss(KEY, lambda x: x, lambda x, _: x, features, 4000, 0.3)
    assert loss == pytest.approx(0.3, abs=0.03)
