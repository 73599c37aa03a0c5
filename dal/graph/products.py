"""Products of one block of W, or of L + diag(leak), with a few columns."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from scipy import sparse

LANES = 16


def weighted_sums(
    matrix: sparse.csr_array, own: np.ndarray, outside: list[np.ndarray]
) -> np.ndarray:
    """Σⱼ Wᵢⱼ xⱼ."""
    if own.ndim != 2 or not own.dtype == matrix.dtype == np.float32:
        return matrix @ np.concatenate([own, *outside])
    out = np.empty(own.shape, np.float32)
    _sum(matrix.indptr, matrix.indices, matrix.data, _flat(own, outside), out)
    return out


def laplacian_product(
    matrix: sparse.csr_array,
    own: np.ndarray,
    outside: list[np.ndarray],
    leak: np.ndarray,
    free: np.ndarray,
) -> np.ndarray:
    """Σⱼ Wᵢⱼ (xᵢ - xⱼ) + leakᵢ xᵢ on the free rows, and zero on the others.

    Differences lose no digits where x is nearly constant, as a harmonic function is.
    """
    out = np.zeros(own.shape, np.float32)
    _multiply(matrix.indptr, matrix.indices, matrix.data, _flat(own, outside), leak, free, out)
    return out


def _flat(own: np.ndarray, outside: list[np.ndarray]) -> np.ndarray:
    """Rows are read LANES values at a time, so a last one that would end short is padded."""
    ready = own.dtype == np.float32 and own.flags.carray and own.shape[1] % LANES == 0
    if ready and not any(map(len, outside)):
        return own.ravel()
    pieces = [piece.ravel() for piece in (own, *outside, np.zeros(LANES))]
    return np.concatenate(pieces, dtype=np.float32)


@intrinsic
def _add_difference(
    context: Any, total: Any, weight: Any, first: Any, second: Any, here: Any, there: Any
) -> tuple[Any, Any]:
    """total += weight * (first[here:][:LANES] - second[there:][:LANES]), as one vector operation.

    The compiler leaves a loop this short scalar, which is three times slower.
    """

    def generate(target: Any, builder: Any, signature: Any, args: Any) -> None:
        vector, zero = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)(0)

        def at(argument: int, offset: Any) -> Any:
            array = target.make_array(signature.args[argument])(target, builder, args[argument])
            return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

        lane = builder.insert_element(vector(None), args[1], zero)
        weights = builder.shuffle_vector(lane, lane, ir.VectorType(zero.type, LANES)(None))
        step = builder.fsub(*(builder.load(at(side, args[side + 2]), align=4) for side in (2, 3)))
        summed = builder.fadd(builder.load(at(0, zero), align=4), builder.fmul(weights, step))
        builder.store(summed, at(0, zero), align=4)

    return numba.void(total, numba.float32, first, second, numba.intp, numba.intp), generate


@numba.njit(nogil=True, cache=True)
def _sum(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, flat: np.ndarray, out: np.ndarray
) -> None:
    width, total, zeros = out.shape[1], np.empty(LANES, np.float32), np.zeros(LANES, np.float32)
    for row in range(len(out)):
        for start in range(0, width, LANES):
            total[:] = 0
            for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                _add_difference(total, data[edge], flat, zeros, indices[edge] * width + start, 0)  # type: ignore[call-arg]
            target = out[row, start : start + LANES]
            for lane in range(len(target)):
                target[lane] = total[lane]


@numba.njit(nogil=True, cache=True)
def _multiply(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    flat: np.ndarray,
    leak: np.ndarray,
    free: np.ndarray,
    out: np.ndarray,
) -> None:
    width, total = out.shape[1], np.empty(LANES, np.float32)
    for row in range(len(out)):
        for start in range(0, width if free[row] else 0, LANES):
            here = row * width + start
            total[:] = 0
            for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                _add_difference(total, data[edge], flat, flat, here, indices[edge] * width + start)  # type: ignore[call-arg]
            own, target = flat[here:], out[row, start : start + LANES]
            for lane in range(len(target)):
                target[lane] = total[lane] + leak[row] * own[lane]
