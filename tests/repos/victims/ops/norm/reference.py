def reference(x, weight, shift):
    return x.sin().mean(1, keepdim=True) * weight + shift * x.softmax(1)
