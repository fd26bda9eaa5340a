# Opsmith format 1
def reference(x):
    return x.cumsum(1) / 2
