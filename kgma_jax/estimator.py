"""KGMA as a scikit-learn classifier."""

import dataclasses
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Float, Int
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from kgma_jax import inputs, landmarks, training
from kgma_jax.arrays import float_dtype
from kgma_jax.frames import Clips, fit_frame_map
from kgma_jax.kernels import KERNELS, MAX_RANK, StreamKernel
from kgma_jax.points import Points, PointSettings, grassmann_points
from kgma_jax.solvers import SOLVERS
from kgma_jax.solvers.interface import refuse_large

MAX_GIGABYTES = 16  # for the subspaces and the kernel together

_POINTS, _SETTINGS = PointSettings(), training.Settings()
_POSITIVE = Interval(Real, 0, None, closed="neither")
_COUNT = Interval(Integral, 1, None, closed="left")


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class KGMA(ClassifierMixin, BaseEstimator):
    """Kernel Grassmann manifold analysis: a classifier for few labels and many unlabelled clips.

    X is an (n, d) array of pooled vectors or a list of (frames, d) clips. In y, -1 is unlabelled.

    Args:
        eta: Penalty on the coefficients. None chooses it by leave-one-out error.
        beta: Weight of the between-class graph. None chooses one that keeps a minimum.
        mu: Weight of the kernel regression.
        objective: "coupled", or "printed" for eq. (8) as it stands in the paper.
        rounds: Rounds of pseudo-labels.
        solver: "pbb", "spg", "als" or "closed_form".
        tol: Relative gradient norm at which to stop. None is 1e-5, or 1e-8 in float64.
        max_iter: Iterations allowed in each round. Running out raises `NotConvergedError`.
        kernel: "combined", "projection" or "canonical".
        streams: Widths of the feature types that lie side by side in X, such as (1024, 1024).
        stream_weights: The weight of each stream's kernel. None weighs them equally.
        frames: The length to which each clip is resampled.
        lags: How many consecutive frames are stacked.
        rank: The dimension of a clip's subspace.
        max_channels: Wider frames are reduced to this many principal directions, in each stream.
        power_norm: Whether to apply the paper's power and L2 normalisation. None does for pooled
            vectors that are never negative.
        center: Whether to subtract the training clips' mean from every frame or vector.
        n_neighbors: Neighbours of each clip in the graphs.
        max_landmarks: Larger sets are compared with this many random clips, not with all.
            None is 2,048, or 1,536 beyond 65,536 clips.
        random_state: Seed for that choice.

    Attributes:
        classes_: The sorted class labels.
        transduction_: The given or predicted label of each training clip.
        eta_, beta_: The values used.
        n_iter_: The solver's iterations in each round.
        traces_: The objective along the way, one array a round.
    """

    eta: float | None = _SETTINGS.eta
    beta: float | None = _SETTINGS.beta
    mu: float = _SETTINGS.mu
    objective: str = _SETTINGS.objective
    rounds: int = _SETTINGS.rounds
    solver: str = _SETTINGS.solver
    tol: float | None = _SETTINGS.tol
    max_iter: int = _SETTINGS.max_iter
    kernel: str = "combined"
    streams: Sequence[int] | None = None
    stream_weights: Sequence[float] | None = None
    frames: int = _POINTS.frames
    lags: int = _POINTS.lags
    rank: int = _POINTS.rank
    max_channels: int = 128
    power_norm: bool | None = None
    center: bool = True
    n_neighbors: int = 10
    max_landmarks: int | None = None
    random_state: int = 0

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **{name: [_POSITIVE, None] for name in ("eta", "tol")},
        **{name: [_COUNT] for name in ("rounds", "max_iter", "frames", "lags", "max_channels")},
        "beta": [Interval(Real, 0, None, closed="left"), None],
        "mu": [_POSITIVE],
        "objective": [StrOptions({"coupled", "printed"})],
        "solver": [StrOptions(set(SOLVERS))],
        "kernel": [StrOptions(set(KERNELS))],
        "streams": ["array-like", None],
        "stream_weights": ["array-like", None],
        "rank": [Interval(Integral, 1, MAX_RANK, closed="both")],
        "power_norm": ["boolean", None],
        "center": ["boolean"],
        "n_neighbors": [Interval(Integral, 1, 64, closed="both")],
        "max_landmarks": [Interval(Integral, 2, 8192, closed="both"), None],
        "random_state": [Interval(Integral, 0, None, closed="left")],
    }

    def fit(self, X: Any, y: Any) -> Self:
        """Fits on labelled and unlabelled clips together."""
        embedding, labels = self.embed(X, y)
        fitted = training.fit(embedding, labels, self.settings())
        guesses = fitted.training_scores.argmax(axis=1)
        self.transduction_ = self.classes_[np.where(labels < 0, guesses, labels)]
        self.eta_, self.beta_, self.temperature_ = fitted.eta, fitted.beta, fitted.temperature
        self.n_iter_ = np.array([int(solution.iterations) for solution in fitted.solutions])
        self.traces_ = [solution.trace for solution in fitted.solutions]
        self.kernel_map_ = embedding.kernel_map
        self.coef_, self.intercept_ = fitted.coefficients, fitted.intercept
        return self

    def decision_function(self, X: Any) -> Float[np.ndarray, "n *classes"]:
        """K A plus the labelled class shares. For two classes, the second less the first."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Float[np.ndarray, "n classes"]:
        """A softmax of the scores, at the temperature that best fits held-out labelled clips."""
        return softmax(self._scores(X) / self.temperature_, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled clips, so that cross-validation may be given unlabelled ones."""
        known = ~inputs.is_unlabelled(y := np.ravel(y))
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return accuracy_score(y[known], self.predict(X)[known], sample_weight=weights)

    def settings(self) -> training.Settings:
        """This estimator's parameters for `kgma_jax.pose` and `kgma_jax.fit`."""
        return training.Settings(*(getattr(self, name) for name in training.Settings._fields))

    def check(self, X: Any, y: Any) -> tuple[Clips, Int[np.ndarray, " n"]]:
        """Begins a fit, raising what is wrong with the input. Labels become 0 to c - 1 or -1."""
        self.__dict__.pop("coef_", None)  # a failed refit must not leave half of the last model
        self._validate_params()
        self.sequences_ = inputs.holds_sequences(X)
        clips = self._check_clips(X, reset=True)
        self.classes_, labels = inputs.encode_labels(y, len(clips))
        self._check_settings(len(clips))
        return clips, labels

    def embed(self, X: Any, y: Any) -> tuple[landmarks.Embedding, Int[np.ndarray, " n"]]:
        """The first half of `fit`: the embedded clips, and their labels as `check` gives them."""
        clips, labels = self.check(X, y)
        self.frame_maps_ = [
            fit_frame_map(stream, self.power_norm, self.center, self.max_channels)
            for stream in self._split(clips)
        ]
        embedding = landmarks.embed(
            self._points(clips),
            self._kernel(),
            self.n_neighbors,
            self.max_landmarks,
            centred=self.objective == "coupled",
            seed=self.random_state,
        )
        return embedding, labels

    def pairwise_kernel(self, X: Any) -> Float[np.ndarray, "n n"]:
        """The fitted model's kernel among the clips X, before centring."""
        check_is_fitted(self)
        return self._kernel()(self._points(self._check_clips(X, reset=False)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _scores(self, X: Any) -> Float[np.ndarray, "n classes"]:
        check_is_fitted(self)
        clips, kernel_map = self._check_clips(X, reset=False), self.kernel_map_

        def regress(block: slice) -> np.ndarray:
            rows = self._kernel()(self._points(clips[block]), kernel_map.landmarks)
            return kernel_map.normalize(rows) @ self.coef_ + self.intercept_

        return np.concatenate([regress(block) for block in landmarks.blocks(len(clips))])

    def _check_clips(self, X: Any, reset: bool) -> Clips:
        if inputs.holds_sequences(X) != self.sequences_:
            form = "a list of (frames, d) clips" if self.sequences_ else "an (n, d) array"
            raise ValueError(f"This model was fitted on {form}, and X must be one too.")
        if not self.sequences_:
            return inputs.check_vectors(
                validate_data(self, X, reset=reset, ensure_all_finite=False)
            )
        clips = inputs.check_sequences(X)
        validate_data(self, clips[0], reset=reset, skip_check_array=True)
        return clips

    def _check_settings(self, clips: int) -> None:
        widths, weights, width = self._widths(), self._kernel().weights, self.n_features_in_
        if sum(widths) != width or not all(isinstance(w, Integral) and w > 0 for w in widths):
            raise ValueError(f"streams is {widths}; give positive widths that sum to {width}.")
        if len(weights) != len(widths) or not (min(weights) >= 0 and 0 < sum(weights) < np.inf):
            raise ValueError(
                f"stream_weights is {weights}; give {len(widths)} non-negative weights, not all 0."
            )
        if self.sequences_ and self.lags > self.frames:
            raise ValueError(f"lags is {self.lags}; it cannot exceed frames, {self.frames}.")
        refuse_large(clips, self.solver)
        channels = sum(min(stream, self.max_channels) for stream in widths)
        values = channels * self.rank * self.lags if self.sequences_ else width
        values += 2 * landmarks.landmark_count(clips, self.max_landmarks)
        if (size := clips * values * float_dtype().itemsize / 1e9) > MAX_GIGABYTES:
            raise ValueError(
                f"{clips} clips would take {size:.0f} GB and the limit is {MAX_GIGABYTES}. Use "
                "fewer clips or features, or lower max_landmarks, rank or lags."
            )

    def _widths(self) -> tuple[int, ...]:
        return (self.n_features_in_,) if self.streams is None else tuple(self.streams)

    def _kernel(self) -> StreamKernel:
        weights = (
            np.ones(len(self._widths())) if self.stream_weights is None else self.stream_weights
        )
        return StreamKernel(self.kernel, tuple(map(float, weights)))

    def _split(self, clips: Clips) -> list[Clips]:
        cuts = np.cumsum(self._widths())[:-1]
        if isinstance(clips, np.ndarray):
            return list(np.split(clips, cuts, axis=1))
        return list(zip(*(np.split(clip, cuts, axis=1) for clip in clips), strict=True))

    def _points(self, clips: Clips) -> list[Points]:
        settings = PointSettings(self.frames, self.lags, self.rank)
        streams = zip(self._split(clips), self.frame_maps_, strict=True)
        return [grassmann_points(stream, settings, frame_map) for stream, frame_map in streams]
