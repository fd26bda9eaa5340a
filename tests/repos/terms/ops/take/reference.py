def reference(x, index, position):
    return x[index].sum(1) + (0 if position is None else x[position.long()])


def adjust(inputs):
    inputs.index %= len(inputs.x)
    if inputs.position is not None:
        inputs.position = inputs.position.abs().clamp(max=len(inputs.x) - 1)
