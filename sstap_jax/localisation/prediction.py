"""Predicts with a trained run."""

import contextlib
from pathlib import Path

from sstap_jax import hosts
from sstap_jax.console import console, progress
from sstap_jax.data.results import check_result_suffix, write_results
from sstap_jax.data.sources import annotation_files
from sstap_jax.data.streams import find_features
from sstap_jax.detection.detector import Detector
from sstap_jax.errors import InputError
from sstap_jax.files import read_json, refuse_overwriting
from sstap_jax.localisation import classes, gathering, store
from sstap_jax.localisation.inputs import read_inputs
from sstap_jax.report.prediction import report_segments
from sstap_jax.video.encoder import EncoderChoice
from sstap_jax.video.extraction import refuse_failures
from sstap_jax.workdir import read_config

_RUN_FILES = """config.json data.json weights.npz classes.json classifier.npz metrics.jsonl
    proposals.json detections.json results.json class_ap.json threshold.json""".split()


def load(workdir: Path) -> Detector:
    config = read_config(workdir)
    return classes.load(config, workdir, store.load_proposer(config, workdir))


def predict(
    workdir: Path,
    inputs: list[Path],
    output: Path,
    snippet_seconds: float | None = None,
    encoder: EncoderChoice = None,
) -> None:
    """Detections if the run knows classes, and proposals if not."""
    kept = _files_of(workdir)
    features = find_features(inputs, ignored=kept)
    sources = [part.path for streams in features.values() for part in streams.parts]
    refuse_overwriting(output, kept + sources)
    check_result_suffix(output)
    detector = load(workdir)
    named, results = detector.classifier is not None, {}
    with hosts.together():
        own = dict(hosts.own_share(list(features.items())))
        videos, failed = read_inputs(workdir, detector, own, snippet_seconds, encoder)
        outputs = detector.localise(videos, detector.detections if named else detector.proposals)
        with progress("Predicting", len(videos)) as advance:
            for video, [found] in zip(videos, outputs, strict=True):
                results[video.name] = detector.classify(video, found) if named else found
                advance()
    results, videos = gathering.predictions(results), gathering.videos(videos)
    failed = gathering.paths(failed)
    if videos and hosts.is_leader():
        write_results(output, results, classes.external_data(read_config(workdir)))
        console.print(f"Wrote {'detections' if named else 'proposals'} to {output}.")
        report_segments(workdir, output, videos, results)
    refuse_failures(failed)


def _files_of(workdir: Path) -> list[Path]:
    """What a run is made of and was made from. Other files in its folder are the user's."""
    config = read_config(workdir)
    files = [workdir / name for name in _RUN_FILES] + [Path(config.classes.scores or "")]
    annotations: list[Path] = []
    # Where they were in training, and where the config points from here. Both may be gone.
    with contextlib.suppress(InputError):
        annotations += map(Path, read_json(workdir / "data.json").get("annotation_files", []))
        annotations += annotation_files(config.data.annotations or "")
    for path in annotations:
        files += [path, *path.glob("*"), *path.glob("*/*")]
    return files
