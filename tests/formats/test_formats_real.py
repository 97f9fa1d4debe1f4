"""Published files, read as they are. The counts are those that their authors state."""

import collections

import numpy as np
import pytest

from sstap_jax import InputError, load_config
from sstap_jax.data.annotations import read_annotations
from sstap_jax.data.results import read_results, write_results
from sstap_jax.data.split import split_videos
from sstap_jax.data.streams import find_features
from sstap_jax.localisation.evaluation import evaluate_files

THUMOS = {  # test videos
    "official": 213,
    "gtad": 213,
    "gtad/thumos_gt.json": 210,
    "actionformer/thumos14.json": 212,
    "opentad/thumos_14_anno.json": 211,
}


@pytest.fixture(scope="module")
def formats(real_data):
    return real_data("formats")


def instances(annotations):
    return collections.Counter(
        (name, label, *segment.round(3).tolist())
        for name, entry in annotations.items()
        for segment, label in zip(entry.segments, entry.labels, strict=True)
    )


def test_thumos_layouts_differ_only_as_is_known(formats):
    read = {x: instances(read_annotations(formats / "thumos14" / x)) for x in THUMOS}
    official = read["official"]
    assert official.total() == 3096 + 3457
    assert read["gtad"] == official
    for layout, dropped in [
        ("actionformer/thumos14.json", ()),
        ("opentad/thumos_14_anno.json", ("video_test_0000270",)),
        ("gtad/thumos_gt.json", ("video_test_0000270", "video_test_0001496")),
    ]:
        kept = {x: n for x, n in official.items() if x[1] != "Ambiguous" and x[0] not in dropped}
        if layout.startswith("opentad"):  # which also drops what starts after its video's end
            entries = read_annotations(formats / "thumos14" / layout)
            kept = {x: n for x, n in kept.items() if x[2] < entries[x[0]].duration}
        assert read[layout] == kept
    daps = instances(read_annotations(formats / "thumos14/gtad/thumos14_test_groundtruth.csv"))
    assert daps == {key: count for key, count in official.items() if "test" in key[0]}


@pytest.mark.parametrize("layout", THUMOS)
def test_thumos_trains_on_validation_videos_whatever_the_file_calls_them(formats, layout):
    split = split_videos(
        read_annotations(formats / "thumos14" / layout), load_config("thumos").data, seed=0
    )
    assert (len(split.labelled), len(split.scored)) == (200, THUMOS[layout])
    assert all(name.startswith("video_validation_") for name in split.labelled)


def test_gtad_tables_give_the_frame_rates_that_actionformer_states(formats):
    stated = read_annotations(formats / "thumos14/actionformer/thumos14.json")
    found = read_annotations(formats / "thumos14/gtad")
    differing = [x for x in stated if found[x].fps != pytest.approx(stated[x].fps, rel=2e-3)]
    assert differing == ["video_validation_0000666"]  # G-TAD counted its frames at 30 and not 25


@pytest.mark.parametrize(
    ("file", "labelled"), [("anet_anno_action.json", 9649), ("video_info_new_0.9.csv", 966)]
)
def test_bmn_layout_and_the_authors_label_splits(formats, file, labelled):
    annotations = read_annotations(formats / "activitynet/bmn" / file)
    split = split_videos(annotations, load_config("activitynet").data, seed=0)
    assert len(annotations) == 19228
    assert list(map(len, split[:3])) == [labelled, 9649 - labelled, 4728]
    assert not any(len(annotations[name].segments) for name in split.unlabelled)
    assert sum(len(annotations[name].segments) for name in split.scored) == 7293


def test_stpn_scores_the_same_in_every_result_format(formats, tmp_path):
    truth, stpn = formats / "thumos14/gtad/thumos_gt.json", formats / "results/stpn"
    files = [stpn / "results.json", stpn / "results.txt", tmp_path / "r.csv", tmp_path / "r.txt"]
    for path in files[2:]:
        write_results(path, read_results(files[0]))
    for path in files:
        scores = evaluate_files(truth, path, "test").scores
        # By ActivityNet's own evaluation code.
        assert [scores["mAP@0.3"], scores["mAP@0.7"]] == pytest.approx([34.698245, 4.988368])


def test_the_kits_samples(formats, capsys):
    results, official = formats / "results", formats / "thumos14/official"
    assert "video_test_0000001" in read_results(results / "Run-1-det.txt")
    evaluate_files(official, results / "Run-2-det.txt", "training", "thumos")
    assert "end before they start" in capsys.readouterr().err
    assert read_results(results / "sample_detection_prediction.json")["JDg--pjY5gg"].scores == [1]
    with pytest.raises(InputError, match='needs a "segment"'):
        read_results(results / "sample_classification_prediction.json")


def test_bmn_feature_tables(formats):
    for name, streams in find_features([formats / "features/bmn-csv"]).items():
        expected = np.loadtxt(formats / f"features/bmn-csv/{name}.csv", delimiter=",", skiprows=1)
        np.testing.assert_allclose(np.load(streams.npy()), expected, rtol=1e-6)


def test_every_file_loads_or_is_named_in_an_error(formats):
    loaded = set()
    for path in formats.rglob("*.*"):
        for read in (read_annotations, read_results):
            if (
                read is read_annotations
                and path.parent.name == "bmn"
                and "action_" not in path.name
            ):
                continue  # read above
            try:
                assert read(path)
                loaded.add(path.name)
            except InputError as error:
                assert path.name in str(error)
    assert {"activity_net.v1-2.json", "gt.json", "Diving_val.txt", "val_Annotation.csv"} <= loaded
