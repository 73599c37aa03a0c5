"""Each design against a dense oracle, and what all of them promise of a batch."""

import re
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.neighbors import kneighbors_graph

import dal
from dal.design import MRED, AOptimal, ConvexTED, Herding, SequentialTED
from dal.design.alternating import beta_system
from dal.errors import ConvergenceError

every_design = pytest.mark.parametrize(
    "name", ["ted", "convex-ted", "alternating-ted", "mred", "a-optimal", "herding"]
)
X = np.random.default_rng(0).normal(size=(400, 5)) * [1, 2, 3, 2, 1] + [3, -2, 0, 1, 0]
LABELS, PENDING = {0: "a", 1: "b"}, [2, 3]


def deflated(K, rows, noise):
    return K - K[:, rows] @ np.linalg.solve(
        K[np.ix_(rows, rows)] + noise * np.eye(len(rows)), K[rows]
    )


def textbook(K, n, noise, taken=(), targets=slice(None)):
    rows = list(taken)
    for _ in range(n):
        R = deflated(K, rows, noise)
        scores = (R[targets] ** 2).sum(axis=0) / (R.diagonal() + noise)
        scores[rows] = -1
        rows.append(int((scores >= scores.max() * (1 - 1e-12)).argmax()))
    return rows[len(taken) :]


@pytest.mark.parametrize(
    ("kernel", "parameters"),
    [
        ("linear", {}),
        ("cosine", {}),
        ("rbf", {"gamma": 0.1}),
        ("poly", {"gamma": 0.1, "degree": 2}),
    ],
)
def test_ted_gives_the_textbooks_picks(kernel, parameters):
    design = SequentialTED(kernel, noise=1.0, **parameters)
    rows = dal.select(X, 25, LABELS, pending=PENDING, targets=range(100, 300), strategy=design)
    K = pairwise_kernels(X, metric=kernel, **parameters)
    assert rows.tolist() == textbook(K, 25, 1.0, range(4), slice(100, 300))


@pytest.mark.parametrize(
    ("kernel", "pool"),
    [("linear", X[:150] * 1e3), ("linear", X[:150] + 1e4), ("cosine", X[:150] + 300)],
    ids=["large units", "far origin", "one direction"],
)
def test_ted_keeps_the_textbooks_digits(kernel, pool):
    rows = dal.select(pool, 15, strategy=SequentialTED(kernel, noise=1.0))
    assert rows.tolist() == textbook(pairwise_kernels(pool, metric=kernel), 15, 1.0)


def test_ties_go_to_the_lowest_position():
    grid = np.random.default_rng(0).permutation(np.indices((5, 5)).reshape(2, -1).T * 0.7)
    rows = dal.select(grid, 8, strategy=SequentialTED(gamma=0.5, noise=0.1))
    assert rows.tolist() == textbook(rbf_kernel(grid, gamma=0.5), 8, 0.1)


def test_ted_on_features_keeps_its_digits_when_the_noise_is_small(monkeypatch):
    monkeypatch.setattr("dal.design.ted.EXACT_NODES", 0)
    monkeypatch.setattr("dal.design.spacing.NEAR", 0)
    rows = dal.select(X * 1e3, 15, strategy=SequentialTED("linear", noise=1.0))
    assert rows.tolist() == textbook(X @ X.T, 15, 1e-6)


def test_ted_on_features_in_blocks_gives_the_same_picks(small_blocks, monkeypatch):
    monkeypatch.setattr("dal.design.ted.EXACT_NODES", 0)
    monkeypatch.setattr("dal.design.spacing.NEAR", 0)
    expected, design = textbook(X @ X.T, 20, 1.0, [0, 1]), SequentialTED("linear", noise=1.0)
    assert dal.select(X, 20, LABELS, strategy=design).tolist() == expected
    for name in ("BEST_ROWS", "DRAWN_ROWS", "FEWEST_PER_PASS"):
        monkeypatch.setattr(f"dal.design.sequential.{name}", 30 if "ROWS" in name else 4)
    rows = dal.select(X, 20, LABELS, strategy=design).tolist()
    ours, best = (deflated(X @ X.T, [0, 1, *picks], 1.0).trace() for picks in (rows, expected))
    assert ours < 1.1 * best


@pytest.mark.parametrize("kind", [ConvexTED, MRED])
@pytest.mark.parametrize("sparsity", [None, 0.002])
def test_the_convex_program_is_solved_as_cvxpy_solves_it(kind, sparsity, monkeypatch):
    monkeypatch.setattr("dal.design.relaxation.RESERVE_ROWS", 12)
    monkeypatch.setattr("dal.design.relaxation.NEW_ROWS", 4)
    pool, K, more = X[:24], rbf_kernel(X[:24], gamma=0.05), {}
    if kind is MRED:
        W, more = kneighbors_graph(pool, 10).toarray(), {"intrinsic": 0.02}
        W = np.maximum(W, W.T)
        K = np.linalg.solve(np.eye(24) + 0.02 * K @ (np.diag(W.sum(axis=1)) - W), K)
    design = kind(gamma=0.05, noise=0.5, sparsity=sparsity, tol=1e-5, **more)
    rows = dal.select(pool, 3, LABELS, strategy=design)
    solved, root = design.solves_[0], np.linalg.cholesky(deflated(K, [0, 1], 0.5)).T
    A = cp.Variable((22, 24))
    penalty = 2 * np.sqrt(solved.sparsity) * cp.sum(cp.norm(A, axis=1))
    best = cp.Problem(
        cp.Minimize(cp.sum_squares(root / 24**0.5 - root[:, 2:] @ A) + penalty)
    ).solve()
    assert solved.bound - 1e-6 <= best == pytest.approx(solved.objective, rel=2e-5)
    assert design.gap_ <= 1e-5 and sparsity in (None, solved.sparsity)
    assert (np.linalg.norm(A.value, axis=1)[rows - 2] > 1e-4).all()


def test_a_optimal_weights_are_cvxpys():
    pool, design = 3 * X[:40], AOptimal("linear", noise=2.0, tol=1e-5)
    dal.select(pool, 4, strategy=design)
    solved, beta = design.solves_[0], cp.Variable(40, nonneg=True)
    variance = cp.matrix_frac(np.eye(5), np.eye(5) + pool.T @ cp.diag(beta) @ pool)
    best = cp.Problem(cp.Minimize(variance), [cp.sum(beta) == 2]).solve(cp.CLARABEL)
    chosen = pool[solved.support]
    ours = np.linalg.inv(np.eye(5) + (chosen.T * solved.weights) @ chosen).trace()
    assert ours == pytest.approx(best, rel=1e-3) and solved.weights.sum() == pytest.approx(2)


def test_a_program_that_did_not_converge_is_an_error(monkeypatch):
    for name in ("MOST_PASSES", "MOST_SETS", "MOST_STEPS"):
        monkeypatch.setattr(f"dal.design.relaxation.{name}", 1)
    with pytest.raises(ConvergenceError, match="duality gap"):
        dal.select(X, 10, strategy="convex-ted")


@pytest.mark.parametrize("n", [4, 30])
def test_the_alternating_steps_are_those_of_the_dense_objective(n):
    pool, noise = X[:n], 0.7
    K, (spectrum, axes) = pool @ pool.T, np.linalg.eigh(pool.T @ pool)
    values, vectors = (part[..., -5:] for part in np.linalg.eigh(K))

    def objective(u):
        total = 0
        for value, q in zip(values, vectors.T, strict=True):
            alpha = np.linalg.solve(K @ K + noise * value * np.eye(n), K @ q * value**0.5)
            total += ((value**0.5 * q - K @ (u * alpha)) ** 2).sum()
            total += noise * value * ((u * alpha) ** 2).sum()
        return total

    u = np.random.default_rng(0).uniform(0, 2, n)
    rise = (u - 1) @ beta_system(pool @ axes, spectrum.clip(1e-12), noise) @ (u - 1)
    assert rise == pytest.approx(objective(u) - objective(np.ones(n)))


def test_herding_is_the_plain_greedy_loop():
    first = np.random.default_rng(0).uniform(0.5, 1, len(X))
    K, weights, expected = rbf_kernel(X, gamma=0.1), 2 - 2 * first, [0, 1, 2, 3]
    for _ in range(15):
        expected.append(int((np.maximum(K, K[expected].max(axis=0)) @ weights).argmax()))
    steering = {"pending": PENDING, "probabilities": np.c_[first, 1 - first]}
    assert dal.select(X, 15, LABELS, strategy=Herding(0.1), **steering).tolist() == expected[4:]


@every_design
def test_no_near_copies_while_other_rows_are_left(name, small_blocks):
    rng = np.random.default_rng(0)
    source = rng.permutation(np.r_[np.repeat(np.arange(60), 4), np.zeros(250, int)])
    pool = X[source] + 1e-3 * rng.normal(size=(len(source), 5))
    assert len(set(source[dal.select(pool, 55, strategy=name)])) == 55


@every_design
def test_a_batch_in_regions_takes_everything_that_is_left(name, small_blocks, monkeypatch):
    monkeypatch.setattr("dal.design.kernel_design.LINEAR_PICKS", 50)
    monkeypatch.setattr("dal.design.herding.PICKS_PER_REGION", 50)
    rows = dal.select(X, 396, LABELS, pending=PENDING, strategy=name)
    assert sorted(rows) == list(range(4, 400))


@every_design
def test_targets_and_pending_rows_steer_the_batch(name):
    pool = np.vstack([X[:100] * [1, 1, 0, 0, 0], X[100:200] * [0, 0, 1, 1, 0] + [0, 0, 0, 30, 0]])
    assert (dal.select(pool, 4, targets=range(100), strategy=name) < 100).sum() >= 3
    assert (dal.select(pool, 4, pending=range(60), strategy=name) >= 100).sum() >= 3


@every_design
def test_defaults_ignore_scale_and_origin(name):
    rows = dal.select(X[:200], 10, strategy=name)
    assert len(set(rows) & set(dal.select(X[:200] * 1e20 + 1e23, 10, strategy=name))) >= 9


@pytest.mark.parametrize("kind", [SequentialTED, ConvexTED, dal.design.AlternatingTED, AOptimal])
@pytest.mark.parametrize("kernel", ["linear", "poly", "cosine"])
def test_other_kernels_survive_wild_zero_and_far_rows(kind, kernel):
    wild = np.vstack([X[:60], 1e8 * X[:2], np.zeros((1, 5))])
    for pool in (wild, X[:63] * 1e25, X[:63] + 1e4):
        assert len(set(dal.select(pool, 12, pending=[0, 60], strategy=kind(kernel)))) == 12


@pytest.mark.parametrize("parameter", ["kernel", "noise", "rank", "tol", "sparsity", "intrinsic"])
def test_a_bad_parameter_is_named(parameter):
    with pytest.raises(dal.DalError, match=parameter):
        MRED(**{parameter: 0})


def test_the_examples_in_the_docs_run():
    page = (Path(__file__).parents[2] / "docs" / "strategies.md").read_text()
    names = {"X": X, "labels": {row: int(X[row, 0] > 3) for row in range(20)}}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
        assert len(set(names.pop("rows")) - set(names["labels"])) == 50
