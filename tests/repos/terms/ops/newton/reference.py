def reference(x0):
    return (x0.square() + 1).sqrt()
