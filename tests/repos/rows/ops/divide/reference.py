# Opsmith format 1
def reference(a, b):
    return a / b
