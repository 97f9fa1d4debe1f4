"""Trains SSTAP in a workdir, scores it, and predicts with it."""

import contextlib
import copy
import functools
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import jax
from ml_collections import ConfigDict

from sstap_jax import hosts
from sstap_jax.cache import cache_folder
from sstap_jax.console import console, print_scores, progress
from sstap_jax.data import synthetic
from sstap_jax.data.batches import Batches
from sstap_jax.data.dataset import Dataset, load_dataset
from sstap_jax.data.framing import choose_framing
from sstap_jax.data.results import check_result_suffix, read_results, write_results
from sstap_jax.data.sources import annotation_files, is_synthetic
from sstap_jax.data.streams import find_features
from sstap_jax.data.videos import Framing, Video
from sstap_jax.detection.detector import Detector
from sstap_jax.errors import InputError
from sstap_jax.files import is_remote, locate, read_json, refuse_overwriting, write_json
from sstap_jax.localisation import classes, gathering, store
from sstap_jax.localisation.check import warnings
from sstap_jax.localisation.defaults import validate
from sstap_jax.localisation.inputs import read_inputs
from sstap_jax.localisation.warm_start import read_start
from sstap_jax.metrics import Evaluation, evaluate
from sstap_jax.report.prediction import report_segments
from sstap_jax.report.scalars import write_scalars
from sstap_jax.segments import Predictions
from sstap_jax.video.encoder import EncoderChoice
from sstap_jax.video.extraction import refuse_failures
from sstap_jax.workdir import claim, read_config

if TYPE_CHECKING:
    from sstap_jax.report.findings import Findings
    from sstap_jax.training.step import TrainState

_RUN_FILES = """config.json data.json weights.npz classes.json classifier.npz metrics.jsonl
    proposals.json detections.json results.json class_ap.json threshold.json""".split()


def train_and_evaluate(config: ConfigDict, workdir: Path) -> "TrainState":
    # Prediction needs neither optax nor orbax, and starts sooner without them.
    from sstap_jax.training.loop import train
    from sstap_jax.training.recipes import LabelCounts, build_method, build_recipe, build_sampling

    validate(config)
    dataset = _read_data(config, workdir)
    semi_supervised = build_method(config).uses_unlabelled
    unlabelled = dataset.unlabelled if semi_supervised else []
    framing = choose_framing(config, dataset, dataset.labelled + unlabelled)
    for warning in warnings(dataset, framing):
        console.print(warning)
    batches = Batches(dataset.labelled, unlabelled, framing, build_sampling(config), config.seed)
    classes.check(config, dataset)
    start = {} if _is_trained(workdir) else read_start(config, framing)

    hosts.on_leader(claim, workdir, config)
    hosts.on_leader(_record, workdir, dataset, unlabelled, framing)
    counts = LabelCounts(
        sum(len(x.annotation.segments) for x in dataset.labelled if x.annotation),
        sum(x.annotated_seconds / framing.step_seconds(x) for x in dataset.labelled),
        batches.has_unlabelled,
    )
    state, resumed_from = train(
        build_recipe(config, framing.max_duration, counts),
        batches,
        config,
        workdir,
        functools.partial(_on_checkpoint, workdir),
        start,
    )
    proposer = store.load_proposer(config, workdir)
    hosts.on_leader(classes.fit, config, workdir, proposer, dataset.labelled, unlabelled)
    score(config, workdir, classes.load(config, workdir, proposer), dataset, resumed_from)
    return state


def _on_checkpoint(workdir: Path, state: "TrainState") -> None:
    store.save_weights(workdir, state.teacher, int(state.step))
    write_scalars(workdir, int(state.step))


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
    with contextlib.suppress(InputError):  # prediction does not need the annotations to be there
        for path in annotation_files(config.data.annotations or ""):
            files += [path, *path.glob("*"), *path.glob("*/*")]
    return files


def _read_data(config: ConfigDict, workdir: Path) -> Dataset:
    if is_synthetic(config.data):
        hosts.on_leader(claim, workdir, config)
        config = copy.deepcopy(config)
        # Features are memory-mapped, which takes a local file.
        folder = cache_folder("synthetic") if is_remote(workdir) else workdir / "synthetic"
        paths = synthetic.generate(folder)
        config.data.features, config.data.annotations = map(str, paths)
    with hosts.together():  # one host may lack a file that the others have
        dataset = load_dataset(config)
    for note in dataset.notes:
        console.print(note)
    return dataset


def _is_trained(workdir: Path) -> bool:
    # A checkpoint that was cut off has more than its step in its name.
    return any(path.name.isdigit() for path in (workdir / "checkpoints").glob("*"))


def _record(workdir: Path, dataset: Dataset, unlabelled: list[Video], framing: Framing) -> None:
    fingerprint = dataset.fingerprint(dataset.labelled + unlabelled)
    if _is_trained(workdir) and read_json(workdir / "data.json")["fingerprint"] != fingerprint:
        raise InputError(
            f"The training features or annotations have changed since {workdir} was trained on "
            "them. Choose another --workdir."
        )
    groups = {
        "labelled": dataset.labelled,
        "unlabelled": dataset.unlabelled,
        "scored": dataset.scored,
    }
    names = {group: [video.name for video in videos] for group, videos in groups.items()}
    origin: dict[str, object] = {"fingerprint": fingerprint, **names}
    if record := dataset.record:
        origin |= {"encoder": record.encoder, "encoder_folder": record.encoder_folder}
    store.record_data(workdir, framing, dataset.snippet_seconds, **origin)
    console.print(
        "Videos: " + ", ".join(f"{len(videos)} {group}" for group, videos in groups.items()) + ". "
        f"Windows of {framing.window} steps, proposals of up to {framing.max_duration}."
    )


def score(
    config: ConfigDict, workdir: Path, detector: Detector, dataset: Dataset, resumed_from: int
) -> None:
    truth, own = dataset.truth(), hosts.own_share(dataset.scored)
    outputs = detector.localise(own, detector.proposals, detector.detections)
    proposals, detections = {}, {}
    with hosts.together(), progress("Predicting", len(own)) as advance:
        for video, (for_recall, for_map) in zip(own, outputs, strict=True):
            # The same count for every video, or the evaluator would favour the long ones.
            scored = for_recall.select(truth[video.name].covers(for_recall.segments))
            proposals[video.name] = scored.select(slice(detector.proposals.count))
            if detector.classifier is not None:
                detections[video.name] = detector.classify(video, for_map)
            advance()
    found = map(gathering.predictions, (proposals, detections))
    hosts.on_leader(_write_outcome, config, workdir, detector, dataset, resumed_from, *found)


def _write_outcome(
    config: ConfigDict,
    workdir: Path,
    detector: Detector,
    dataset: Dataset,
    resumed_from: int,
    proposals: dict[str, Predictions],
    detections: dict[str, Predictions],
) -> None:
    external = classes.external_data(config)
    write_results(workdir / "proposals.json", proposals)
    if detections:
        write_results(workdir / "detections.json", detections, external)

    evaluation = _evaluate(config, dataset, proposals, detections or None)
    about: dict[str, object] = {"devices": jax.device_count(), "resumed_from": resumed_from}
    if evaluation is None:
        counts = {"protocol": config.protocol, "videos": len(dataset.scored), "instances": 0}
        write_json(workdir / "results.json", counts | about)
        console.print("No held-out or test segment is there to score.")
    else:
        if evaluation.class_ap:
            write_json(workdir / "class_ap.json", evaluation.class_ap)
        about |= {"class_scores": external} if external else {}
        about |= {"data": "synthetic"} if is_synthetic(config.data) else {}
        write_json(workdir / "results.json", evaluation.scores | about)
        data = "synthetic data, " if is_synthetic(config.data) else ""
        print_scores(f"{config.method} on {data}{dataset.scored_as}", evaluation.scores)
        if external:
            print(external)

    from sstap_jax.report.findings import Findings  # with matplotlib, which prediction skips

    found = proposals, detections or proposals, evaluation
    Findings(workdir, config, detector, dataset, *found).write_report()
    console.print(f"The run is in {workdir}. Open {workdir / 'report.html'} to look at it.")


def read_findings(workdir: str | PathLike[str]) -> "Findings":
    """A finished SSTAP run's predictions beside the truth. Its data must still be there."""
    from sstap_jax.report.findings import Findings

    config = read_config(workdir := locate(workdir))
    if config.task != "localisation" or not (workdir / "results.json").exists():
        raise InputError(f"{workdir} is not an SSTAP run that has been scored. Train there first.")
    dataset, proposals = _read_data(config, workdir), read_results(workdir / "proposals.json")
    if proposals.keys() != {video.name for video in dataset.scored}:
        raise InputError(f"The scored videos of {workdir} have changed. Run its training again.")
    path = workdir / "detections.json"
    detections = read_results(path) if path.exists() else None
    found = proposals, detections or proposals, _evaluate(config, dataset, proposals, detections)
    return Findings(workdir, config, load(workdir), dataset, *found)


def _evaluate(
    config: ConfigDict,
    dataset: Dataset,
    proposals: dict[str, Predictions],
    detections: dict[str, Predictions] | None,
) -> Evaluation | None:
    truth = dataset.truth()
    if not any(len(entry.segments) for entry in truth.values()):
        return None
    return evaluate(truth, proposals, detections, config.protocol)
