"""Linear dynamics: s′ = A s + ω with ω of covariance Q, and outputs C s."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.special import factorial

from dal.errors import DalError, look_up
from dal.formats.paths import existing, reading

STATES = {"velocity": 2, "acceleration": 3}
MATRICES = dict.fromkeys(("transition", "observation", "process_noise", "observation_noise"))
MOST_STATES = 32


@dataclass(frozen=True, eq=False)
class Dynamics:
    """With one row in C, each output follows them on its own. Else each row is an output."""

    A: np.ndarray
    C: np.ndarray
    Q: np.ndarray

    @property
    def coupled(self) -> int:
        """The outputs that share one state."""
        return len(self.C)

    def rests_anywhere(self) -> bool:
        """Whether every constant output is a free motion, so that the origin does not matter."""
        system = np.vstack([self.A - np.eye(len(self.A)), self.C])
        wanted = np.eye(len(system))[:, len(self.A) :]
        return np.allclose(system @ np.linalg.lstsq(system, wanted)[0], wanted)

    def agility(self, frames: int) -> float:
        """The multiple of Q under which an output strays by 1 from its course in so many frames."""
        strayed, C = 0.0, self.C
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in range(frames):
                strayed, C = strayed + np.sum(C @ self.Q * C) / len(C), C @ self.A
        return float(1 / strayed) if 0 < strayed < np.inf else 1.0


def as_dynamics(given: Any) -> Dynamics:
    """From a name, a mapping of matrices, or the path of a JSON file that holds one."""
    if isinstance(given, os.PathLike) or (isinstance(given, str) and "." in given):
        path = existing(given)
        with reading(path):
            return _of_matrices(json.loads(path.read_bytes()), path)
    if isinstance(given, str):
        return _of_order(look_up("dynamics", given, STATES))
    return _of_matrices(given, "dynamics")


def _of_order(states: int) -> Dynamics:
    """A position and its derivatives, the last of which is driven by white noise."""
    order = np.arange(states)
    A = np.triu(1 / factorial(abs(order - order[:, None])))
    powers = order[::-1]
    Q = np.outer(A[:, -1], A[:, -1]) / (powers + powers[:, None] + 1)
    return Dynamics(A, np.eye(1, states), Q)


def _of_matrices(given: Any, source: object) -> Dynamics:
    if not isinstance(given, Mapping) or "transition" not in given:
        raise DalError(f"{source} must map 'transition' to a matrix, such as [[1, 1], [0, 1]]")
    for name in given:
        look_up("matrix", name, MATRICES)
    A = _matrix(given["transition"], f"the transition in {source}")
    m = len(A)
    C = _matrix(given.get("observation", np.eye(1, m)), f"the observation in {source}")
    if A.shape != (m, m) or C.shape[1] != m or m > MOST_STATES:
        raise DalError(
            f"{source} has a transition of shape {A.shape} and an observation of {C.shape}; "
            f"they must be (m, m) and (any, m), m ≤ {MOST_STATES}"
        )
    if not C.any(axis=1).all():
        raise DalError(f"the observation in {source} has a row of zeros")
    Q = _covariance(given.get("process_noise", np.eye(m)), m, f"the process_noise in {source}")
    if "observation_noise" not in given:
        return Dynamics(A, C, Q)
    # That noise is more states, which are forgotten at once.
    R = _covariance(given["observation_noise"], len(C), f"the observation_noise in {source}")
    return Dynamics(block_diag(A, 0 * R), np.hstack([C, np.eye(len(C))]), block_diag(Q, R))


def _covariance(given: Any, size: int, name: str) -> np.ndarray:
    if (Q := _matrix(given, name)).shape != (size, size):
        raise DalError(f"{name} has the shape {Q.shape}, and not {(size, size)}")
    # Matrices are typed with a few digits, which may leave a singular one slightly indefinite.
    values, vectors = np.linalg.eigh(Q)
    if abs(Q - Q.T).max() > 1e-6 * abs(Q).max() or values[0] < -1e-3 * values[-1]:
        raise DalError(f"{name} is not symmetric positive semidefinite")
    return vectors * values.clip(0) @ vectors.T


def _matrix(given: Any, name: str) -> np.ndarray:
    try:
        matrix = np.array(given, np.float64, ndmin=2, order="C")
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise DalError(f"{name} must be a list of rows of finite numbers, all of one length")
    return matrix
