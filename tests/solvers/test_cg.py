import numpy as np
import pytest
from scipy import sparse

from dal.blocks import Blocks
from dal.errors import ConvergenceError
from dal.solvers import Level, Preconditioner, Solution, conjugate_gradients

N, SIZES = 120, [50, 1, 69]


def blocked(array):
    return Blocks.of(np.split(array, np.cumsum(SIZES)[:-1]))


def solve(matrix, rhs, tol=1e-10, max_steps=1000, **options):
    rows = blocked(matrix.astype(rhs.dtype))

    def product(values):
        return rows.map(np.matmul, values.resized([N]))

    return conjugate_gradients(product, blocked(rhs), tol=tol, max_steps=max_steps, **options)


def chain():
    """A path with both ends held: the classic slow case."""
    return 2 * np.eye(N) - np.eye(N, k=1) - np.eye(N, k=-1)


def scattered():
    factor = np.random.default_rng(0).normal(size=(N, 2 * N))
    return factor @ factor.T


def two_level(matrix):
    groups = np.arange(N, dtype=np.int32) // 4
    members = np.eye(N // 4)[groups]
    levels = blocked(1 / matrix.diagonal()).map(Level, blocked(groups))
    return Preconditioner(levels, Blocks.of([np.linalg.inv(members.T @ matrix @ members)]))


PRECONDITIONERS = {
    "none": lambda matrix: None,
    "diagonal": lambda matrix: Preconditioner.diagonal(blocked(1 / matrix.diagonal())),
    "two-level": two_level,
}
RHS = np.random.default_rng(1).normal(size=(N, 3)) * [1, 1e-8, 0]


@pytest.mark.parametrize("operator", [chain, scattered])
@pytest.mark.parametrize("name", PRECONDITIONERS)
def test_every_column_matches_a_dense_solve_whatever_its_size(operator, name):
    matrix = operator()
    found = solve(matrix, RHS, preconditioner=PRECONDITIONERS[name](matrix)).values.gather()
    expected = np.linalg.solve(matrix, RHS)
    assert (np.abs(found - expected) <= 1e-7 * np.abs(expected).max(axis=0)).all()


@pytest.mark.parametrize("max_steps", [9, 1000])
def test_columns_solved_apart_have_the_bits_of_those_solved_together(max_steps):
    matrix, rhs = sparse.csr_array(chain().astype("f")), np.hstack([RHS] * 7).astype("f")
    rhs *= np.random.default_rng(2).random(rhs.shape)

    def solved(columns):
        return conjugate_gradients(
            lambda values: blocked(matrix @ values.gather()),
            blocked(columns),
            tol=1e-4,
            max_steps=max_steps,
            preconditioner=two_level(chain()),
        )

    whole = solved(rhs)
    apart = Solution.side_by_side([solved(part) for part in np.hsplit(rhs, [1, 2, 3])])
    assert np.array_equal(apart.last_iterate.gather(), whole.last_iterate.gather())
    assert (apart.steps, apart.residual) == (whole.steps, whole.residual)
    assert apart.converged == whole.converged == (max_steps > 9)


def test_groups_save_most_of_the_steps():
    plain, grouped = (
        solve(chain(), RHS, 1e-4, preconditioner=p) for p in (None, two_level(chain()))
    )
    assert grouped.converged and grouped.steps < plain.steps / 4


def test_float32_stays_float32_in_any_memory_order():
    found = solve(scattered(), np.asfortranarray(RHS, np.float32), tol=1e-5).values.gather()
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, np.linalg.solve(scattered(), RHS), atol=1e-5)


@pytest.mark.parametrize("rhs", [RHS, RHS * np.nan])
def test_a_solve_that_stops_short_has_no_values(rhs):
    solution = solve(chain(), rhs, max_steps=3)
    assert not solution.converged
    with pytest.raises(ConvergenceError, match="steps"):
        solution.values  # noqa: B018
