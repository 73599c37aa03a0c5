import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from dal.learn.regression.columns import column_units, evened
from dal.learn.regression.covariance import Covariance
from dal.learn.regression.evidence import Settings
from dal.learn.regression.posterior import condition
from dal.learn.regression.warp import Warp, wild

rng = np.random.default_rng(0)
POINTS, OUTSIDE = rng.normal(size=(60, 3)), rng.normal(size=(20, 3))
LABELS = np.sin(POINTS[:, 0]) + 0.1 * rng.normal(size=60)
COVARIANCE = Covariance(np.zeros(0), np.zeros(0), np.array([0.8, 0.5, 0.05]))
KERNEL = ConstantKernel(1) + WhiteKernel(0.05)
KERNEL += 0.2 * Matern(1, nu=0.5) + 0.3 * Matern(3**0.5, nu=1.5) + 0.5 * Matern(5**0.5, nu=2.5)


def peer(points, labels, outside):
    model = GaussianProcessRegressor(KERNEL, optimizer=None).fit(points, labels)
    mean, std = model.predict(outside, return_std=True)
    return mean, std**2


def test_the_posterior_and_its_leave_one_out_are_scikit_learns():
    posterior, left_out = condition(COVARIANCE, POINTS, LABELS)
    np.testing.assert_allclose(posterior(OUTSIDE), peer(POINTS, LABELS, OUTSIDE), atol=1e-5)
    exact = peer(POINTS[1:], LABELS[1:], POINTS[:1])
    np.testing.assert_allclose(np.array(left_out)[:, :1], exact, atol=1e-6)


def test_many_labels_go_through_landmarks(monkeypatch):
    monkeypatch.setattr("dal.learn.regression.posterior.MOST_LANDMARKS", 25)
    monkeypatch.setattr("dal.learn.regression.posterior.TASK_ROWS", 16)
    posterior, left_out = condition(COVARIANCE, POINTS, LABELS)
    both, landmarks = np.vstack([POINTS, OUTSIDE]), posterior.landmarks
    cross = KERNEL(both, landmarks)
    prior = cross @ np.linalg.solve(KERNEL(landmarks, landmarks), cross.T)
    own = 2.05 - prior.diagonal()[:60]
    inverse = np.linalg.inv(prior[:60, :60] + np.diag(np.maximum(own, own.mean())))
    gain = inverse @ prior[:60, 60:]
    exact = LABELS @ gain, 2.05 - (prior[:60, 60:] * gain).sum(axis=0)
    np.testing.assert_allclose(posterior(OUTSIDE), exact, atol=1e-4)
    alone = 1 / inverse.diagonal()
    exact = LABELS - inverse @ LABELS * alone, alone
    np.testing.assert_allclose(left_out, exact, atol=1e-3)


def test_fewer_directions_keep_the_mean_and_most_of_the_variance():
    whole, sample = condition(COVARIANCE, POINTS, LABELS)[0], rng.normal(size=(300, 3))
    (mean, variance), (cut_mean, cut_variance) = whole(OUTSIDE), whole.cut_to(30, sample)(OUTSIDE)
    np.testing.assert_array_equal(mean, cut_mean)
    np.testing.assert_allclose(variance, cut_variance, rtol=0.15)


def test_the_evidence_and_its_gradient(monkeypatch):
    monkeypatch.setattr("dal.learn.regression.evidence.STRIP_ROWS", 12)
    rows = np.c_[POINTS, POINTS[:, 0] > 0][[0, *range(30)]]
    labels, (units, traits) = np.exp(LABELS[:31]), column_units(rows, rows)

    def surprise(theta):
        return Settings(units, traits, theta).surprise(evened(rows, units), labels)

    def exact(theta):
        settings = Settings(units, traits, theta)
        covariance, warp = settings.covariance, settings.warp(labels)
        warped = warp(labels) - warp(labels).mean()
        matrix = covariance.among(covariance.placed(rows)) + covariance.noise * np.eye(31)
        matrix *= warped @ np.linalg.solve(matrix, warped) / 31
        slopes = (warp(labels + 1e-6) - warp(labels - 1e-6)) / 2e-6
        return -multivariate_normal(cov=matrix).logpdf(warped) - np.log(slopes).sum()

    one, other = 0.5 * np.random.default_rng(1).normal(size=(2, 12))
    assert surprise(one)[0] - surprise(other)[0] == pytest.approx(exact(one) - exact(other))
    np.testing.assert_allclose(surprise(one)[1], approx_fprime(one, exact, 1e-4), atol=5e-3)


def test_the_warp_is_undone_in_expectation():
    mean, std = Warp(1.0, 0.5, -9, 9).undone(np.array([2.0]), np.array([0.6]))
    draws = 1 + 0.5 * np.sinh(np.random.default_rng(0).normal(2, 0.6, 400_000))
    assert (mean[0], std[0]) == pytest.approx((draws.mean(), draws.std()), rel=0.01)


def test_a_long_tail_is_not_wild_but_a_code_for_unknown_is():
    values = np.random.default_rng(0).lognormal(0, 1.5, 300)
    assert not wild(values).any() and not wild(np.eye(30)[3]).any()
    assert np.flatnonzero(wild(np.r_[values, 99_999, -99_999])).tolist() == [300, 301]
