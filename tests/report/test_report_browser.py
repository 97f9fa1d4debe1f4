"""Drives the page in headless Chromium."""

import dataclasses
import shutil

import numpy as np
import pytest

from benchmarks.report import QUIET, generate, write_timelines
from sstap_jax.data.videos import Video
from sstap_jax.report.prediction import report_clips, report_segments
from sstap_jax.segments import Annotation, Predictions

MARKUP = "</script><script>window.ran=1</script><img src=x onerror='window.ran=1'>"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the browser extra")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as started:
        yield started.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, tmp_path):
    """Fails the test on a script error, a blocked resource, or a request that leaves `tmp_path`."""
    page, faults, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    assert page.evaluate("window.ran") is None
    page.close()
    assert not faults
    assert requests and all(x.startswith((tmp_path.as_uri(), "blob:", "data:")) for x in requests)


@pytest.fixture
def recordings():
    """At the best threshold, 0.35, `good` has two right segments and MARKUP a right and a wrong."""

    def named(*names):
        return np.array(names, object)

    truth = Annotation(np.array([[1, 3], [6, 8.0]]), named("wave", MARKUP))
    videos = [Video(name, np.zeros((10, 1)), 10, 1.0, 10.0, truth) for name in ("good", MARKUP)]
    segments = np.array([[1, 3], [6, 7], [4, 5.0]])
    found = {
        "good": Predictions(segments, np.array([0.9, 0.5, 0.2]), named("wave", MARKUP, "wave")),
        MARKUP: Predictions(segments[:2], np.array([0.8, 0.6]), named("wave", "wave")),
    }
    return videos, found


def names(page):
    return page.locator(".video h3").evaluate_all("all => all.map(x => x.firstChild.textContent)")


def test_the_threshold_and_filters_choose_what_is_shown(page, recordings, tmp_path):
    write_timelines(tmp_path / "report.html", *recordings)
    page.goto((tmp_path / "report.html").as_uri())
    assert names(page) == [MARKUP, "good"]
    assert page.inner_text("#threshold-value") == "0.3500"
    assert page.inner_text("#totals") == "3 right, 1 wrong, 1 missed. Precision 75.0%, recall 75.0%"
    for level, counts in (("0", [5, 2, 1]), ("8500", [1, 0, 3]), ("8000", [2, 0, 2])):
        page.fill("#threshold", level)
        kinds = ".found .segment", ".found .wrong", ".truth .missed"
        assert [page.locator(kind).count() for kind in kinds] == counts

    track, segment = (page.locator(x).first.bounding_box() for x in (".found", ".found .segment"))
    assert (segment["x"] - track["x"]) / track["width"] == pytest.approx(0.1, abs=0.002)
    assert segment["width"] / track["width"] == pytest.approx(0.2, abs=0.002)

    page.select_option("#class", label=MARKUP)
    assert page.locator(".segment").all_inner_texts() == [MARKUP, MARKUP]
    page.fill("#search", "GOO")
    assert names(page) == ["good"]


def test_a_click_plays_the_segment(page, recordings, tmp_path):
    pytest.importorskip("av", reason="needs the video extra")
    from benchmarks.footage import render

    pictures = ((i / 10, np.full((32, 48, 3), 2 * i, np.uint8)) for i in range(100))
    path = render(tmp_path / "my videos/#1 100%.webm", pictures, "libvpx")
    (good, other), found = recordings
    videos = [
        dataclasses.replace(good, footage=path),
        dataclasses.replace(other, footage=path / "x"),
    ]
    write_timelines(tmp_path / "run/report.html", videos, found)
    page.goto((tmp_path / "run/report.html").as_uri())
    player = page.locator("video")

    watch = """video => {
        const at = (event) => new Promise(done => {
            video.addEventListener(event, () => done(video.currentTime));
        });
        window.watched = Promise.all([at("seeking"), at("pause")]);
    }"""
    for label, (start, end) in (("0:06.0", (6, 7)), ("0:01.0", (1, 3))):
        player.evaluate(watch)
        page.locator(".video", has_text="good").locator(".found").get_by_title(label).click()
        sought, stopped = page.evaluate("watched")
        assert sought == pytest.approx(start, abs=0.3) and end <= stopped < 10
    page.click("#close")
    page.locator(".truth .segment").first.click()
    assert page.inner_text("#playing").startswith(MARKUP) and player.is_hidden()


def test_a_prediction_takes_videos_that_the_user_chooses(page, recordings, tmp_path):
    videos = [dataclasses.replace(video, annotation=None) for video in recordings[0]]
    report_segments(tmp_path, tmp_path / "found.csv", videos, recordings[1])
    page.goto((tmp_path / "found.report.html").as_uri())
    assert page.inner_text("#totals") == "4 found" and not page.locator(".truth").count()
    (tmp_path / "Good.MP4").write_text("not a video")
    page.set_input_files("#files", tmp_path / "Good.MP4")
    page.locator(".video", has_text="playable").locator(".segment").first.click()
    page.get_by_text("cannot play").wait_for()
    assert page.inner_text("#playing").startswith("good: ")


def test_clips_are_listed_least_certain_first(page, tmp_path):
    clips = {
        "a": {"label": "sit", "probability": 0.9},
        MARKUP: {"label": MARKUP, "probability": 0.4},
    }
    report_clips(tmp_path, tmp_path / "found.json", clips)
    page.goto((tmp_path / "found.report.html").as_uri())
    cells = page.locator("table").last.locator("td").all_inner_texts()
    assert cells == [MARKUP, MARKUP, "40.0", "a", "sit", "90.0"]


def test_only_one_page_of_5000_videos_is_drawn(page, tmp_path):
    write_timelines(tmp_path / "report.html", *generate(5000, 2))
    page.goto((tmp_path / "report.html").as_uri())
    page.select_option("#order", "name")
    page.click("#next")
    assert names(page) == [f"video {index}" for index in range(20, 40)]
    assert page.inner_text("#position") == "Videos 21 to 40 of 5,000"
