import json
import subprocess
import sys

import numpy as np
import pytest

from sstap_jax import InputError, evaluate
from sstap_jax.cli import main
from sstap_jax.geometry import tiou
from sstap_jax.metrics import average_precision, recall_curve
from sstap_jax.segments import Annotation, Predictions


def entry(*rows, spans=None):
    segments = np.array([row[:2] for row in rows], float).reshape(-1, 2)
    spans = spans and np.array(spans, float)
    return Annotation(segments, np.array([row[2] for row in rows], object), labelled_spans=spans)


def found(*rows):
    table = np.array([row[:3] for row in rows], float).reshape(-1, 3)
    return Predictions(table[:, :2], table[:, 2], np.array([row[3] for row in rows], object))


def random_case(seed):
    random = np.random.default_rng(seed)

    def rows(count):
        starts = random.integers(0, 30, count)
        ends = starts + random.integers(1, 9, count)
        return list(
            zip(starts, ends, random.random(count), random.choice(["a", "b"], count), strict=True)
        )

    truth = {
        f"v{i}": entry(*((a, b, label) for a, b, _, label in rows(random.integers(1, 9))))
        for i in range(8)
    }
    return truth, {f"v{i}": found(*rows(random.integers(1, 260))) for i in range(1, 10)}


TRUTH = {"a": entry((0, 10, "run"), (20, 30, "jump")), "b": entry((5, 9, "run"))}
PERFECT = {"a": found((0, 10, 0.9, "run"), (20, 30, 0.8, "jump")), "b": found((5, 9, 0.7, "run"))}


def test_the_published_scores_of_stpn(real_data, capsys):
    folder = real_data("formats")
    truth, results = folder / "thumos14/gtad/thumos_gt.json", folder / "results/stpn/results.json"
    main(["evaluate", f"--annotations={truth}", f"--results={results}", "--subset=Test", "--json"])
    scores = json.loads(capsys.readouterr().out)
    expected = {
        "AR@1": 0.727877, "AR@5": 4.910903, "AR@10": 8.680157, "AR@100": 18.565388,
        "AUC": 15.774086, "mAP@0.3": 34.698245, "mAP@0.4": 26.061965, "mAP@0.5": 17.704753,
        "mAP@0.6": 10.088601, "mAP@0.7": 4.988368, "videos": 210, "instances": 3311,
    }  # fmt: skip
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(4))
def test_recall_matches_mmaction2(seed, monkeypatch):
    pytest.importorskip("mmengine", reason="needs the peers extra")
    from mmaction.evaluation.functional import average_recall_at_avg_proposals

    monkeypatch.setattr(np, "trapz", np.trapezoid, raising=False)
    truth, results = random_case(seed)
    del truth["v0"]  # it cannot score a video that has no proposals
    thresholds = np.linspace(0.5, 0.95, 10)
    recall, _, _, area = average_recall_at_avg_proposals(
        {name: one.segments for name, one in truth.items()},
        {name: np.column_stack(one[:2]) for name, one in results.items()},
        sum(len(one.scores) for one in results.values()),
        100,
        thresholds.astype(np.float32),  # its tIoU is float32
    )
    curve = recall_curve(truth, results, thresholds)
    np.testing.assert_allclose(curve.recall, recall, atol=1e-6)
    assert 100 * curve.area == pytest.approx(area, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_precision_matches_a_walk_down_the_ranking(seed):
    truth, results = random_case(seed)
    ours = average_precision(truth, results, np.array([0.6, 0.3]))
    for label, (index, threshold) in zip("ab", enumerate([0.6, 0.3]), strict=True):
        free = {name: list(one.segments[one.labels == label]) for name, one in truth.items()}
        total, hits = sum(map(len, free.values())), []
        ranking = [
            (-score, name, segment)
            for name, one in results.items()
            for segment, score, _ in zip(*one.select(one.labels == label), strict=True)
        ]
        for _, name, segment in sorted(ranking):
            overlaps = [tiou(segment, instance) for instance in free.get(name, [])]
            hits.append(max(overlaps, default=0) >= threshold)
            if hits[-1]:
                del free[name][np.argmax(overlaps)]
        precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
        expected = sum(precision[rank:].max() for rank in np.flatnonzero(hits)) / total
        assert ours[label][index] == pytest.approx(expected)


def test_duplicate_and_empty_instances_count():
    truth = {"a": entry((0, 10, "run"), (0, 10, "run"), (4, 4, "run"), (0, 0, "run"))}
    scores = evaluate(truth, {"a": found((0, 10, 1, "run"))}).scores
    assert (scores["instances"], scores["AR@100"], scores["mAP"]) == (4, 50, 25)


@pytest.mark.parametrize(("ours", "theirs"), [("v_", ""), ("", "v_"), ("v_", "v_")])
def test_ids_match_with_and_without_their_prefix(ours, theirs):
    truth = {ours + name: one for name, one in TRUTH.items()}
    assert (
        evaluate(truth, {theirs + name: one for name, one in PERFECT.items()}).scores["mAP"] == 100
    )


def test_ids_that_differ_only_by_the_prefix_stay_apart():
    truth, results = ({"x": source["a"], "v_x": source["b"]} for source in (TRUTH, PERFECT))
    assert evaluate(truth, results).scores["mAP"] == 100
    assert evaluate(truth, {"x": results["x"]}).class_ap == {"jump": 100, "run": 50}


def test_results_for_other_videos_only_are_an_error():
    with pytest.raises(InputError, match="No video of the results"):
        evaluate(TRUTH, {"xya": PERFECT["a"]})


def test_missing_predictions_are_misses_and_absent_classes_are_left_out():
    evaluation = evaluate(TRUTH, {"a": found((0, 10, 0.9, "run"), (0, 10, 1, "swim"))})
    assert evaluation.class_ap == {"jump": 0, "run": 50}
    assert evaluation.scores["AR@100"] == pytest.approx(100 / 3)


@pytest.mark.parametrize("results", [{}, {"a": found()}])
def test_no_predictions_score_zero(results):
    scores = evaluate(TRUTH, results).scores
    assert scores["mAP"] == scores["AUC"] == scores["AR@100"] == 0


def test_what_was_not_annotated_is_not_scored():
    truth = {"a": entry((0, 10, "run"), (70, 80, "run"), spans=[[0, 50]])}
    scores = evaluate(truth, {"a": found((55, 60, 1, "run"), (0, 10, 0.5, "run"))}).scores
    assert (scores["instances"], scores["mAP"]) == (1, 100)


def test_the_thumos_protocol():
    truth = {"a": entry((0, 10, "run"), (20, 30, "Ambiguous"))}
    results = {"a": found((20, 30, 0.9, "run"), (0, 5.5, 0.8, "run"))}
    scores = evaluate(truth, results, protocol="thumos").scores
    assert scores["instances"] == 1
    assert scores["AR@1000"] == pytest.approx(100 * 2 / 11)
    assert scores["mAP"] == pytest.approx(50 * 3 / 5)


def test_evaluate_shows_its_counts_and_does_not_import_jax(tmp_path):
    database = {"a": {"subset": "test", "annotations": [{"segment": [0, 1], "label": "[red]x"}]}}
    (tmp_path / "a.json").write_text(json.dumps({"database": database}))
    (tmp_path / "r.json").write_text(json.dumps({"results": {}}))
    code = "import sys, sstap_jax.cli; sstap_jax.cli.main(); assert 'jax' not in sys.modules"
    words = ["evaluate", f"--annotations={tmp_path}/a.json", f"--results={tmp_path}/r.json"]
    done = subprocess.run(
        [sys.executable, "-c", code, *words, "--per-class"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "protocol: activitynet, videos: 1, instances: 1" in done.stdout
    assert "[red]x" in done.stdout
