"""A model with a generated op learns exactly as its eager twin does."""

import runpy

import torch
from torch import nn

from rendering import ROOT


class Activation(nn.Module):
    def __init__(self, function, channels):
        super().__init__()
        self.function = function
        self.alpha = nn.Parameter(torch.ones(channels, 1))

    def forward(self, x):
        return self.function(x, self.alpha)


class Recurrence(nn.Module):
    """A minimal GRU, whose first state is learnt."""

    def __init__(self, function, channels):
        super().__init__()
        self.function = function
        self.gates = nn.Conv1d(channels, 2 * channels, 1)
        self.initial = nn.Parameter(torch.zeros(channels))

    def forward(self, x):
        gate, candidate = self.gates(x).mT.chunk(2, -1)
        keep = gate.sigmoid()
        return self.function(keep, (1 - keep) * candidate.tanh(), self.initial).mT


def train(function, device, layer=Activation, length=256):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv1d(1, 16, 5, padding=2),
        layer(function, 16),
        nn.Conv1d(16, 16, 5, padding=2),
        layer(function, 16),
        nn.Conv1d(16, 1, 1),
    ).to(device)
    x = torch.randn(2048 // length, 1, length).to(device)
    target = torch.sin(2 * x) + 0.5 * x.roll(1, -1)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    losses = []
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for _ in range(200):
            optimiser.zero_grad()
            loss = nn.functional.mse_loss(model(x), target)
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
    return torch.tensor(losses)


def test_snake_trains_like_its_eager_twin(package, device):
    ours = train(package("snake").snake, device)
    eager = train(lambda x, alpha: x + torch.sin(alpha * x) ** 2 / (alpha + 1e-9), device)
    print(f"loss on {device}: {ours[0]:.6f} to {ours[-1]:.6f}; eager ends at {eager[-1]:.6f}")
    assert ours[-1] < ours[0] / 10
    torch.testing.assert_close(ours, eager, rtol=1e-3, atol=0)


def test_a_recurrence_trains_like_its_eager_twin(package, device):
    loop = runpy.run_path(ROOT / "examples/linear_scan/ops/linear_scan/reference.py")["reference"]
    ours = train(package("linear_scan").linear_scan, device, Recurrence, 40)
    assert ours[-1] < ours[0] / 3
    torch.testing.assert_close(ours, train(loop, device, Recurrence, 40), rtol=1e-3, atol=0)
