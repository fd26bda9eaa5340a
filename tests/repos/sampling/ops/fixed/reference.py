def reference(x):
    between = (0.75 * x[:, 0] + 0.25 * x[:, 1]) + x[:, 0] + 0.5 * x[:, 2]
    return between + x[:, -1] * x[:, 2] + x[:, 1]
