def reference(x0):
    return (x0 - x0.mean(1, keepdim=True)).square()
