import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from benchmarks.report import generate
from sstap_jax.metrics import PROTOCOLS, evaluate
from sstap_jax.report import analysis, plots, timelines
from sstap_jax.report.page import Page, write_page
from sstap_jax.segments import Annotation, Predictions

THRESHOLDS = PROTOCOLS["activitynet"].recall_thresholds


def labels(text):
    return np.array(list(text), object)


def test_matching_by_hand():
    truth = Annotation(
        np.array([[0, 10], [20, 30], [40, 50.0]]), labels("aba"), labelled_spans=np.array([[0, 60]])
    )
    # A near copy, the better one, a wrong class, tIoU 0.4, and one outside the annotated part.
    segments = np.array([[0, 10], [1, 10], [20, 30], [40, 44], [70, 80.0]])
    found = Predictions(segments, np.array([0.6, 0.7, 0.9, 0.5, 0.8]), labels("aaaaa"))
    matching = analysis.match(truth, found)
    assert matching.hits.tolist() == [False, True, False, False, False]
    assert matching.scored.tolist() == [True, True, True, True, False]
    assert matching.found_at.tolist() == [0.7, -np.inf, -np.inf]
    assert analysis.match(truth, found._replace(labels=None)).found_at.tolist()[:2] == [0.7, 0.9]


def test_no_threshold_has_a_better_f1_than_the_chosen_one():
    videos, found = generate(3, 40)
    found = {name: one._replace(scores=one.scores.round(2)) for name, one in found.items()}

    def f1(threshold):
        kept = [one.select(one.scores >= threshold) for one in found.values()]
        hits = sum(
            analysis.match(x.annotation, y).hits.sum() for x, y in zip(videos, kept, strict=True)
        )
        return 2 * hits / (sum(len(one.scores) for one in kept) + 24)

    best = analysis.best_threshold([analysis.match(x.annotation, found[x.name]) for x in videos])
    assert f1(best) == max(map(f1, np.arange(101) / 100)) > 0


def test_recall_by_length_adds_up_to_the_evaluators():
    random, truth, found = np.random.default_rng(0), {}, {}
    for name in "abcd":
        segments = np.cumsum([random.uniform(0, 99, 30), 2 ** random.uniform(-1, 6, 30)], axis=0).T
        truth[name] = Annotation(segments, labels("a" * 30))
        near = segments[random.integers(30, size=100)] + random.normal(size=(100, 2))
        found[name] = Predictions(near, random.random(100))
    binned, scores = analysis.length_recall(truth, found, THRESHOLDS), evaluate(truth, found).scores
    lengths = np.concatenate([np.diff(entry.segments) for entry in truth.values()])
    assert binned.instances.tolist() == np.histogram(lengths, binned.edges)[0].tolist()
    for budget, recall in binned.recall.items():
        mean = 100 * np.average(recall, weights=binned.instances)
        assert mean == pytest.approx(scores[f"AR@{budget}"])
    assert binned.recall[100][0] < 0.2 < 0.7 < binned.recall[100][-1]
    heights = [bar.get_height() for bar in plots.recall_by_length(binned).axes[0].patches]
    np.testing.assert_allclose(heights, 100 * np.concatenate(list(binned.recall.values())))


def test_plots_show_their_data():
    features = np.random.default_rng(0).normal(size=(9, 4))
    [image] = plots.feature_similarity({"Input": features}, (2, 11)).axes[0].images
    np.testing.assert_allclose(image.get_array(), 1 - cdist(features, features, "cosine"))

    log = [{"step": step, "loss": step, "step_seconds": 1} for step in range(1, 801)]
    [line] = plots.loss_curves(log).axes[0].lines
    np.testing.assert_allclose(line.get_xydata(), np.arange(2, 801, 2)[:, None] - [0, 0.5])

    axes = plots.class_precision({str(value): value for value in range(90)}).axes[0]
    assert [bar.get_width() for bar in axes.patches] == [*range(20), *range(70, 90)]


def test_any_name_gives_a_valid_picture(tmp_path):
    names = ["<script>", "$\\nope$", "走る", "a\x07b", "_a"]
    segments = np.arange(10.0).reshape(5, 2)
    figures = {
        "classes": plots.class_precision(dict.fromkeys(names, 50.0)),
        "timeline": plots.timeline(Predictions(segments, np.ones(5), np.array(names, object))),
    }
    write_page(tmp_path / "page.html", Page("title", figures=figures))
    images = re.findall('base64,([^"]+)', (tmp_path / "page.html").read_text("utf-8"))
    texts = [set(ElementTree.fromstring(base64.b64decode(image)).itertext()) for image in images]
    assert texts[0] & texts[1] >= {"<script>", "$\\nope$", "走る", "a b", "_a"}


def test_a_large_page_keeps_the_best_scores(monkeypatch, tmp_path):
    monkeypatch.setattr(timelines, "MOST_SEGMENTS", 50)
    videos, found = generate(4, 100)
    matchings = {x.name: analysis.match(x.annotation, found[x.name]) for x in videos}
    data = timelines.timeline_data(videos, found, matchings, 0.0, tmp_path)
    kept = sorted(score for video in data["videos"] for score in video["found"]["scores"])
    best = np.sort(np.concatenate([one.scores for one in found.values()]))[-50:]
    np.testing.assert_allclose(np.array(kept) / data["scale"], best, atol=1e-4)
    assert 0 < data["lowest"] == data["threshold"] <= kept[0]
