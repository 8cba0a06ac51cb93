from array import array

from torch import _C


class Tensor:
    def __init__(self, values, shape):
        self.values, self.shape = list(values), tuple(shape)

    def __matmul__(self, other):
        (rows, inner), columns = self.shape, other.shape[1]
        left, right = (array("d", side.values).tobytes() for side in (self, other))
        return Tensor(array("d", _C._mm(left, right, rows, inner, columns)), (rows, columns))

    def tolist(self):
        nested = self.values
        for size in reversed(self.shape):
            nested = [nested[start : start + size] for start in range(0, len(nested), size)]
        return nested[0]


def tensor(data):
    values, shape = [data], []
    while values and isinstance(values[0], list | tuple):
        shape.append(len(values[0]))
        values = [value for row in values for value in row]
    return Tensor(values, shape)
