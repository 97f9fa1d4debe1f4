"""What a scored SSTAP run found, as figures and as its report.html."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from sstap_jax.data.dataset import Dataset
from sstap_jax.detection.detector import Detector
from sstap_jax.files import read_json, write_json
from sstap_jax.history import read_history
from sstap_jax.metrics import PROTOCOLS, Evaluation
from sstap_jax.report import analysis, plots
from sstap_jax.report.page import Page, write_page
from sstap_jax.report.prediction import THRESHOLD_FILE
from sstap_jax.report.timelines import timeline_data
from sstap_jax.segments import Annotation, Predictions

_HEADLINE = ("mAP", "mAP@0.5", "AR@10", "AR@100", "AUC")
_CAPTIONS = {
    "recall": "The share of instances that some proposal overlaps by at least the tIoU. AR is its "
    "mean over the protocol's thresholds.",
    "length": "AR of short and long actions, with each video's best 10 and best 100 proposals.",
    "classes": "Average precision of each class that the scored videos hold.",
    "loss": "The weighted total, and each term before its weight.",
    "similarity": "Cosine similarity between any two steps of one window, with its actions "
    "outlined. Good features are alike within an action and unlike outside it.",
}


@dataclasses.dataclass(frozen=True)
class Findings:
    """A run's scored videos, and what it predicted for them.

    Attributes:
        detections: The proposals, if the run knows no classes.
        evaluation: None if there was no segment to score against.
    """

    workdir: Path
    config: ConfigDict
    detector: Detector = dataclasses.field(repr=False)
    dataset: Dataset = dataclasses.field(repr=False)
    proposals: Mapping[str, Predictions] = dataclasses.field(repr=False)
    detections: Mapping[str, Predictions] = dataclasses.field(repr=False)
    evaluation: Evaluation | None = dataclasses.field(repr=False)

    @functools.cached_property
    def truth(self) -> dict[str, Annotation]:
        return self.dataset.truth()

    @functools.cached_property
    def matchings(self) -> dict[str, analysis.Matching]:
        return {name: analysis.match(x, self.detections[name]) for name, x in self.truth.items()}

    @functools.cached_property
    def threshold(self) -> float | None:
        """The score that gives these videos the best F1 at tIoU 0.5."""
        return analysis.best_threshold(self.matchings.values())

    def timeline(self, name: str, threshold: float | None = None) -> Figure:
        threshold = (self.threshold or 0.0) if threshold is None else threshold
        return plots.timeline(self.detections[name], self.truth[name], threshold, name)

    def figures(self) -> dict[str, Figure]:
        """Those of recall, length, classes, loss and similarity that the run has the data for."""
        figures = {}
        if self.evaluation is not None:
            thresholds = PROTOCOLS[self.config.protocol].recall_thresholds
            binned = analysis.length_recall(self.truth, self.proposals, thresholds)
            figures["recall"] = plots.recall_against_proposals(self.evaluation.curve, thresholds)
            figures["length"] = plots.recall_by_length(binned)
            if self.evaluation.class_ap:
                figures["classes"] = plots.class_precision(self.evaluation.class_ap)
        if log := read_history(self.workdir):
            figures["loss"] = plots.loss_curves(log)
        if self.truth:
            figures["similarity"] = self._similarity()
        return figures

    def write_report(self) -> None:
        results = read_json(self.workdir / "results.json")
        scores = {name: f"{x:.1f}" for name, x in results.items() if isinstance(x, float)}
        groups = {
            "Proposals (%)": [name for name in scores if name.startswith(("AR", "AUC"))],
            "Detections (%)": [name for name in scores if name.startswith("mAP")],
        }
        videos = [
            dataclasses.replace(x, annotation=self.truth[x.name]) for x in self.dataset.scored
        ]
        timelines = timeline_data(
            videos, self.detections, self.matchings, self.threshold, self.workdir
        )
        page = Page(
            self.workdir.resolve().name,
            self._about(results),
            {name: scores[name] for name in _HEADLINE if name in scores},
            {title: [row, [scores[x] for x in row]] for title, row in groups.items() if row},
            {_CAPTIONS[name]: figure for name, figure in self.figures().items()},
            timelines if videos else None,
            json.dumps(json.loads(self.config.to_json()), indent=2, ensure_ascii=False),
        )
        write_json(self.workdir / THRESHOLD_FILE, {"format_version": 1, "score": self.threshold})
        write_page(self.workdir / "report.html", page)

    def _about(self, results: Mapping[str, Any]) -> list[str]:
        data, protocol = read_json(self.workdir / "data.json"), PROTOCOLS[self.config.protocol]
        lines = ["The data is synthetic."] if results.get("data") == "synthetic" else []
        if "labelled" in data:
            lines.append(
                f"Method {self.config.method}, network {self.config.model.name}, "
                f"{self.config.train.steps:,} steps. Training videos: {len(data['labelled']):,} "
                f"labelled, {len(data['unlabelled']):,} unlabelled."
            )
        if self.evaluation is None:
            return [*lines, "No held-out or test segment is there to score."]
        recall, precision = protocol.recall_thresholds, protocol.averaged_thresholds
        averaged = f", mAP over {precision[0]:g} to {precision[-1]:g}" if "mAP" in results else ""
        lines.append(
            f"Scored on {self.dataset.scored_as}: {results['videos']:,} videos, "
            f"{results['instances']:,} instances. Protocol {self.config.protocol}: AR is averaged "
            f"over tIoU {recall[0]:g} to {recall[-1]:g}{averaged}."
        )
        return lines + ([results["class_scores"]] if "class_scores" in results else [])

    def _similarity(self) -> Figure:
        """Of the video with the median number of actions, in the window that holds most."""
        ranked = sorted(self.dataset.scored, key=lambda video: len(self.truth[video.name].segments))
        ranked = [video for video in ranked if len(self.truth[video.name].segments)] or ranked
        video, framing = ranked[len(ranked) // 2], self.detector.framing
        actions, seconds = self.truth[video.name].segments, framing.step_seconds(video)
        middles = actions.mean(axis=1) / seconds
        start = max(
            framing.window_starts(video),
            key=lambda start: int(((start <= middles) & (middles < start + framing.window)).sum()),
        )
        window, length = framing.read_window(video, start)
        learned = _base_features(self.detector.model, self.detector.params, window, length)
        panels = {"Input features": window[:length], "Learned features": np.array(learned)[:length]}
        figure = plots.feature_similarity(
            panels, (start * seconds, (start + length) * seconds), actions
        )
        figure.axes[0].set_ylabel(plots.short_name(video.name), parse_math=False)
        return figure


@functools.partial(jax.jit, static_argnums=0)
def _base_features(model: Any, params: Any, window: np.ndarray, length: np.int32) -> jax.Array:
    return model.apply({"params": params}, window, length, method="base")
