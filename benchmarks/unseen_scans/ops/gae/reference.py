# Opsmith format 1
"""Generalised advantage estimation, on [steps, environments]."""

import torch

BENCHMARKS = [{"reward": (256, 16384)}, {"reward": (2049, 37)}]


def reference(reward, value, done, bootstrap, gamma, lam):
    running = reward.new_zeros(reward.shape[1:])
    next_value = running if bootstrap is None else bootstrap
    steps = []
    for r, v, d in reversed(
        list(zip(reward.unbind(0), value.unbind(0), done.unbind(0), strict=True))
    ):
        delta = r + gamma * torch.where(d, 0, next_value) - v
        running = delta + gamma * lam * torch.where(d, 0, running)
        next_value = v
        steps.append(running)
    advantage = torch.stack(steps[::-1]) if steps else torch.zeros_like(reward)
    return advantage, advantage + value
