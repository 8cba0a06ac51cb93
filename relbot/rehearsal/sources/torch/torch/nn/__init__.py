import random

from torch._tensor import tensor
from torch.nn import functional, init

__all__ = ["Linear", "functional", "init"]


class Linear:
    def __init__(self, in_features, out_features):
        def draw(count):
            return [random.uniform(-1, 1) / in_features**0.5 for _ in range(count)]

        self.weight = tensor([draw(in_features) for _ in range(out_features)])
        self.bias = tensor(draw(out_features))

    def __call__(self, inputs):
        return inputs @ self.weight.t() + self.bias

    def parameters(self):
        return [self.weight, self.bias]
