"""The Kalman filter and its adjoint, on many columns at once.

A *site* is one row of the observation matrix C at one frame. Sites are taken one at a time, so no
matrix is inverted and the process noise may be singular. Let M be the inverse covariance of all
sites' readings. `whiten` applies a triangular E with E′E = M, and `unwhiten` applies E′.
`steps` has the steps of time that pass after each site: none within a frame, and more at a gap.
"""

import numba
import numpy as np

compiled = numba.njit(cache=True, nogil=True)


@compiled
def filter_gains(
    A: np.ndarray,
    C: np.ndarray,
    steps: np.ndarray,
    Q: np.ndarray,
    start: np.ndarray,
    noises: np.ndarray,
) -> np.ndarray:
    """For each site its gain, and last the variance of its innovation. No reading is needed."""
    m = len(A)
    gains, P, spare = np.empty((len(noises), m + 1)), start.copy(), np.empty((m, m))
    for site in range(len(noises)):
        c, gain, variance = C[site % len(C)], gains[site], noises[site]
        for i in range(m):
            gain[i] = _dot(P[i], c)
            variance += c[i] * gain[i]
        for i in range(m):
            for j in range(m):
                P[i, j] -= gain[i] * gain[j] / variance
        gain /= variance
        gain[m] = variance
        for _ in range(steps[site]):
            _sandwich(A, P, spare)
            P += Q
    return gains


@compiled
def precision_diagonal(
    A: np.ndarray, C: np.ndarray, steps: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """The diagonal of M."""
    m, back = len(A), A.T.copy()
    diagonal, N, spare, pull = np.empty(len(gains)), np.zeros((m, m)), np.empty((m, m)), np.empty(m)
    for site in range(len(gains) - 1, -1, -1):
        for _ in range(steps[site]):
            _sandwich(back, N, spare)
        c, gain = C[site % len(C)], gains[site, :m]
        for i in range(m):
            pull[i] = _dot(N[i], gain)
        diagonal[site] = 1 / gains[site, m] + _dot(gain, pull)
        for i in range(m):
            for j in range(m):
                N[i, j] += diagonal[site] * c[i] * c[j] - (c[i] * pull[j] + pull[i] * c[j])
    return diagonal


@compiled
def whiten(
    A: np.ndarray,
    C: np.ndarray,
    steps: np.ndarray,
    gains: np.ndarray,
    values: np.ndarray,
    state: np.ndarray,
) -> np.ndarray:
    """Turn `values` into innovations of unit variance, in place. Returns the state after them."""
    m, state, spare = len(A), state.copy(), np.empty_like(state)
    for site in range(len(values)):
        c, row = C[site % len(C)], values[site]
        for i in range(m):
            _add(row, -c[i], state[i])
        for i in range(m):
            _add(state[i], gains[site, i], row)
        row *= gains[site, m] ** -0.5
        for _ in range(steps[site]):
            _multiply(A, state, spare)
            state, spare = spare, state
    return state


@compiled
def unwhiten(
    A: np.ndarray,
    C: np.ndarray,
    steps: np.ndarray,
    gains: np.ndarray,
    values: np.ndarray,
    pull: np.ndarray,
) -> None:
    """The adjoint of `whiten`, in place. `pull` is the later sites' gradient in the state."""
    m, back, pull, spare = len(A), A.T.copy(), pull.copy(), np.empty_like(pull)
    for site in range(len(values) - 1, -1, -1):
        for _ in range(steps[site]):
            _multiply(back, pull, spare)
            pull, spare = spare, pull
        c, row = C[site % len(C)], values[site]
        row *= gains[site, m] ** -0.5
        for i in range(m):
            _add(row, gains[site, i], pull[i])
        for i in range(m):
            _add(pull[i], -c[i], row)


@compiled
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compiled
def _add(total: np.ndarray, factor: float, row: np.ndarray) -> None:
    if factor != 0:
        for j in range(len(total)):
            # What a past reading leaves decays into denormal numbers, which are very slow.
            value = total[j] + factor * row[j]
            total[j] = 0.0 if abs(value) < 1e-100 else value


@compiled
def _multiply(A: np.ndarray, values: np.ndarray, product: np.ndarray) -> None:
    for i in range(len(A)):
        product[i] = 0
        for j in range(len(A)):
            _add(product[i], A[i, j], values[j])


@compiled
def _sandwich(A: np.ndarray, P: np.ndarray, spare: np.ndarray) -> None:
    """P ← A P A′, exactly symmetric."""
    _multiply(A, P, spare)
    for i in range(len(A)):
        for j in range(i + 1):
            P[i, j] = P[j, i] = _dot(spare[i], A[j])
