from torch import Tensor


def reference(input: Tensor) -> Tensor:
    return input + 1


CASES = [{"N": 1, "C": 1, "H": 5, "W": 5}]
