"""Eq. (1) on the labelled clips alone. It chooses eta and makes the first guesses."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import log_softmax

_MAX_CLIPS = 2048
_ETAS = np.logspace(-5, 0, 21)  # relative to the mean squared length of a row of K
_ETA_WITHOUT_EVIDENCE = 0.005
_TEMPERATURES = np.logspace(-2, 0, 41)
_TEMPERATURE_WITHOUT_EVIDENCE = 0.1
# Graphs and pseudo-labels regularise too, so the full model wants less than the ridge alone.
_ETA_DISCOUNT = 0.2


class RidgeFit(NamedTuple):
    eta: float
    temperature: float  # softmax(scores / temperature) is calibrated on held-out clips
    coefficients: Float[np.ndarray, "m c"]


def fit_ridge(
    features: Float[np.ndarray, "n m"], labels: Int[np.ndarray, " n"], prior: Float[np.ndarray, "c"]
) -> RidgeFit:
    """Minimises |K A - (Y - prior)|^2 + eta |A|^2 over labelled rows, eta by leave-one-out error.

    With G = K K' + eta I, leaving row i out gives the residual (G^-1 Y)_i / (G^-1)_ii, so one
    eigendecomposition prices every eta.
    """
    rows = _spread_over_classes(labels)[:_MAX_CLIPS]
    features, labels = features[rows].astype(float), labels[rows]
    one_hot = np.eye(len(prior))[labels]
    targets = one_hot - prior
    spectrum, basis = np.linalg.eigh(features @ features.T)
    projected, leverages = basis.T @ targets, basis**2

    def dual(eta: float) -> np.ndarray:
        return basis @ (projected / (spectrum + eta)[:, None])

    def held_out_residuals(eta: float) -> np.ndarray:
        return dual(eta) / (leverages @ (1 / (spectrum + eta)))[:, None]

    unit = spectrum.mean() or 1.0
    eta, temperature = _ETA_WITHOUT_EVIDENCE * unit, _TEMPERATURE_WITHOUT_EVIDENCE
    # The only example of a class is wrong whenever it is left out, whatever eta is.
    if (judged := np.bincount(labels)[labels] > 1).any():
        eta = min(_ETAS * unit, key=lambda eta: np.sum(held_out_residuals(eta)[judged] ** 2))
        scores = (targets - held_out_residuals(eta) + prior)[judged]
        temperature = _calibrate(scores, one_hot[judged])
    eta *= _ETA_DISCOUNT
    return RidgeFit(float(eta), temperature, features.T @ dual(eta))


def place_in_class(labels: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """How many earlier clips share each clip's label."""
    order = np.argsort(labels, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return places


def _spread_over_classes(labels: Int[np.ndarray, " n"]) -> Int[np.ndarray, " labelled"]:
    """The labelled rows, one of each class in turn, so that cutting the list drops no class."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))
    return rows[np.argsort(place_in_class(labels[rows]), kind="stable")]


def _calibrate(scores: Float[np.ndarray, "n c"], one_hot: Float[np.ndarray, "n c"]) -> float:
    # Platt's smoothing: a few clips that are all classified rightly do not prove certainty.
    doubt = 1 / (len(scores) + 2)
    smoothed = (1 - doubt) * one_hot + doubt / one_hot.shape[1]
    losses = [-np.sum(smoothed * log_softmax(scores / value, axis=1)) for value in _TEMPERATURES]
    return float(_TEMPERATURES[np.argmin(losses)])
