"""Label tables, split lists and feature files as people save them."""

import numpy as np
import pytest

from sstap_jax.errors import InputError
from sstap_jax.recognition.dataset import ClipSet, draw, hold_out, join
from sstap_jax.recognition.features import Features, read_features
from sstap_jax.recognition.labels import read_labels
from sstap_jax.tables import read_table

CLEAN = "clip,label,subset\n007,run,training\nNA,None,training\nc,,training\nd,run,testing\n"
FEATURES = Features(["007", "NA", "c", "d"], np.eye(4))


def read(tmp_path, text, features=FEATURES, adopt=True):
    path = tmp_path / "labels.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    split, _ = join(features, read_labels(path, 1), adopt)
    return [dict(zip(subset.names, subset.labels, strict=True)) for subset in split]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        'My "labels, 2026\n\n' + CLEAN.replace("\nc", "\n\n,,\nc"),
        CLEAN.replace("clip,label", "CLIP,Label").replace("training", "Train"),
        CLEAN.replace("d,run", '"D.avi","run"').replace("007", "7"),
        CLEAN.replace("007", "7.0").replace("d,run", "clips/d.avi.npy,run"),
        CLEAN.replace("007", "'007"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("c,,training", "c,-1,training"),
        CLEAN.replace("c,,training", "c"),
        CLEAN.replace("c,,training\n", ""),
        CLEAN + CLEAN,
        CLEAN + "d,Run,testing",
        ",subset,label,clip\n0,test,run,d\n1,train,run,007\n2,train,None,NA\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text, tmp_path):
    assert read(tmp_path, text) == [{"007": "run", "NA": "None", "c": "-1"}, {"d": "run"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column named clip, label"),
        (CLEAN.replace("label", "action"), "no column named label"),
        (CLEAN.replace("subset", "label"), "two columns are named label"),
        (CLEAN.replace("subset", "split"), "Rename the column split to subset"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        (CLEAN.replace("None", "run, fast"), "row 3: there are more cells"),
        (CLEAN.replace("None", '"run'), "quote that is never closed"),
        (CLEAN.replace("None", "\x1b[32mrun"), "row 3: the label .* control character"),
        (CLEAN.replace("testing", "tseting"), "row 5: the subset is 'tseting'"),
        (CLEAN.replace("testing", ""), "row 5: the subset is ''"),
        ("Title\n" + CLEAN + "\ne,run,testing", "row 8: there are no features for 'e'"),
        (CLEAN + "007,run,testing", "row 6: the clip '007' has another label or subset in .*row 2"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_quoted_cells_keep_their_separators(tmp_path):
    (tmp_path / "t.csv").write_text('Video Name;note\n"a;b";"say ""hi"""\n')
    table = read_table(tmp_path / "t.csv", ["video_name"], ["note", "absent"])
    assert table.to_dict("index") == {2: {"video_name": "a;b", "note": 'say "hi"'}}


def test_names_that_differ_only_in_zeros_stay_apart(tmp_path):
    features = Features(["007", "07"], np.eye(2))
    assert read(tmp_path, "clip,label\n07,a\n007,b", features)[0] == {"007": "b", "07": "a"}
    with pytest.raises(InputError, match="no features for '7'"):
        read(tmp_path, "clip,label\n7,a", features)


def test_an_empty_cell_is_not_row_zero(tmp_path):
    features = Features(["0", "1"], np.eye(2))
    assert read(tmp_path, "clip,label\n00,a\n1,b", features)[0] == {"0": "a", "1": "b"}
    with pytest.raises(InputError, match="row 2: there are no features for ''"):
        read(tmp_path, "clip,label\n,a\n1,b", features)


def test_unlisted_clips_are_left_out_unless_adopted(tmp_path):
    assert "c" not in read(tmp_path, CLEAN.replace("c,,training\n", ""), adopt=False)[0]


def test_hmdb51_lists(tmp_path):
    (tmp_path / "brush_hair_test_split1.txt").write_text("#1_a;[b].avi 1 \nb.avi 2 \nc.avi 0 \n")
    (tmp_path / "run_test_split1.txt").write_text("d.avi 1 \n")
    (tmp_path / "run_test_split2.txt").write_text("d.avi 2 \n")
    features = Features(["#1_a;[b]", "b.avi", "c", "d"], np.eye(4))
    (training, testing), _ = join(features, read_labels(tmp_path, 1), adopt=True)
    assert training.names.tolist() == ["#1_a;[b]", "d"]
    assert training.labels.tolist() == ["brush_hair", "run"]
    assert testing.names.tolist() == ["b.avi"]
    with pytest.raises(InputError, match="holds neither CLASS_test_split3"):
        read_labels(tmp_path, 3)
    (tmp_path / "run_test_split2.txt").write_text("d.avi 2\ne.avi 3\n")
    with pytest.raises(InputError, match=r"split2.txt, line 2: 'e.avi 3'"):
        read_labels(tmp_path, 2)


def test_ucf101_lists(tmp_path):
    (tmp_path / "trainlist01.txt").write_bytes(b"YoYo/v_YoYo_g08_c01.avi 101\r\n\r\n")
    (tmp_path / "testlist01.txt").write_bytes(b"Archery/v_Archery_g01_c01.avi\r\n")
    assert read_labels(tmp_path, 1).drop(columns="place").to_numpy().tolist() == [
        ["v_YoYo_g08_c01.avi", "YoYo", "training"],
        ["v_Archery_g01_c01.avi", "Archery", "testing"],
    ]
    (tmp_path / "testlist01.txt").write_bytes(b"")
    with pytest.raises(InputError, match=r"testlist01\.txt is empty"):
        read_labels(tmp_path, 1)


def test_vectors_in_class_folders_are_pooled_clips(tmp_path):
    for index, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / f"{name}1.npy", np.eye(2)[index])
    names, clips = read_features(tmp_path)
    assert (names, clips.tolist()) == (["a1", "b1"], [[1, 0], [0, 1]])


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[1, 2, 3], [1, np.nan, 3]]), "a.npy, row 1, holds NaN"),
        (np.array([1, np.inf, 3]), "a.npy holds NaN"),
        (np.ones((3, 9)), "a.npy has 9 features a row, but most of the others have 3. Transpose"),
        (np.ones((0, 3)), r"a.npy has shape \(0, 3\)"),
    ],
)
def test_a_bad_feature_file_is_named(array, message, tmp_path):
    for name, values in {"a": array, "b": np.ones((5, 3)), "c": np.ones((6, 3))}.items():
        np.save(tmp_path / f"{name}.npy", values)
    with pytest.raises(InputError, match=message):
        read_features(tmp_path)


def clip_set(**counts):
    labels = np.repeat([*counts, "-1"], [*counts.values(), 4])
    return ClipSet(np.arange(len(labels)), np.eye(len(labels)), labels)


def tally(clips):
    return dict(zip(*np.unique(clips.labels, return_counts=True), strict=True))


def test_draws_are_capped_nested_and_seeded():
    clips = clip_set(a=40, b=8, c=1)
    few, more, other = draw(clips, 3, 30, 0), draw(clips, 5, 30, 0), draw(clips, 3, 30, 1)
    assert tally(few) == {"a": 3, "b": 3, "c": 1, "-1": 27 + 5 + 4}
    assert set(few.names[few.labelled]) < set(more.names[more.labelled])
    assert set(few.names[few.labelled]) != set(other.names[other.labelled])
    np.testing.assert_array_equal(few.clips.argmax(axis=1), few.names)


def test_holding_out_leaves_each_class_a_label():
    training, held = hold_out(clip_set(a=10, b=2, c=1), 0.2, seed=0)
    assert tally(held) == {"a": 2, "b": 1}
    assert tally(training) == {"a": 8, "b": 1, "c": 1, "-1": 4}
