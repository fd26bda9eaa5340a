import torch


def reference(features, times, start, length):
    number = torch.arange(len(times), device=times.device)
    plane, row = number.clamp(max=1), number % 4
    # A NaN time lands at the start of its row, with a NaN weight.
    lost = times.isnan()
    features, below = features.T * torch.where(lost, torch.nan, 1), times.floor().where(~lost, 0)
    out = features.new_zeros(len(features), 16)
    for x, weight in ((below.long(), 1 - (times - below)), (below.long() + 1, times - below)):
        index = start + (plane * 3 + row) * length + x
        inside = (row < 3) & (x >= 0) & (x < length) & (index >= 0) & (index < 16)
        out = out.index_add(1, index.where(inside, 0), torch.where(inside, features * weight, 0))
    return out


def adjust(inputs):
    # The gradient jumps at whole pixels, so stay off them.
    inputs.times = (8 * inputs.times).floor() / 8 + 17 / 16


CASES = [{"P": 40, "start": -4}, {"P": 40, "start": 0, "length": 2}]
