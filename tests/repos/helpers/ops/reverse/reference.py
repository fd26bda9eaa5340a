def reference(x0):
    return x0.flip(0)
