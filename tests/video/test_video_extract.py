import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sstap_jax
from sstap_jax.cli import main
from sstap_jax.formats.extracted import read_record

SOURCE = "def grey(frames):\n    return frames.mean(axis=(1, 2, 3))\n"


class Counting:
    """An encoder that gives each frame's grey level, and is interrupted after `most` snippets."""

    def __init__(self, most=np.inf):
        self.calls, self.most = 0, most

    def __call__(self, frames):
        if self.calls == self.most:
            raise KeyboardInterrupt
        self.calls += 1
        return frames.mean(axis=(1, 2, 3))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(SOURCE)
    return tmp_path


def extract(*words):
    main(["extract", "--encoder=mine.py:grey", "--output=out", *words])


def test_features_are_plain_arrays_that_know_their_origin(ramp, here):
    ramp(here / "videos/a.b.MP4")
    extract("--snippet-seconds=0.8", "videos")
    assert [path.name for path in Path("out").iterdir()] == ["a.b.npy"]
    levels = np.load("out/a.b.npy").ravel()
    np.testing.assert_allclose(levels, 5 * np.minimum(np.arange(56), 49), atol=2)
    record = read_record(Path("out/a.b.npy"))
    assert (record.snippet_seconds, record.duration) == (0.8, pytest.approx(5))
    assert record.encoder.startswith("grey@") and Path(record.video).samefile("videos/a.b.MP4")

    content = Path("out/a.b.npy").read_bytes()
    for changed, message in (
        (content.replace(b'"format_version": 1', b'"format_version": 2'), "Upgrade"),
        (content[:-20], "damaged"),
    ):
        Path("changed.npy").write_bytes(changed)
        with pytest.raises(sstap_jax.InputError, match=message):
            read_record(Path("changed.npy"))


def test_it_goes_on_from_the_snippet_at_which_it_stopped(ramp, here):
    videos = [ramp(here / "a.mp4"), ramp(here / "b.mp4", step=4)]
    whole = sstap_jax.extract(videos, "whole", encoder=Counting())
    with pytest.raises(KeyboardInterrupt):
        sstap_jax.extract(videos, "out", encoder=Counting(most=8))
    assert [path.name for path in Path("out").glob("*.npy")] == ["a.npy"]
    [unfinished] = Path("out").glob(".*")
    unfinished.write_bytes(unfinished.read_bytes()[:-5])  # as if killed within a write
    for expected in (3, 0):
        resumed = sstap_jax.extract(videos, "out", encoder=(encoder := Counting()))
        assert encoder.calls == expected
    assert resumed["b"].read_bytes() == whole["b"].read_bytes()
    assert not unfinished.exists()


def test_a_moved_video_is_not_extracted_again_and_a_changed_one_is(ramp, here):
    sstap_jax.extract([ramp(here / "old/a.mp4")], "out", encoder=Counting())
    shutil.copytree("old", "new", copy_function=shutil.copy)
    sstap_jax.extract(["new"], "out", encoder=Counting(most=0))
    assert Path(read_record(Path("out/a.npy")).video).samefile("new/a.mp4")
    sstap_jax.extract([ramp(here / "new/a.mp4", step=1)], "out", encoder=Counting())
    assert np.load("out/a.npy").max() == pytest.approx(49, abs=2)


def test_a_corrupt_video_is_named_and_the_others_finish(ramp, here, capsys):
    for name in "ad":
        ramp(here / f"videos/{name}.mp4")
    Path("videos/b.mp4").write_text("not a video")
    Path("videos/c.mov").touch()
    with pytest.raises(SystemExit, match=r"Could not read videos.b\.mp4, videos.c\.mov"):
        extract("videos")
    assert "b.mp4: Invalid data" in capsys.readouterr().err
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.npy", "d.npy"]


def test_nothing_else_is_overwritten(ramp, here):
    extract(str(ramp(here / "a.mp4")))
    np.save("out/b.npy", np.ones((3, 2)))
    ramp(here / "b.mp4"), ramp(here / "other/a.mkv", step=1)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    for words, message in (
        (["b.mp4"], "not written by extract"),
        (["other"], "belongs to another video"),
        (["a.mp4", "other"], "Rename one"),
        (["--snippet-seconds=2", "a.mp4"], "with snippets of 1 s"),
        (["--snippet-seconds=nan", "a.mp4"], "from 0.04 to 3600"),
        (["--encoder=mine.py:gray", "a.mp4"], "must define gray"),
        (["--encoder=nowhere", "a.mp4"], "neither a folder"),
        (["out"], "holds no video"),
        (["c.mp4"], "no file or folder"),
    ):
        with pytest.raises(SystemExit, match=message):
            extract(*words)
    Path("mine.py").write_text(SOURCE.replace("mean", "max"))
    with pytest.raises(SystemExit, match="was made by grey@"):
        extract("a.mp4")
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


@pytest.mark.parametrize(
    "encoder",
    [
        lambda x: x[0, 0],
        lambda x: [np.nan],
        lambda x: np.ones(1 + x.max()),
        int,
        sstap_jax.Encoder("unprepared", np.ravel, prepare=lambda x: x.reshape(7, 11, 13)),
    ],
)
def test_a_faulty_encoder_is_blamed_and_not_the_video(ramp, here, encoder):
    with pytest.raises(sstap_jax.InputError, match="The encoder"):
        sstap_jax.extract([ramp(here / "a.mp4")], "out", encoder=encoder)


def test_both_real_clips_extract(footage, real_data, here):
    encoder = sstap_jax.Encoder("corner", np.ravel, 2, lambda picture: picture[:2, :2])
    files = sstap_jax.extract([real_data("videos")], "out", encoder=encoder)
    found = {name: (len(np.load(x)), read_record(x).duration) for name, x in files.items()}
    assert found == {
        "bottle-detection": (40, pytest.approx(1189 / (179 / 6))),
        "one-by-one-person-detection": (140, pytest.approx(1394 / 10)),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory_does_not_grow_with_the_length(footage, tmp_path):
    pictures = ((i / 10, np.full((180, 320, 3), i, np.uint8)) for i in range(100))
    short = footage.render(tmp_path / "short.mp4", pictures)
    long = footage.repeat(short, tmp_path / "long.mp4", 40)  # 690 MB of decoded frames
    script = """if True:
        import sys, sstap_jax
        from benchmarks.footage import peak_megabytes
        for video in sys.argv[2:]:
            sstap_jax.extract([video], sys.argv[1], encoder=lambda frames: frames[:, 0, 0, 0])
            print(peak_megabytes())"""
    command = [sys.executable, "-c", script, tmp_path, short, long]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2])
    after_short, after_long = map(float, printed.split())
    assert len(np.load(tmp_path / "long.npy")) == 400
    assert after_long - after_short < 10
