import numpy as np
import pytest

from sstap_jax import InputError
from sstap_jax.data.batches import Batches, Sampling
from sstap_jax.data.dataset import load_dataset
from sstap_jax.data.framing import choose_framing

AUTOMATIC = {"data.window": None, "model.max_duration": None}


def prepare(recordings, changes=(), **sampling):
    config = recordings.config(changes)
    dataset = load_dataset(config)
    framing = choose_framing(config, dataset, dataset.labelled + dataset.unlabelled)
    sampling = Sampling(**{"labelled": 4, "unlabelled": 2, "background_share": 0.5} | sampling)
    return dataset, framing, Batches(dataset.labelled, dataset.unlabelled, framing, sampling, 0)


def names(videos):
    return {video.name for video in videos}


def test_label_draws_are_seeded_nested_and_hide_the_rest(recordings):
    recordings.fill(training=10, snippets=30)

    def labelled(fraction, seed):
        dataset = load_dataset(recordings.config({"data.label_fraction": fraction, "seed": seed}))
        assert len(dataset.labelled) + len(dataset.unlabelled) == 10
        assert all(video.annotation is None for video in dataset.unlabelled)
        return names(dataset.labelled)

    assert len(labelled(0.3, 0)) == 3
    assert labelled(0.3, 0) < labelled(0.6, 0) < labelled(1.0, 0)
    assert labelled(0.3, 0) != labelled(0.3, 1)
    with pytest.raises(InputError, match="rounds to no video"):
        labelled(0.01, 0)


def test_self_training_draws_only_windows_that_nobody_annotated_whole(recordings):
    recordings.fill()
    _, _, batches = prepare(recordings, unknown_only=True)
    assert not batches.has_unlabelled and len(batches(0).length) == 4

    recordings.add("begun", labelled_spans=[[0, 30]])
    _, _, batches = prepare(recordings, unknown_only=True)
    annotated = np.concatenate([batches(step).annotated[4:] for step in range(10)])
    assert annotated.any() and annotated.mean() < 0.5


def test_held_out_videos_replace_the_test_subset_and_are_not_trained_on(recordings):
    dataset, *_ = prepare(recordings.fill(), {"data.holdout_fraction": 0.25})
    [held_out] = names(dataset.scored)
    assert held_out.startswith("train")
    assert held_out not in names(dataset.labelled + dataset.unlabelled)


def test_annotations_without_subsets_are_scored_on_a_holdout(recordings):
    dataset, *_ = prepare(recordings.fill(training=10, testing=0, subset=None))
    assert (len(dataset.labelled), len(dataset.scored)) == (8, 2)


@pytest.mark.parametrize("adopt", [True, False])
def test_videos_without_an_entry_are_adopted_only_if_asked(recordings, adopt):
    del recordings.fill().add("extra").database["extra"]
    dataset, *_ = prepare(recordings, {"data.adopt_unlabelled": adopt})
    assert names(dataset.unlabelled) == ({"extra"} if adopt else set())
    assert any("Adopted" in note and "extra" in note for note in dataset.notes) == adopt


def test_standardisation_is_that_of_the_training_videos(recordings):
    recordings.fill()
    np.save(recordings.features("test0"), np.load(recordings.features("test0")) + 100)
    _, framing, _ = prepare(recordings)
    training = np.concatenate([np.load(recordings.features(f"train{i}")) for i in range(4)])
    np.testing.assert_allclose(framing.mean, training.mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(framing.deviation, training.std(axis=0), rtol=1e-5)


def test_segments_lie_on_their_features_at_any_frame_rate(recordings):
    recordings.add("pal", seconds=1 / 25).add("ntsc", seconds=1 / 30).add("x", subset="testing")
    dataset, _, batches = prepare(recordings, {"data.standardise": False}, jitter=True)
    assert dataset.snippet_seconds is None
    for batch in map(batches, range(6)):
        for features, segments in zip(batch.features[:4], batch.segments, strict=False):
            middles = np.arange(32)[:, None] + 0.5
            inside = ((middles > segments[:, 0]) & (middles < segments[:, 1])).any(axis=1)
            np.testing.assert_array_equal(features.mean(axis=1) > 0.45, inside)


def test_a_batch_depends_on_the_step_alone(recordings):
    first, second = (prepare(recordings.fill(), jitter=True)[2] for _ in range(2))
    in_order = [first(step) for step in range(30)]
    for ours, theirs in zip(second(29), in_order[29], strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert not np.array_equal(in_order[28].features, in_order[29].features)
    assert second(0, multiple=4).length.tolist() == [32] * 6 + [0, 0]


def test_videos_of_every_length_are_used(recordings):
    for snippets in (1, 7, 100, 13_500):
        recordings.add(f"v{snippets}", snippets, duration=None)
    _, _, batches = prepare(
        recordings.add("x", subset="testing"), {"data.snippet_seconds": 0.5}, labelled=900
    )
    assert set(batches(0).length.tolist()) == {1, 7, 32}


def test_only_the_labelled_spans_are_annotated(recordings):
    recordings.add("part", 32, labelled_spans=[[0, 12]]).add("x", subset="testing")
    batch = prepare(recordings)[2](0)
    assert batch.annotated.sum(axis=1).tolist() == [24] * 4 + [0] * 2
    assert (batch.segments[4:] < 0).all()


def test_overlapping_spans_that_cover_a_recording_leave_nothing_of_it_unlabelled(recordings):
    recordings.add("all", 33, duration=16.1, labelled_spans=[[5, 16.1], [0, 9], [1, 2]])
    dataset, _, batches = prepare(recordings.add("x", subset="testing"), unknown_only=True)
    assert dataset.labelled[0].annotated_seconds == pytest.approx(16.1)
    assert not batches.has_unlabelled


def test_a_recording_without_segments_is_trained_on_as_background(recordings):
    recordings.add("busy", 32).add("idle", 20, annotations=[]).add("x", subset="testing")
    batch = prepare(recordings)[2](0)
    assert sorted(batch.annotated[:4].sum(axis=1)) == [20, 20, 32, 32]


@pytest.mark.parametrize(("length", "expected"), [(10, (48, 16, 1)), (300, (144, 64, 5))])
def test_the_window_follows_the_labelled_segments(recordings, length, expected):
    recordings.add("a", 1000, annotations=[{"segment": [5, 5 + length / 2]}])
    _, framing, _ = prepare(recordings.add("x", subset="testing"), AUTOMATIC)
    assert (framing.window, framing.max_duration, framing.snippets_per_step) == expected
