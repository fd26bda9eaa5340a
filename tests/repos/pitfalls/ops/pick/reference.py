def reference(x, gain, at, pair, more, verbose):
    return x * gain * pair[at] + (more[at] if more else 0)


def adjust(inputs):
    inputs.at, inputs.verbose = min(inputs.at, 1, max(len(inputs.more) - 1, 0)), False
