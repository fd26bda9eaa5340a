"""The particle-to-grid transfer, with momentum and mass in one index_add."""

# Opsmith format 1
import torch


def reference(position, velocity, mass, cells, eps):
    base = (position.detach() - 0.5).floor()
    f = position - base
    weights = torch.stack([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2], dim=2)
    nodes = base.long()[..., None] + torch.arange(3, device=position.device)
    wx, wy, wz = torch.where((nodes >= 0) & (nodes < cells), weights, 0).unbind(1)
    x, y, z = nodes.clamp(0, cells - 1).unbind(1)
    weight = wx[:, :, None, None] * wy[:, None, :, None] * wz[:, None, None, :]
    index = (x[:, :, None, None] * cells + y[:, None, :, None]) * cells + z[:, None, None, :]
    carried = torch.cat([mass[:, None] * velocity, mass[:, None]], dim=1)
    terms = (weight.flatten(1)[..., None] * carried[:, None]).flatten(0, 1)
    grid = position.new_zeros(cells**3, 4).index_add(0, index.flatten(), terms)
    momentum, node_mass = grid.split([3, 1], dim=1)
    return (momentum / (node_mass + eps)).view(cells, cells, cells, 3)


def adjust(inputs):  # an unsorted blob in the middle of the grid
    inputs.position = inputs.cells * (0.5 + 0.15 * inputs.position)
    inputs.mass = inputs.mass.abs() + 0.5
    inputs.eps = max(abs(inputs.eps), 1e-3)


BENCHMARKS = [{"P": 2**20, "cells": 128}, {"P": 900_001, "cells": 121}]
