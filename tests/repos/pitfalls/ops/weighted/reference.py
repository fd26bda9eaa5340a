def reference(x, w):
    return (x * w.detach()).sum(1) / w.detach().sum()


def adjust(inputs):
    inputs.w = inputs.w.abs() + 0.5


CASES = [{"N": 3, "C": 600}]
