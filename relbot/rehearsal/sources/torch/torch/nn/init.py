def zeros_(tensor):
    tensor.values = [0.0] * len(tensor.values)
    return tensor
