import dataclasses

import jax
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

from sstap_jax import NmsSettings, Scores, chunks, init_state, load_config, soft_nms, train_step
from sstap_jax.data.batches import NO_SEGMENT, Window
from sstap_jax.training.losses import label_maps
from sstap_jax.training.pseudo_labels import BudgetedLabels, ConfidentLabels
from sstap_jax.training.recipes import LabelCounts, build_method, build_recipe
from sstap_jax.training.views import View

KEY = jax.random.PRNGKey(0)
SIZES = ("base_width", "proposal_width", "matching_width", "map_width", "bins")


def recipe_for(changes):
    config = load_config("custom", {f"model.{x}": 4 for x in SIZES} | changes)
    return build_recipe(config, 8, LabelCounts(segments=2, steps=1))


def awkward_batch(channels):
    """No action; one 0.3 steps long; an unlabelled video of one step; an empty filler."""
    length = np.array([16, 11, 1, 0], np.int32)
    real = np.arange(16) < length[:, None]
    segments = np.full((4, 2, 2), NO_SEGMENT, np.float32)
    segments[1, 0] = 5.1, 5.4
    features = np.random.default_rng(0).normal(size=(4, 16, channels)) * real[..., None]
    return Window(features.astype(np.float32), length, segments, real & (length > 1)[:, None])


@pytest.mark.parametrize(
    ("changes", "channels", "names"),
    [
        ({"method": "supervised", "model.groups": 4}, 2048, set()),
        ({"method": "mean_teacher", "model.groups": 4}, 6, {"consistency"}),
        ({"method": "pseudo_label", "pseudo_label.confidence": 0.1}, 1024, {"pseudo_labels"}),
        ({"method": "ji", "model.name": "gtad"}, 7, {"consistency"}),
        (
            {"method": "sstap", "sstap.clips": 3},
            7,
            {"consistency", "flip", "reconstruction", "order"},
        ),
        ({"method": "sstap_plus"}, 7, {"consistency", "pseudo_labels"}),
    ],
)
def test_each_method_takes_a_finite_step_on_an_awkward_batch(changes, channels, names):
    recipe = recipe_for(changes)
    batch = jax.device_put(awkward_batch(channels))
    state, _ = train_step(recipe, init_state(recipe, KEY, 16, channels), batch)
    before, compiled = jax.device_get(state), train_step._cache_size()
    with jax.transfer_guard("disallow"):
        state, losses = train_step(recipe, state, batch)
    assert train_step._cache_size() == compiled

    assert losses.keys() == {"loss", "supervised", *names}
    assert all(0 < loss < np.inf for loss in jax.device_get(losses).values())
    state = jax.device_get(state)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))
    for part, old in before.student.items():
        moved = jax.tree.map(lambda a, b: (a != b).any(), old, state.student[part])
        assert any(jax.tree.leaves(moved)), part

    def is_the_average(teacher, old, student):
        share = 4 / 5 if changes["method"] == "sstap_plus" else 20 / 21
        np.testing.assert_allclose(teacher, old + share * (student - old), atol=1e-6)

    jax.tree.map(is_the_average, state.teacher, before.teacher, state.student["backbone"])


def test_each_part_of_sstap_has_a_switch():
    parts = {"shift": "consistency", "flip": "flip", "reconstruction": "reconstruction"}
    off = {"method": "sstap"} | {f"sstap.{part}": False for part in [*parts, "order"]}
    supervised = build_method(load_config("custom", {"method": "supervised"}))
    assert build_method(load_config("custom", off)) == supervised
    assert not supervised.uses_unlabelled
    for part, term in parts.items():
        method = build_method(load_config("custom", off | {f"sstap.{part}": True}))
        assert [one.name for one in method.terms] == ["supervised", term]
        assert bool(method.perturbation.shifted_share) == (part == "shift")


def test_pseudo_labels_are_the_teachers_confident_segments_where_nothing_is_annotated():
    labels = jax.device_get(label_maps(np.array([[3.0, 9.0]]), 8, 16))
    teacher = Scores(*(np.stack([x, 0.3 * x, x]) for x in labels))
    annotated = np.repeat([[False], [False], [True]], 16, axis=1)
    windows = Window(None, np.full(3, 16), None, annotated)
    prepare = jax.jit(ConfidentLabels().prepare, static_argnums=2)
    targets = prepare(View(windows, windows, None), teacher, 8)
    np.testing.assert_array_equal(targets.labels.regression[0], labels.regression)
    assert not targets.labels.regression[1].any() and not targets.weights.start[2].any()


def test_sstap_plus_is_the_default_and_without_unlabelled_video_is_augmented():
    assert load_config("custom").method == "sstap_plus" and load_config("thumos").method == "sstap"
    counts = LabelCounts(any_unlabelled=False)
    augmented = build_method(load_config("custom", {"method": "augmented"}))
    assert build_method(load_config("custom"), counts) == augmented


@pytest.mark.parametrize(
    ("budget", "expected", "doubted"), [(0.5, [], [2]), (1.2, [0, 2], []), (2, [0, 2], [1])]
)
def test_the_budget_goes_to_the_best_segments_and_the_next_are_left_open(budget, expected, doubted):
    labels = jax.device_get(label_maps(np.array([[3.0, 9.0]]), 8, 16))
    teacher = Scores(*(np.stack([0.4 * x, 0.1 * x, 0.9 * x, x]) for x in labels))
    annotated = np.repeat([[False], [False], [False], [True]], 16, axis=1)
    windows = Window(None, np.full(4, 16), None, annotated)
    term = BudgetedLabels(action_rate=0.99 * budget / 48, doubt=0.5)
    targets = jax.jit(term.prepare, static_argnums=2)(View(windows, windows, None), teacher, 8)
    assert [row for row in range(4) if targets.labels.regression[row].any()] == expected
    for row in expected:
        np.testing.assert_allclose(targets.labels.regression[row], labels.regression, atol=1e-6)
    taught = ~annotated
    taught[doubted, 3:9] = False
    np.testing.assert_array_equal(targets.weights.start > 0, taught)


@pytest.fixture
def as_accelerator(monkeypatch):
    """Takes the paths of GPUs and TPUs. Another name makes another recipe, which is traced anew."""

    def switch(recipe):
        monkeypatch.setattr(chunks, "on_cpu", lambda: False)
        return dataclasses.replace(recipe, model=recipe.model.clone(name="accelerated"))

    return switch


def test_an_accelerators_accumulated_step_is_the_cpus(as_accelerator):
    recipe = recipe_for({"method": "mean_teacher", "model.groups": 4})
    states = [init_state(recipe, KEY, 16, 6) for _ in range(2)]
    on_cpu = train_step(recipe, states[0], awkward_batch(6))
    halves = dataclasses.replace(as_accelerator(recipe), accumulation=2)
    accumulated = train_step(halves, states[1], awkward_batch(6))
    for ours, theirs in zip(
        *(jax.tree.leaves((x.optimiser, y)) for x, y in (on_cpu, accumulated)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_bfloat16_keeps_float32_weights_and_about_the_same_gradient():
    recipe = recipe_for({"method": "supervised", "model.groups": 4})
    coarse = dataclasses.replace(recipe, model=recipe.model.clone(dtype="bfloat16"))
    moments = []
    for one in (recipe, coarse):
        state, _ = train_step(one, init_state(recipe, KEY, 16, 2048), awkward_batch(2048))
        assert {leaf.dtype.name for leaf in jax.tree.leaves(state.student)} == {"float32"}
        moments.append(ravel_pytree(optax.tree.get(state.optimiser, "mu"))[0])
    assert 1e-4 < np.linalg.norm(moments[1] - moments[0]) / np.linalg.norm(moments[0]) < 0.1


@pytest.mark.parametrize(
    ("method", "backbone", "dtype"),
    [("sstap_plus", "bmn", "float32"), ("sstap", "gtad", "bfloat16")],
)
def test_the_step_lowers_for_tpu_and_cuda(method, backbone, dtype, as_accelerator):
    changes = {"method": method, "model.name": backbone, "model.dtype": dtype}
    recipe = as_accelerator(recipe_for(changes))
    state = init_state.eval_shape(recipe, KEY, 16, 6)
    exported = jax.export.export(train_step, platforms=["tpu", "cuda"])(
        recipe, state, awkward_batch(6)
    )
    text = exported.mlir_module()
    assert exported.platforms == ("tpu", "cuda") and "stablehlo.convolution" in text
    assert ("xbf16>" in text) == (dtype == "bfloat16")


def test_the_decoder_lowers_for_tpu_and_cuda():
    decode = jax.jit(jax.vmap(lambda *x: soft_nms(*x, NmsSettings(voting=0.9))))
    candidates = np.zeros((2, 500, 2), np.float32), np.zeros((2, 500), np.float32)
    exported = jax.export.export(decode, platforms=["tpu", "cuda"])(*candidates)
    assert [x.shape for x in exported.out_avals] == [(2, 100, 2), (2, 100)]
