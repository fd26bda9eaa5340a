import torch


def reference(values, offsets):
    lengths = offsets.diff()
    assert offsets[0] == 0 and offsets[-1] == len(values) and (lengths >= 0).all()
    return torch.stack([part.sum(0) for part in values.split(lengths.tolist())])


ONLY_CASES = True
CASES = [
    {"N": 9, "C": 5, "offsets": torch.tensor([0, 4, 4, 5, 9])},
    {"N": 300, "C": 33, "offsets": torch.tensor([0, 1, 299, 300])},
    {"values": torch.tensor([[1.0], [2.0], [-4.0]]), "offsets": torch.tensor([0, 3])},
]
