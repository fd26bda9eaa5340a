def reference(x, mistake):
    return x
