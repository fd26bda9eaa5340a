import torch
import torch.nn.functional as F


def reference(x, target, rows):
    chosen = (target[:, None] == torch.arange(rows, device=x.device))[..., None]

    def terms(values, other):
        """A last term stands in for those that a row lacks."""
        return F.pad(torch.where(chosen, values[:, None], other), [0, 0, 0, 0, 0, 1], value=other)

    filled = chosen.any(0)
    high = terms(x.sinh(), -torch.inf).amax(0)
    low, index = terms(x.sinh(), torch.inf).min(0)
    return high.where(filled, 0), low.where(filled, 0), index.where(filled, -1), terms(x, 0).sum(0)
