def reference(x, weight, shift):
    return (x - x.mean(1, keepdim=True)) * weight + shift
