import numpy as np
import pytest

av = pytest.importorskip("av", reason="needs the video extra")

from sstap_jax.video.decode import VideoError, open_video  # noqa: E402


def read(path, seconds=1.0, frames=4):
    with open_video(path) as reader:
        return np.stack(list(reader.snippets(seconds, frames, np.asarray))), reader.duration


def frame_numbers(snippets):
    return np.rint(snippets.mean(axis=(2, 3, 4)) / 5).astype(int).ravel()


@pytest.mark.parametrize(
    ("name", "codec", "offset"),
    [("a.mp4", "libx264", 0), ("a.mkv", "libx264", 0), ("a.webm", "libvpx", 0),
     ("a.mts", "libx264", 600), ("12:30 é.mov", "libx264", 0)],
)  # fmt: skip
def test_a_variable_frame_rate_is_sampled_by_time(ramp, tmp_path, name, codec, offset):
    times = np.concatenate([np.arange(20) / 20, [1.3, 3.9], 4 + np.arange(22) / 10])
    snippets, duration = read(ramp(tmp_path / name, times + offset, codec=codec))
    moments = (np.arange(7 * 4) + 0.5) / 4
    np.testing.assert_array_equal(frame_numbers(snippets), np.searchsorted(times, moments) - 1)
    assert duration == pytest.approx(6.2, abs=0.1)


def test_a_video_of_one_frame_gives_one_snippet(ramp, tmp_path):
    assert read(ramp(tmp_path / "a.mp4", [0]), seconds=2)[0].shape == (1, 4, 32, 48, 3)


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_rotated_video_is_upright_as_in_opencv(footage, tmp_path, degrees):
    cv2 = pytest.importorskip("cv2", exc_type=ImportError)
    picture = np.zeros((32, 48, 3), np.uint8)
    picture[:16, :16, 0] = 255
    path = footage.render(tmp_path / "a.mov", [(0, picture), (0.1, picture)], rotation=degrees)
    shown = cv2.VideoCapture(str(path)).read()[1][..., ::-1]
    ours = read(path)[0][0, 0]
    assert ours.shape == shown.shape and ours[4, 4, 0] < 50
    assert abs(ours.astype(int) - shown).mean() < 2


def test_wide_pixels_are_made_square(ramp, tmp_path):
    assert read(ramp(tmp_path / "a.mp4", pixel_aspect=2))[0].shape[2:] == (32, 96, 3)


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})]
)
def test_a_file_that_was_cut_off_is_refused(footage, tmp_path, name, options):
    noise = np.random.default_rng(0).integers(256, size=(100, 32, 48, 3), dtype=np.uint8)
    path = footage.render(tmp_path / name, zip(np.arange(100) / 10, noise, strict=True), **options)
    assert len(read(path)[0]) == 10
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(VideoError, match=f"Cannot read .*{name}"):
        read(path)


def test_sound_that_outlasts_the_picture_is_no_fault(tmp_path):
    def write(path, with_picture):
        with av.open(str(path), "w") as container:
            sound = container.add_stream("pcm_s16le", rate=8000, layout="mono")
            if with_picture:
                video = container.add_stream("libx264", rate=1, width=32, height=32)
                for _ in range(2):
                    container.mux(video.encode(av.VideoFrame(32, 32)))
                container.mux(video.encode())
            frame = av.AudioFrame.from_ndarray(np.zeros((1, 80_000), np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = 8000, 0
            container.mux(sound.encode(frame))
        return path

    assert read(write(tmp_path / "a.mkv", True))[1] == pytest.approx(2)
    with pytest.raises(VideoError, match="no video track"):
        read(write(tmp_path / "b.mkv", False))


def test_times_that_cannot_be_right_are_refused(ramp, tmp_path):
    with pytest.raises(VideoError, match="lasts 50 hours; the limit is 48"):
        read(ramp(tmp_path / "long.mkv", [0, 50 * 3600]))
    joined = tmp_path / "joined.ts"
    joined.write_bytes(2 * ramp(tmp_path / "a.ts").read_bytes())
    with pytest.raises(VideoError, match="jump back"):
        read(joined)
