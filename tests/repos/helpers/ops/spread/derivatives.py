def centre(x):
    return x - x.mean(1, keepdim=True)


def jvp(op):
    return {"tangent_out": 2 * centre(op.x0) * centre(op.tangent_x0)}


def double_backward(op):
    pushed = 2 * centre(op.grad_grad_x0)
    return {"grad_x0": centre(pushed * op.grad_out), "grad_grad_out": pushed * centre(op.x0)}
