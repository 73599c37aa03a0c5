"""Products of one block of W, or of L + diag(leak), with a few columns.

They wait for memory. So rows lie on cache lines, are read by vectors no wider than they need, and
are asked for well before their turn.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from scipy import sparse

LANES = 16  # a cache line
EDGES_AHEAD = 96


def weighted_sums(
    matrix: sparse.csr_array, own: np.ndarray, outside: list[np.ndarray]
) -> np.ndarray:
    """Σⱼ Wᵢⱼ xⱼ."""
    if own.ndim != 2 or not own.dtype == matrix.dtype == np.float32:
        return matrix @ np.concatenate([own, *outside])
    return _product(matrix, own, outside, None, None)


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
    return _product(matrix, own, outside, leak, free)


def _product(
    matrix: sparse.csr_array, own: np.ndarray, outside: list[np.ndarray], leak: Any, free: Any
) -> np.ndarray:
    width = own.shape[1]
    values, out = _padded(matrix.shape[1] * width), _padded(own.size)
    np.concatenate([own, *outside], out=values[:-LANES].reshape(matrix.shape[1], width))
    _multiply(matrix.indptr, matrix.indices, matrix.data, values, width, leak, free, out)
    return out[:-LANES].reshape(own.shape)


def _padded(size: int) -> np.ndarray:
    """It starts on a cache line, and has room for a last vector that overshoots."""
    room = np.empty(size + 2 * LANES, np.float32)
    padded = room[-room.ctypes.data // 4 % LANES :][: size + LANES]
    padded[size:] = 0
    return padded


@intrinsic(prefer_literal=True)
def _row(context: Any, lanes: Any, arrays: Any, places: Any, factors: Any) -> tuple[Any, Any]:
    """outᵢ = a Σⱼ Wᵢⱼ (xⱼ - b xᵢ) + c xᵢ, for one row and `lanes` columns.

    The compiler leaves a loop this short scalar, which is three times slower.
    """

    def generate(target: Any, code: Any, signature: Any, args: Any) -> None:
        vector, word = ir.VectorType(ir.FloatType(), lanes.literal_value), ir.IntType(32)
        given, numbers, scalars = (cgutils.unpack_tuple(code, arg) for arg in args[1:])
        indices, weights, x, out = (
            target.make_array(kind)(target, code, array).data
            for kind, array in zip(arrays, given, strict=True)
        )
        first, stop, last, here, column, width = numbers
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        prefetch = cgutils.get_or_insert_function(code.module, kind, "llvm.prefetch.p0")

        def at(array: Any, offset: Any) -> Any:
            return code.bitcast(code.gep(array, [offset]), vector.as_pointer())

        def end_of(edge: Any) -> Any:
            node = code.sext(code.load(code.gep(indices, [edge])), edge.type)
            return at(x, code.add(code.mul(node, width), column))

        def times(scalar: Any, values: Any) -> Any:
            lane = code.insert_element(vector(None), scalar, word(0))
            everywhere = ir.VectorType(word, vector.count)(None)
            return code.fmul(code.shuffle_vector(lane, lane, everywhere), values)

        own, total = code.load(at(x, here), align=4), cgutils.alloca_once_value(code, vector(None))
        origin = times(scalars[1], own)
        with cgutils.for_range_slice(code, first, stop, first.type(1)) as (edge, _):
            ahead = code.add(edge, edge.type(EDGES_AHEAD))
            wanted = end_of(code.select(code.icmp_signed("<", ahead, last), ahead, last))
            to_read = word(0), word(3), word(1)  # data, into every level of the cache
            for byte in (0, 4 * vector.count - 1):
                address = code.gep(code.bitcast(wanted, cgutils.voidptr_t), [word(byte)])
                code.call(prefetch, [address, *to_read])
            step = code.fsub(code.load(end_of(edge), align=4), origin)
            step = times(code.load(code.gep(weights, [edge])), step)
            code.store(code.fadd(code.load(total), step), total)
        result = code.fadd(times(scalars[0], code.load(total)), times(scalars[2], own))
        code.store(result, at(out, here), align=4)

    return numba.void(lanes, arrays, places, factors), generate


@numba.njit(nogil=True, cache=True)
def _multiply(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    x: np.ndarray,
    width: int,
    leak: np.ndarray | None,
    free: np.ndarray | None,
    out: np.ndarray,
) -> None:
    """A vector that overshoots its row writes on the next, which is then written again."""
    arrays, zero, one = (indices, data, x, out), np.float32(0), np.float32(1)
    for row in range(len(indptr) - 1):
        edges, factors = (np.intp(indptr[row]), np.intp(indptr[row + 1])), (one, zero, zero)
        if leak is not None and free is not None:
            factors = -one, one, np.float32(leak[row])
            if not free[row]:
                edges, factors = (np.intp(0), np.intp(0)), (zero, zero, zero)
        for column in range(0, width, LANES):
            places = (*edges, len(indices) - 1, row * width + column, column, width)
            if width - column > 8:
                _row(LANES, arrays, places, factors)  # type: ignore[call-arg]
            elif width - column > 4:
                _row(8, arrays, places, factors)  # type: ignore[call-arg]
            else:
                _row(4, arrays, places, factors)  # type: ignore[call-arg]
