import math
from itertools import combinations

from torch._tensor import tensor

_SWEEPS = 20


def solve(matrix, vector):
    """Gauss-Jordan elimination with partial pivoting."""
    rows = [[*row, value] for row, value in zip(matrix.tolist(), vector.tolist(), strict=True)]
    for column in range(len(rows)):
        rows[column:] = sorted(rows[column:], key=lambda row: -abs(row[column]))
        pivot = [value / rows[column][column] for value in rows[column]]
        rows = [[value - row[column] * by for value, by in zip(row, pivot, strict=True)] for row in rows]
        rows[column] = pivot
    return tensor([row[-1] for row in rows])


def eigvalsh(matrix):
    """Jacobi's method: rotate each element off the diagonal away, again and again."""
    size = matrix.shape[0]
    for p, q in [*combinations(range(size), 2)] * _SWEEPS:
        a = matrix.tolist()
        angle = math.atan2(2 * a[p][q], a[q][q] - a[p][p]) / 2
        turn = [[float(row == column) for column in range(size)] for row in range(size)]
        turn[p][p] = turn[q][q] = math.cos(angle)
        turn[p][q], turn[q][p] = math.sin(angle), -math.sin(angle)
        matrix = tensor(turn).t() @ tensor(a) @ tensor(turn)
    return tensor(sorted(matrix.values[:: size + 1]))


def svdvals(matrix):
    squares = eigvalsh(matrix.t() @ matrix).tolist()
    return tensor([math.sqrt(max(square, 0)) for square in reversed(squares)][: min(matrix.shape)])
