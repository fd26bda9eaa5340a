def reference(x, residual, weight, eps):
    total = x + residual
    return total * (total.square().mean(-1, keepdim=True) + eps).rsqrt() * weight, total
