"""Muon's step for a small matrix, on which torch's calls cost more than their arithmetic."""

import numpy as np

from chinese_ten_env.engine.jit import float_kernel, kernel
from chinese_ten_env.engine.state import Array

from .dense import LANES, aligned_empty, product

MOMENTUM = 0.95
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
NEWTON_SCHULZ_STEPS = 5
_LONGEST_SIDE = 128


def compiled_step(matrix: Array, gradient: Array, momentum: Array, rate: float) -> bool:
    """Returns False, having done nothing, unless a side is a short multiple of LANES."""
    side = min((side for side in matrix.shape if side % LANES == 0), default=_LONGEST_SIDE + 1)
    if side > _LONGEST_SIDE or matrix.dtype != np.float32:
        return False
    pair, squares = aligned_empty(2, matrix.size // side, side), aligned_empty(4, side, side)
    squares[0, 0] = 0
    _step(matrix, gradient, momentum, rate, matrix.shape[1] != side, pair, squares)
    return True


@kernel
def _step(
    matrix: Array,
    gradient: Array,
    momentum: Array,
    rate: float,
    transpose: bool,
    pair: Array,
    squares: Array,
) -> None:
    """`pair` is scratch for two copies of the matrix, which are transposed if `transpose`."""
    kept, rest = np.float32(MOMENTUM), np.float32(1 - MOMENTUM)
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            momentum[row, column] = kept * momentum[row, column] + rest * gradient[row, column]
            down, across = (column, row) if transpose else (row, column)
            pair[0, down, across] = kept * momentum[row, column] + rest * gradient[row, column]
    _orthogonalise(pair, squares)
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            matrix[row, column] -= rate * (
                pair[1, column, row] if transpose else pair[1, row, column]
            )


@float_kernel
def _orthogonalise(matrices: Array, squares: Array) -> None:
    """Newton-Schulz, from matrices[0] to matrices[1]. squares[0, 0] must be zeros."""
    zeros, gram, factor, polynomial = squares[0], squares[1], squares[2], squares[3]
    linear, numbers, norm = np.float32(-3e38), matrices[0].flat, np.float32(0)
    for index in range(matrices[0].size):
        norm += numbers[index] * numbers[index]
    for index in range(matrices[0].size):
        numbers[index] /= np.sqrt(norm) + np.float32(1e-7)
    for step in range(NEWTON_SCHULZ_STEPS):
        matrix = matrices[step % 2]
        product(zeros[0], matrix.T, matrix, gram, linear)
        for index in range(gram.size):
            factor.flat[index] = gram.flat[index] * np.float32(NEWTON_SCHULZ[2])
        for index in range(len(gram)):
            factor[index, index] += NEWTON_SCHULZ[1]
        product(zeros[0], gram, factor, polynomial, linear)
        for index in range(len(gram)):
            polynomial[index, index] += NEWTON_SCHULZ[0]
        product(zeros[0], matrix, polynomial, matrices[1 - step % 2], linear)
