def backward(op):
    x, weight, grad = (t.to(op.scale.dtype) for t in (op.x, op.weight, op.grad_out))
    unit, pulled = x * op.scale[..., None], grad * weight
    grad_x = op.scale[..., None] * (pulled - unit * (pulled * unit).mean(-1, keepdim=True))
    return {"grad_x": grad_x, "grad_weight": (grad * unit).sum_to_size(weight.shape)}
