def reference(x, rate, shift):
    return x * (rate + shift).sin()
