from helpers_ops import reverse


def backward(op):
    return {"grad_x0": reverse(op.grad_out)}


def jvp(op):
    return {"tangent_out": reverse(op.tangent_x0)}
