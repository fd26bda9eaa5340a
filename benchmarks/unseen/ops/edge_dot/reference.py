"""Edge scores of a graph transformer, in the manner of PyTorch Geometric."""

# Opsmith format 1
import torch


def reference(query, key, source, target):
    return (query.index_select(0, target) * key.index_select(0, source)).sum(2)


def adjust(inputs):  # a random graph, with its edges sorted by target
    nodes = inputs.query.shape[0]
    inputs.source = torch.randint_like(inputs.source, nodes)
    inputs.target = torch.randint_like(inputs.target, nodes).sort().values


BENCHMARKS = [
    {"V": 131_072, "E": 1_048_576, "H": 4, "D": 32},
    {"V": 169_343, "E": 1_166_243, "H": 3, "D": 33},
]
