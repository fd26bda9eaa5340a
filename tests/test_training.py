"""A model with a generated activation learns exactly as its eager twin does."""

import torch
from torch import nn


class Activation(nn.Module):
    def __init__(self, function, channels):
        super().__init__()
        self.function = function
        self.alpha = nn.Parameter(torch.ones(channels, 1))

    def forward(self, x):
        return self.function(x, self.alpha)


def train(function, device):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv1d(1, 16, 5, padding=2),
        Activation(function, 16),
        nn.Conv1d(16, 16, 5, padding=2),
        Activation(function, 16),
        nn.Conv1d(16, 1, 1),
    ).to(device)
    x = torch.randn(8, 1, 256).to(device)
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
