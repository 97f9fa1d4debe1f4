import contextlib
import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sstap_jax import InputError
from sstap_jax.data.annotations import read_annotations
from sstap_jax.data.results import read_results, write_results
from sstap_jax.localisation.evaluation import evaluate_files
from sstap_jax.segments import Predictions, match_ids

TABLE = """video,start,end,label,subset
007,1.5,4.25,café,training
NA,61,3723.5,jump,testing
007,10,12,jump,training
quiet,,,,training
"""
EXPECTED = {
    "007": ([[1.5, 4.25], [10, 12]], ["café", "jump"], "training"),
    "NA": ([[61, 3723.5]], ["jump"], "testing"),
    "quiet": ([], [], "training"),
}
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def write(folder, text, name="table.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def plain(annotations):
    return {k: (x.segments.tolist(), x.labels.tolist(), x.subset) for k, x in annotations.items()}


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " , "),
        "My study,,,,\n\n" + TABLE.replace("\nNA", "\n,,,,\n\nNA"),
        TABLE.replace("video,start,end,label,subset", "File name,Start (s),END TIME,Class,Split"),
        TABLE.replace("training", "Training", 1).replace("12,jump,training", "12,jump,"),
        TABLE.replace("61,3723.5", "1:01,01:02:03.5"),
        TABLE.replace("61,3723.5", '61 s,"3,723.5"'),
        TABLE.replace(",", ";").replace(".", ",").replace("3723", "3.723"),
        TABLE.replace("007", "'007"),
        TABLE.replace("é", "e\u0301"),
        TABLE + "Total,72.5,3739.75,,\n",
        f"```csv\n{TABLE}```\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert plain(read_annotations(write(tmp_path, text))) == EXPECTED


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a;950;1,020", "row 2, column end: '1,020' could have decimals or thousands"),
        ("a;950;990\na;1.020;1.100", "'1.020' could have decimals"),
        ("a;1,5;1.020", "'1.020' could have decimals"),
        ("a;1;soon", "row 2, column end: 'soon' is not a number"),
        ("a;0:00:01:12;9", "is not a number"),
        ("a;1;1:75", "is not a number"),
        ("a;1;2\na;5;", "row 3 .* Give a start and an end"),
        ("a;5;2", "row 2 .* ends before it starts"),
        ("a;1;2\n;3;4", "row 3 .* Name the video"),
        ("a;1;2;train\na;3;4;test", "rows 2 and 3: video 'a' has more than one subset"),
        ("", "lists no video"),
    ],
)
def test_mistakes_in_a_table_are_placed(tmp_path, rows, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_annotations(write(tmp_path, f"video;start;end;subset\n{rows}\n"))


def test_three_decimals_after_a_comma(tmp_path):
    entry = read_annotations(write(tmp_path, "video;start;end\na;12,345;15,670"))["a"]
    assert entry.segments.tolist() == [[12.345, 15.67]]


def test_spans_and_durations_in_a_table(tmp_path):
    header = "video,start,end,labelled_from,labelled_to,duration\n"
    found = read_annotations(write(tmp_path, header + "a,1,2,0,10,90\na,,,50,,\nb,3,4,,,20"))
    assert found["a"].labelled_spans.tolist() == [[0, 10], [50, np.inf]]
    assert (found["a"].duration, found["b"].labelled_spans) == (90, None)
    lengths = read_annotations(write(tmp_path, "video,start,end,duration\na,10,12,2\nb,3,9,6"))
    assert [entry.duration for entry in lengths.values()] == [None, None]


def test_json_as_windows_saves_it(tmp_path):
    database = {
        name: {
            "subset": subset.title(),
            "annotations": [{"segment": x, "label": y} for x, y in zip(*columns, strict=True)],
        }
        for name, (*columns, subset) in EXPECTED.items()
    }
    text = "\ufeff" + json.dumps({"database": database}, indent=1, ensure_ascii=False)
    assert (
        plain(read_annotations(write(tmp_path, text.replace("\n", "\r\n"), "a.JSON"))) == EXPECTED
    )


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('"a": {"annotations": []}', "'a' stands twice"),
        ('"b": {"annotation": [{"segment": [1, 2]}]}', 'no "annotations"'),
        ('"b": {"annotations": [{"segment": [1, null]}]}', "'b': None is not a finite number"),
        ('"b": {"annotations": [{"start": 1}]}', 'needs a "segment"'),
        ('"b": {"annotations": [], "duration": 0}', "above 0"),
    ],
)
def test_mistakes_in_json_are_placed(tmp_path, entry, message):
    text = '{"database": {"a": {"annotations": []}, ' + entry + "}}"
    with pytest.raises(InputError, match=f"a.json.*{message}"):
        read_annotations(write(tmp_path, text, "a.json"))


def test_bmn_json_needs_its_subsets(tmp_path):
    entry = {"duration_second": 10, "duration_frame": 300, "feature_frame": 288, "annotations": []}
    text = json.dumps({"v_a": entry})
    with pytest.raises(InputError, match=r"video_info_new\.csv"):
        read_annotations(write(tmp_path, text, "anet_anno_action.json"))
    found = read_annotations(write(tmp_path, text, "anet_anno_val.json"))["v_a"]
    assert (found.subset, found.fps, found.feature_seconds) == ("validation", 30, 9.6)


def test_ids_are_matched_only_where_there_is_no_doubt():
    known = {"v_x", "x", "v_y", "007", "Clip", "take", "TAKE", "ab"}
    names = ["x", "y", "7", "videos\\clip.MP4", "Take", "v_ab", "xxab"]
    assert match_ids(names, known) == {
        "x": "x",
        "y": "v_y",
        "7": "007",
        "videos\\clip.MP4": "Clip",
        "v_ab": "ab",
    }


def test_ids_and_labels_stay_text_in_a_spreadsheet(tmp_path):
    names = ["007", "=1+1", "--1DO2V4K74", "1e5", "MAR-1", "TRUE", "'a", "@x", "NA", 'é,"x"']
    one = (np.array([[0.1, 2 / 3]]), np.array([1e-7]))
    results = {name: Predictions(*one, np.array([name], object)) for name in names}
    write_results(tmp_path / "r.csv", results | {"none": results["NA"].select(slice(0))})
    with (tmp_path / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))[:-1]
    expected = [f"'{name}" for name in names[:-2]] + names[-2:]
    assert [row["video"] for row in rows] == [row["label"] for row in rows] == expected
    again = read_results(tmp_path / "r.csv")
    assert len(again.pop("none").scores) == 0
    np.testing.assert_equal(again, results)


def test_thumos_text_holds_only_thumos_classes(tmp_path):
    found = Predictions(np.array([[0.0, 1]]), np.ones(1), np.array(["jump"], object))
    with pytest.raises(InputError, match="only its 20 classes"):
        write_results(tmp_path / "r.txt", {"a": found})
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="3 is not a THUMOS14 class"):
        read_results(write(tmp_path, "a 1 2 3 0.5", "r.txt"))


def test_results_in_frames_are_refused(project, tmp_path):
    results = write(tmp_path, "video,start,end,score\nc,300,540,1\nd,1800,2100,1")
    with pytest.raises(InputError, match=r"table\.csv: .* frames"):
        evaluate_files(project.config().data.annotations, results, "test")


def test_a_result_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "r.json").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InputError, match="the limit is 1,024"):
        read_results(tmp_path / "r.json")


def test_scoring_json_or_text_imports_neither_jax_nor_pandas(project, tmp_path):
    words = ["evaluate", "--subset=test", f"--annotations={project.config().data.annotations}"]
    words.append(f"--results={write(tmp_path, 'c 10 18 7 1', 'r.txt')}")
    code = f"import sys, sstap_jax.cli as c; c.main({words}); print(*sys.modules)"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "AUC" in shown
    assert not {"jax", "pandas"} & set(shown.split())


@SEEDED
@given(
    st.lists(st.integers(0, 10**7), min_size=2, max_size=2).map(sorted),
    st.sampled_from(["{s}.{ms}", "{s},{ms}", "{h}:{m:02}:{rest:02}.{ms}", "{mm}:{rest:02},{ms}"]),
)
def test_any_time_survives_any_spelling(tmp_path_factory, milliseconds, spelling):
    def spell(time):
        s, ms = time // 1000, f"{time % 1000:03}"
        return spelling.format(s=s, ms=ms, h=s // 3600, m=s // 60 % 60, mm=s // 60, rest=s % 60)

    text = "video;start;end\na;" + ";".join(map(spell, milliseconds))
    entry = read_annotations(write(tmp_path_factory.getbasetemp(), text))["a"]
    assert entry.segments.tolist() == [[time / 1000 for time in milliseconds]]


ENTRY = {"duration": 9, "fps": 30, "labelled_spans": [[0, 5]], "subset": "test"}
ITEMS = [{"segment": [1, 2.5], "label": "a", "score": 1}]
SAMPLES = [
    (read_annotations, "a.csv", TABLE),
    (read_annotations, "a.csv", "video,start,end,duration,fps,endFrame\na,1,2,9,,60\n"),
    (read_annotations, "a.json", json.dumps({"database": {"a": ENTRY | {"annotations": ITEMS}}})),
    (read_annotations, "Diving_val.txt", "video_validation_0000001 1.5 2\n"),
    (read_results, "r.json", json.dumps({"results": {"a": ITEMS}})),
    (read_results, "r.csv", "video,start,end,label,score\na,1,2,b,0.5\n"),
    (read_results, "r.txt", "a 1 2.5 7 0.5\n"),
]
PIECES = [*'",;:\t\n\r\0[]{}-.0é²', "", "null", "true", "NaN", "1e999", "9" * 400, '""', "[]", "{}"]


@pytest.mark.parametrize(("read", "name", "sample"), SAMPLES, ids=range(len(SAMPLES)))
@SEEDED
@given(data=st.data())
def test_damaged_files_end_in_a_result_or_a_clear_error(tmp_path_factory, read, name, sample, data):
    for _ in range(data.draw(st.integers(1, 2))):
        first = data.draw(st.integers(0, len(sample)))
        stop = first + data.draw(st.integers(0, 8))
        sample = sample[:first] + data.draw(st.sampled_from(PIECES)) + sample[stop:]
    try:
        found = read(write(tmp_path_factory.getbasetemp(), sample, name))
    except InputError as error:
        assert name in str(error)
    else:
        assert all(np.isfinite(x.segments).all() and x.segments.ndim == 2 for x in found.values())


@SEEDED
@given(
    st.sampled_from([*ENTRY, "annotations", "segment", "label"]),
    st.recursive(
        st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("segment"), inner),
        max_leaves=4,
    ),
)
def test_any_json_value_ends_in_a_result_or_a_clear_error(tmp_path_factory, key, value):
    entry = ENTRY | {"annotations": [ITEMS[0] | {key: value}]} | {key: value}
    path = write(tmp_path_factory.getbasetemp(), json.dumps({"database": {"a": entry}}), "a.json")
    with contextlib.suppress(InputError):
        found = read_annotations(path)["a"]
        assert found.segments.shape == (len(found.labels), 2)
