import json
import pickle

import dask.array as da
import numpy as np
import pytest
from pykalman import KalmanFilter
from scipy.linalg import block_diag
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

from dal.errors import DalError, DalWarning
from dal.learn import Tracker
from dal.learn.tracking.dynamics import as_dynamics
from dal.learn.tracking.smoother import FIRST_STATE_VARIANCE, Smoother
from dal.learn.tracking.timeline import Timeline

SPRING = {"transition": [[0.9, 0.3], [-0.2, 0.9]], "process_noise": [[1, 0.2], [0.2, 0.5]]}
TURNING = {
    "transition": [[1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 0.96, -0.28], [0, 0, 0.28, 0.96]],
    "observation": [[1, 0, 0, 0], [0.5, 1, 0, 0]],
}
SINGULAR = {"transition": [[1, 1], [0, 1]], "process_noise": [[0.25, 0.5], [0.5, 1]]}
GIVEN = {"gamma": 0.2, "agility": 0.05, "ridge": 0.03, "noise": 0.2, "scale": "none"}


@pytest.fixture
def short_blocks(monkeypatch):
    monkeypatch.setattr("dal.learn.tracking.posterior.BLOCK_FRAMES", 14)
    monkeypatch.setattr("dal.blocks.sizes.WAVE_BYTES", 400_000)


def small(n=40):
    """Two outputs, of which one is sometimes left out."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, 5)), np.full((n, 2), np.nan)
    y[[0, 6, 7, 13, 14, 30]] = 3 + rng.normal(size=(6, 2))
    y[22, 0] = 1
    return X, y


def video(n=600, seed=0):
    """A spot on a textured background, and its centre."""
    rng = np.random.default_rng(seed)
    centres = 9.5 + 7 * np.sin(np.arange(n)[:, None] * [0.071, 0.113] + rng.uniform(0, 6, 2))
    pixels = np.indices((20, 20)).reshape(2, -1).T
    frames = rbf_kernel(centres, pixels, gamma=0.3) + 0.2 * rng.normal(size=400)
    return frames + 0.03 * rng.normal(size=frames.shape), centres


def only(truth, frames):
    y = np.full(truth.shape, np.nan)
    y[frames] = truth[frames]
    return y


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def dense(X, y, dynamics, slack):
    """The objective as one quadratic form in f at every frame and every state.

    Returns the outputs' mean and covariance, and f, in the order of y.ravel().
    """
    (n, d), model = y.shape, as_dynamics(dynamics)
    A, C, Q = (block_diag(*[m] * (d // model.coupled)) for m in (model.A, model.C, model.Q))
    steps = np.kron(np.eye(n - 1, n, 1), np.eye(len(A))) - np.kron(np.eye(n - 1, n), A)
    motion = steps.T @ np.kron(np.eye(n - 1), np.linalg.inv(GIVEN["agility"] * Q)) @ steps
    motion[: len(A), : len(A)] += np.eye(len(A)) / FIRST_STATE_VARIANCE
    C, origin = np.kron(np.eye(n), C), np.nanmean(y, axis=0) * (dynamics is not SPRING)
    known, u = ~np.isnan(y.ravel()), np.nan_to_num(y - origin).ravel()
    states = C.T @ C + motion
    omega = np.eye(n * d) - C @ np.linalg.solve(states, C.T)
    kernel = np.kron(1 + rbf_kernel(X, gamma=GIVEN["gamma"]), np.eye(d))
    of_f = GIVEN["ridge"] * np.linalg.inv(kernel) + omega + (np.eye(n * d) - omega) / slack
    of_states = (states + C[known].T @ C[known] / GIVEN["noise"]) / slack
    covariance = np.linalg.inv(np.block([[of_f, -C / slack], [-C.T / slack, of_states]]))
    best = covariance[:, n * d :] @ C.T @ u / GIVEN["noise"] / slack
    track, f = (part.reshape(n, d) + origin for part in (C @ best[n * d :], best[: n * d]))
    return track, C @ covariance[n * d :, n * d :] @ C.T, f


@pytest.mark.parametrize("dynamics", ["velocity", "acceleration", SPRING, TURNING, SINGULAR])
def test_the_smoother_is_pykalmans_across_gaps(dynamics):
    model, rng = as_dynamics(dynamics), np.random.default_rng(0)
    readings, m = rng.normal(size=(50, model.coupled)).cumsum(axis=0), len(model.A)
    peer = KalmanFilter(
        model.A,
        model.C,
        0.1 * model.Q,
        np.eye(model.coupled),
        initial_state_mean=np.zeros(m),
        initial_state_covariance=FIRST_STATE_VARIANCE * np.eye(m),
    )
    times, gapped = np.delete(np.arange(50), [9, 20, 21, 22]), np.ma.masked_all(readings.shape)
    gapped[times] = readings[times]
    means, covariances = (part[times] for part in peer.smooth(gapped))
    smoother = Smoother.of(model, 0.1, Timeline(times))
    smoothed = smoother.smooth(readings[times].reshape(-1, 1))
    np.testing.assert_allclose(smoothed.ravel(), (means @ model.C.T).ravel(), atol=1e-6)
    variances = np.einsum("ij,tjk,ik->ti", model.C, covariances, model.C)
    # pykalman's backward pass loses digits while the first state is still unknown.
    np.testing.assert_allclose(smoother.variances()[-41:], variances.ravel()[-41:], atol=1e-6)


def test_public_parameters_give_pykalmans_smoother():
    X, y = small()
    A, C, Q = SINGULAR["transition"], [[1, 0]], 0.3 * np.array(SINGULAR["process_noise"])
    peer = KalmanFilter(A, C, Q, [[0.5]], initial_state_covariance=1e7 * np.eye(2))
    free = {"gamma": 1e6, "ridge": 1e-9, "slack": 1}
    tracker = Tracker(SINGULAR, agility=0.3, noise=0.5, **free).fit(X, y[:, 0])
    between, expected = np.isnan(y[:, 0]), peer.smooth(np.ma.masked_invalid(y[:, :1]))[0][:, 0]
    np.testing.assert_allclose(tracker.transduction_[between], expected[between], atol=1e-4)


def test_public_parameters_give_rahimi_and_rechts_objective(short_blocks):
    (X, y), of_kernel, of_dynamics = small(), 0.05, 3.0
    u, known = y[:, 0] - np.nanmean(y[:, 0]), ~np.isnan(y[:, 0])
    A, Q, C = np.array([[1, 1], [0, 1]]), np.diag([0.1, 0.02]), np.kron(np.eye(40), [1, 0])
    steps = np.kron(np.eye(39, 40, 1), np.eye(2)) - np.kron(np.eye(39, 40), A)
    motion = steps.T @ np.kron(np.eye(39), np.linalg.inv(Q)) @ steps
    omega = np.eye(40) - C @ np.linalg.solve(C.T @ C + motion, C.T)
    form = (
        np.linalg.inv(1 + rbf_kernel(X, gamma=0.2) + of_kernel * np.eye(40)) + of_dynamics * omega
    )
    best = -np.linalg.solve(form[~known][:, ~known], form[~known][:, known] @ u[known])
    dynamics = {"transition": A, "process_noise": Q, "observation_noise": 1}
    weights = {"ridge": of_kernel, "agility": 1 / (of_kernel * of_dynamics), "noise": 1e-9}
    tracker = Tracker(dynamics, gamma=0.2, slack=1, **weights).fit(X, u)
    np.testing.assert_allclose(tracker.transduction_[~known], best, atol=1e-5)


def test_the_named_dynamics_are_the_textbooks():
    velocity, acceleration = as_dynamics("velocity"), as_dynamics("acceleration")
    np.testing.assert_allclose(velocity.A, [[1, 1], [0, 1]])
    np.testing.assert_allclose(velocity.Q, [[1 / 3, 1 / 2], [1 / 2, 1]])
    np.testing.assert_allclose(acceleration.A, [[1, 1, 0.5], [0, 1, 1], [0, 0, 1]])
    np.testing.assert_allclose(1 / acceleration.Q, [[20, 8, 6], [8, 3, 2], [6, 2, 1]])


@pytest.mark.parametrize("slack", [1, 0.02])
@pytest.mark.parametrize("dynamics", ["velocity", "acceleration", SPRING, TURNING])
def test_blocks_solve_the_whole_objective(dynamics, slack, short_blocks):
    X, y = small()
    tracker = Tracker(dynamics, slack=slack, **GIVEN).fit(X, y)
    track, covariance, f = dense(X, y, dynamics, slack)
    free = np.isnan(y)
    np.testing.assert_allclose(tracker.transduction_[free], track[free], atol=1e-5)
    np.testing.assert_allclose(tracker.predict(X), f, atol=1e-5)
    assert (tracker.transduction_[~free] == y[~free]).all()
    assert not tracker.std_[~free].any()
    variances = covariance.diagonal().reshape(y.shape) + slack * GIVEN["noise"]
    for column, unknown in enumerate(free.T):
        scale = tracker.std_[unknown, column] ** 2 / variances[unknown, column]
        np.testing.assert_allclose(scale, scale[0], rtol=1e-5)


@pytest.mark.parametrize("dynamics", ["acceleration", SPRING])
def test_each_pick_lowers_the_summed_variance_most(dynamics, short_blocks):
    X, y = small()
    y = y[:, :1]
    picks = Tracker(dynamics, slack=0.1, **GIVEN).fit(X, y).select(4)
    left = np.flatnonzero(np.isnan(y))
    for pick in picks:
        options = np.flatnonzero(np.isnan(y))
        marked = (np.where(np.arange(len(y))[:, None] == frame, 0, y) for frame in options)
        sums = [dense(X, more, dynamics, 0.1)[1].diagonal()[left].sum() for more in marked]
        assert pick == options[np.argmin(sums)]
        y[pick] = 0


@pytest.fixture(scope="module")
def fitted():
    X, truth = video(900)
    return X, truth, Tracker(n_landmarks=200).fit(X[:600], only(truth[:600], slice(20, None, 50)))


def test_tracking_beats_kernel_ridge_and_knows_its_error(fitted):
    X, truth, tracker = fitted
    frames, errors = np.arange(20, 600, 50), tracker.transduction_ - truth[:600]
    peers = (
        KernelRidge(kernel="rbf", gamma=gamma, alpha=alpha).fit(X[frames], truth[frames] - 9.5)
        for gamma in np.geomspace(1e-3, 1, 7)
        for alpha in (1e-6, 1e-3, 0.1)
    )
    assert rms(errors) < min(rms(p.predict(X[:600]) + 9.5 - truth[:600]) for p in peers) / 4
    assert 0.2 < rms(errors) / rms(tracker.std_) < 2


def test_new_frames_are_mapped(fitted):
    X, truth, tracker = fitted
    alone, together = (tracker.predict(X[600:], consecutive) for consecutive in (False, True))
    assert rms(together - truth[600:]) < rms(alone - truth[600:]) < 0.2 * truth.std()
    np.testing.assert_allclose(pickle.loads(pickle.dumps(tracker)).predict(X[600:]), alone)


def test_units_and_origins_do_not_matter(fitted):
    X, truth, tracker = fitted
    units, y = np.array([1e-6, 1e9]), only(truth[:600], slice(20, None, 50))
    other = clone(tracker).fit(da.from_array(1e5 * X[:600] - 3e8, (170, 99)), (y + 1e4) * units)
    np.testing.assert_allclose(other.transduction_ / units - 1e4, tracker.transduction_, atol=0.01)
    np.testing.assert_allclose(other.std_ / units, tracker.std_, rtol=0.01)
    assert other.gamma_ == pytest.approx(tracker.gamma_ / 1e10, rel=1e-4)


def test_the_chosen_parameters_can_be_given(fitted):
    X, truth, tracker = fitted
    names = ("gamma", "agility", "ridge", "slack", "noise")
    again = clone(tracker).set_params(**{name: getattr(tracker, f"{name}_") for name in names})
    again.fit(X[:600], only(truth[:600], slice(20, None, 50)))
    np.testing.assert_allclose(again.transduction_, tracker.transduction_, atol=1e-3)


@pytest.mark.parametrize("value", [0, 1e6])
def test_blank_and_wild_frames_are_bridged_and_never_asked_for(fitted, value):
    (X, truth, tracker), bad = fitted, [100, 333, 334, 335, 500]
    X, truth = X[:600].copy(), truth[:600]
    X[bad] = value
    with pytest.warns(DalWarning, match="100, 333"):
        other = clone(tracker).fit(X, only(truth, slice(20, None, 50)))
    errors = other.transduction_ - truth
    assert rms(errors) < 1.2 * rms(tracker.transduction_ - truth)
    assert abs(errors[bad]).max() < 0.5
    assert not set(other.select(600)) & set(bad)


def test_brief_events_are_tracked_once_one_is_annotated():
    pressed = np.isin(np.arange(400) % 80, [40, 41, 42]).astype(float)
    X = pressed[:, None] + np.random.default_rng(0).normal(0, 0.02, (400, 9))
    tracker = Tracker(n_landmarks=100).fit(X, only(pressed, [10, 38, 41, 90, 121, 150, 250, 330]))
    assert tracker.transduction_[201::80].min() > 0.3


def test_a_first_batch_beats_random_frames():
    X, truth = video()
    tracker, rng = Tracker(n_landmarks=150), np.random.default_rng(0)
    batches = [tracker.fit(X).select(8), *(rng.choice(600, 8, replace=False) for _ in range(3))]
    own, *random = (rms(tracker.fit(X, only(truth, f)).transduction_ - truth) for f in batches)
    assert own < np.mean(random)


def test_noisy_annotations_in_runs_do_not_throw_the_track():
    X, truth = video()
    frames = (np.arange(30, 600, 70)[:, None] + np.arange(4)).ravel()
    shaky = truth + np.random.default_rng(1).normal(0, 0.5, truth.shape)
    assert rms(Tracker(n_landmarks=150).fit(X, only(shaky, frames)).transduction_ - truth) < 1


@pytest.mark.parametrize("features", [np.ones((300, 3)), np.random.default_rng(0).random((300, 9))])
def test_useless_features_leave_the_dynamics_to_interpolate(features):
    truth = np.sin(np.arange(300) / 20)
    tracker = Tracker(n_landmarks=50).fit(features, only(truth, np.r_[:300:10, 299]))
    assert tracker.transduction_.shape == tracker.std_.shape == (300,)
    assert rms(tracker.transduction_ - truth) < 0.02


@pytest.mark.parametrize("n", [1, 2, 3, 12])
def test_few_frames_and_one_annotation(n):
    X, y = np.random.default_rng(0).normal(size=(n, 4)), np.full((n, 2), np.nan)
    y[0, 0] = 7
    tracker = Tracker().fit(X, y)
    np.testing.assert_allclose(tracker.transduction_[:, 0], 7)
    assert np.isnan(tracker.transduction_[:, 1]).all()
    assert np.isnan(tracker.std_[1:]).all()
    assert sorted(tracker.select(20)) == list(range(1, n))
    assert sorted(Tracker(TURNING).fit(X).select(20)) == list(range(n))


def test_a_constant_output_stays_constant():
    X, y = small()
    y[~np.isnan(y[:, 0]), 0] = 0.1
    np.testing.assert_allclose(Tracker().fit(X, y).transduction_[:, 0], 0.1)


def test_matrices_come_from_a_file(tmp_path):
    (tmp_path / "turning.json").write_text(json.dumps(TURNING), "utf-8-sig")
    from_file, given = (Tracker(d).fit(*small()) for d in (tmp_path / "turning.json", TURNING))
    assert (from_file.transduction_ == given.transduction_).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"dynamics": "velocty"}, "did you mean 'velocity'"),
        ({"dynamics": "absent.json"}, "absent.json"),
        ({"dynamics": {"A": [[1]]}}, "must map 'transition'"),
        ({"dynamics": {**SPRING, "observations": [1, 0]}}, "did you mean 'observation'"),
        ({"dynamics": {"transition": [[1, 1], [0]]}}, "all of one length"),
        ({"dynamics": {"transition": [[1, 1]]}}, r"shape \(1, 2\)"),
        ({"dynamics": {**SPRING, "process_noise": [[1, 2], [2, 1]]}}, "semidefinite"),
        ({"dynamics": {**SPRING, "observation": [0, 0]}}, "row of zeros"),
        ({"dynamics": {"transition": np.eye(3), "observation": np.eye(3)}}, "has 3 rows"),
        ({"dynamics": {"transition": [[1, 0], [0, 1e9]]}}, "overflow"),
        ({"dynamics": {**SPRING, "observation_noise": np.eye(2)}}, r"not \(1, 1\)"),
        ({"slack": 0}, "slack must be a number above 0"),
        ({"n_landmarks": 0.5}, "n_landmarks must be a whole number"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(DalError, match=message):
        Tracker(**parameters).fit(*small())


def test_bad_calls_are_named():
    X, y = small()
    with pytest.raises(DalError, match="40 frames, but y has 7"):
        Tracker().fit(X, y[:7])
    with pytest.raises(ValueError, match="infinity"):
        Tracker().fit(X, np.nan_to_num(y, nan=np.inf))
    with pytest.raises(DalError, match="no frame was annotated"):
        Tracker().fit(X).predict(X)
    with pytest.raises(DalError, match="at most 1,000 frames"):
        Tracker().fit(X).select(5000)


def test_scikit_learns_checks_pass():
    tracker = Tracker(n_landmarks=40, gamma=0.05, agility=100.0, ridge=1e-3, slack=1e-3, noise=1.0)
    expected = {"check_supervised_y_no_nan": "with no annotation yet, it still selects"}
    check_estimator(tracker, expected_failed_checks=expected, on_skip=None)
