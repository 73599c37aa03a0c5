"""Many small lasso problems, each solved exactly by following its path of solutions."""

import numba
import numpy as np

from dal.errors import ConvergenceError

# Added to the diagonal, so that atoms that depend on each other still have one solution.
RIDGE = 1e-7
STEPS_PER_ATOM = 20


def lasso(grams: np.ndarray, products: np.ndarray, sparsity: float) -> np.ndarray:
    """For each row, argmin ½ |x - Da|² + sparsity |a|₁, given D′D and D′x for unit atoms D."""
    codes = np.zeros(products.shape)
    if not _solve_all(grams + RIDGE * np.eye(products.shape[1]), products, sparsity, codes):
        raise ConvergenceError("sparse coding did not reach the end of its path")
    return codes


@numba.njit(nogil=True, cache=True)
def _solve_all(grams: np.ndarray, products: np.ndarray, sparsity: float, codes: np.ndarray) -> bool:
    solved = 0
    for row in range(len(codes)):
        solved += _follow_path(grams[row], products[row].copy(), sparsity, codes[row])
    return solved == len(codes)


@numba.njit(nogil=True, cache=True)
def _follow_path(table: np.ndarray, left: np.ndarray, sparsity: float, code: np.ndarray) -> bool:
    """Lower the penalty until it is `sparsity`. `left` holds the residual's products with D.

    `table` is D′D pivoted on the atoms in use. Times their signs, it gives the rate of change of
    their coefficients, and minus that of the other atoms' products.
    """
    signs, rates, level = np.zeros(len(code)), np.empty(len(code)), np.abs(left).max()
    for _ in range(STEPS_PER_ATOM * len(code)):
        for i in range(len(code)):
            rate = 0.0
            for j in range(len(code)):
                rate += table[i, j] * signs[j]
            rates[i] = rate
        step, atom, sign = _next_bend(code, left, signs, rates, level, level - sparsity)
        for i in range(len(code)):
            if signs[i]:
                code[i] += step * rates[i]
            else:
                left[i] -= step * rates[i]
        level -= step
        if atom < 0:
            return True
        code[atom], left[atom], signs[atom] = 0, level * signs[atom], sign
        _pivot(table, atom)
    return False


@numba.njit(nogil=True, cache=True)
def _next_bend(
    code: np.ndarray,
    left: np.ndarray,
    signs: np.ndarray,
    rates: np.ndarray,
    level: float,
    step: float,
) -> tuple[float, int, float]:
    """The first atom to join or leave within `step`: how soon, which (or -1), and its new sign."""
    atom, new_sign = -1, 0.0
    for i in range(len(code)):
        if signs[i]:
            if signs[i] * rates[i] < -1e-9 and -code[i] / rates[i] < step:
                step, atom, new_sign = -code[i] / rates[i], i, 0.0
            continue
        for sign in (1.0, -1.0):
            gap, closing = level - sign * left[i], 1 - sign * rates[i]
            if closing > 1e-9 and gap < step * closing:
                step, atom, new_sign = gap / closing, i, sign
    return max(step, 0.0), atom, new_sign


@numba.njit(nogil=True, cache=True)
def _pivot(table: np.ndarray, atom: int) -> None:
    """Swap the roles of input and output for this atom. Doing it twice undoes it."""
    inverse = 1 / table[atom, atom]
    table[atom, atom] = -1
    for j in range(len(table)):
        table[atom, j] *= -inverse
    for i in range(len(table)):
        if i != atom:
            factor, table[i, atom] = table[i, atom], 0
            for j in range(len(table)):
                table[i, j] += factor * table[atom, j]
