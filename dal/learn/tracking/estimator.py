"""The tracker as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from dal.errors import DalError
from dal.kernels import check_positive
from dal.kernels.arguments import check_whole
from dal.learn.estimator import OnRows
from dal.learn.tracking.annotations import Annotations
from dal.learn.tracking.dynamics import as_dynamics
from dal.learn.tracking.posterior import LANDMARKS, Posterior

PARAMETERS = ("gamma", "agility", "ridge", "slack", "noise")


class Tracker(RegressorMixin, OnRows):
    """The outputs at every frame of a sequence, from a few annotated frames and linear dynamics.

    The rows of X are frames at equal steps of time. In `y`, NaN marks what is not annotated.
    `dynamics` is "velocity", "acceleration", a mapping with the matrices `transition`,
    `observation`, `process_noise` and `observation_noise`, or a JSON file of one. What is None
    comes from the data.

    After `fit`, `transduction_` and `std_` have the shape of `y`, and `gamma_`, `agility_`,
    `ridge_`, `slack_` and `noise_` are the values used. `gamma_` is None if the columns were
    standardised, as no one width then holds for the data as given.
    """

    def __init__(
        self,
        dynamics: Any = "acceleration",
        *,
        gamma: float | None = None,
        agility: float | None = None,
        ridge: float | None = None,
        slack: float | None = None,
        noise: float | None = None,
        n_landmarks: int | None = None,
        metric: str = "euclidean",
        scale: str = "auto",
    ) -> None:
        self.dynamics, self.gamma, self.agility = dynamics, gamma, agility
        self.ridge, self.slack, self.noise = ridge, slack, noise
        self.n_landmarks, self.metric, self.scale = n_landmarks, metric, scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Without `y`, the tracker can only `select`."""
        given = {n: value for n in PARAMETERS if (value := getattr(self, n)) is not None}
        check_positive(**given)
        check_whole(n_landmarks=self.n_landmarks)
        dynamics, rows = as_dynamics(self.dynamics), self._checked(X, reset=True)
        annotations, self._shape = _annotations(y, rows.n_rows)
        rows, scaling = self._fit_scaling(rows), self._scaling
        times, n_landmarks = np.arange(rows.n_rows), self.n_landmarks or LANDMARKS
        posterior = Posterior.of(rows, times, scaling, dynamics, annotations, given, n_landmarks)
        outputs, std, self._weights = posterior.track()
        self._posterior = posterior
        self.transduction_, self.std_ = self._shaped(outputs), self._shaped(std)
        chosen = posterior.features.kernel.gamma / scaling.scale[0] ** 2
        self.gamma_ = self.gamma or (None if scaling.standardised else chosen)
        _, self.agility_, self.ridge_, self.slack_, self.noise_ = posterior.setting
        return self

    def select(self, n: int) -> np.ndarray:
        """The positions of the n frames to annotate next, best first, or of all that are left."""
        check_is_fitted(self, "transduction_")
        check_whole(0, n=n, optional=False)
        return self._posterior.select(n)

    def predict(self, X: Any, consecutive: bool = False) -> np.ndarray:
        """The outputs of new frames: each on its own, or smoothed if they are `consecutive`."""
        check_is_fitted(self, "transduction_")
        if not len(self._posterior.annotations.frames):
            raise DalError("no frame was annotated, so there is nothing to predict")
        return self._shaped(self._posterior.mapped(self._scaled(X), self._weights, consecutive))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.required = True, False
        return tags

    def _shaped(self, columns: np.ndarray) -> np.ndarray:
        return columns.reshape(len(columns), *self._shape)


def _annotations(y: Any, n_frames: int) -> tuple[Annotations, tuple[int, ...]]:
    """And the shape of one frame's outputs."""
    if y is None:
        return Annotations(np.empty(0, np.int64), np.empty((0, 0))), (0,)
    y = check_array(
        y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_2d=False, input_name="y"
    )
    if len(y) != n_frames:
        raise DalError(f"X has {n_frames:,} frames, but y has {len(y):,}; mark the rest with NaN")
    values = y.reshape(n_frames, -1)
    frames = np.flatnonzero(~np.isnan(values).all(axis=1))
    return Annotations(frames, values[frames]), y.shape[1:]
