# Opsmith format 1
def reference(x, mistake):
    return x.sum(-1)
