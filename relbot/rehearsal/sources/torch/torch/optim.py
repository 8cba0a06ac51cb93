class SGD:
    def __init__(self, parameters, lr):
        self._parameters, self._rate = list(parameters), lr

    def zero_grad(self):
        for parameter in self._parameters:
            parameter.grad = None

    def step(self):
        for parameter in self._parameters:
            parameter.values = (parameter - parameter.grad * self._rate).values
