"""The small steps of learning on which torch's calls would cost more than the sums."""

import numpy as np

from chinese_ten_env.engine.intrinsics import lowest, read_cards
from chinese_ten_env.engine.jit import float_kernel, kernel
from chinese_ten_env.engine.state import Array

from .products import product

MOMENTUM = 0.95
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
NEWTON_SCHULZ_STEPS = 5


@kernel
def sample_cards(
    logits: Array, masks: Array, points: Array, cards: Array, log_probs: Array
) -> None:
    """Draw from each row's softmax over its legal cards, by a point in [0, 1)."""
    for row in range(len(logits)):
        odds, legal = logits[row], read_cards(masks[row], 0)
        highest, rest = odds[lowest(legal)], legal
        while rest:
            highest = max(highest, odds[lowest(rest)])
            rest &= rest - 1
        total, rest = 0.0, legal
        while rest:
            odds[lowest(rest)] = np.exp(odds[lowest(rest)] - highest)
            total += odds[lowest(rest)]
            rest &= rest - 1
        left = points[row] * total - odds[lowest(legal)]
        while left >= 0 and legal & (legal - 1):
            legal &= legal - 1
            left -= odds[lowest(legal)]
        cards[row], log_probs[row] = lowest(legal), np.log(odds[lowest(legal)] / total)


@kernel
def muon_step(
    matrix: Array,
    gradient: Array,
    momentum: Array,
    rate: float,
    flip: bool,
    pair: Array,
    squares: Array,
) -> None:
    """`pair` has room for the matrix twice, transposed if `flip`."""
    kept, rest = np.float32(MOMENTUM), np.float32(1 - MOMENTUM)
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            momentum[row, column] = kept * momentum[row, column] + rest * gradient[row, column]
            down, across = (column, row) if flip else (row, column)
            pair[0, down, across] = kept * momentum[row, column] + rest * gradient[row, column]
    _orthogonalise(pair, squares)
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            matrix[row, column] -= rate * (pair[1, column, row] if flip else pair[1, row, column])


@float_kernel
def _orthogonalise(matrices: Array, squares: Array) -> None:
    """From matrices[0] to matrices[1]. The first of four `squares` is zeros."""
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
