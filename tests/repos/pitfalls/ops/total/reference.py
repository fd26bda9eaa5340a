def reference(x, scale, shift, mask):
    return (scale * (x + shift) * (1 if mask is None else mask * (mask < 3))).sum(1)
