"""sample() and splat() at the edges. The generated tests of the same repo cover the rest."""

import pytest
import torch
from torch.testing import assert_close

NAN, INF = float("nan"), float("inf")


@pytest.fixture
def ops(package):
    return package("sampling")


@pytest.mark.parametrize(
    ("time", "value", "slope"),
    [
        *[(time, 1, 0) for time in (-INF, -1e30, -0.5, 0)],
        (0.5, 1.5, 1),
        (1, 2, 2),
        *[(time, 4, 0) for time in (2, 2.5, 1e30, INF)],
    ],
)
def test_border_has_no_gradient_at_an_end_or_beyond_it(ops, device, time, value, slope):
    signal = torch.tensor([[[1.0], [2.0], [4.0]]], device=device)
    times = signal.new_full((1, 1), time, requires_grad=True)
    out = ops.line(signal, times, clip=True)
    assert (out.item(), torch.autograd.grad(out, times)[0].item()) == (value, slope)
    tangent = torch.func.jvp(
        lambda t: ops.line(signal, t, True), (times,), (torch.ones_like(times),)
    )
    assert tangent[1].item() == slope


@pytest.mark.parametrize("clip", [False, True])
def test_a_nan_coordinate_samples_nan(ops, device, clip):
    signal = torch.ones(1, 3, 1, device=device)
    assert ops.line(signal, signal.new_full((1, 1), NAN), clip).isnan().all()


@pytest.mark.parametrize("far", [INF, -INF, 1e30, -3e9])
@pytest.mark.parametrize("axis", [0, 2])
def test_a_far_point_touches_nothing(ops, device, far, axis):
    points = torch.zeros(1, 3, device=device)
    points[0, axis] = far
    voxels = torch.ones(1, 1, 2, 2, 2, device=device)
    assert not ops.voxelize(points.new_ones(1, 1), points).any()
    assert not ops.volume(voxels, points[None], points.new_ones(1, 1)).any()


def test_an_index_is_exact_beside_a_nan(ops, device):
    signal = torch.tensor([[[1.0, NAN]], [[NAN, NAN]]], device=device)
    assert ops.line(signal, signal.new_zeros(2, 1))[0, 0, 0] == 1


def test_a_nan_coordinate_splats_at_the_first_pixel_of_each_interpolated_axis(ops, device):
    points = torch.tensor([[1e30, NAN, 2.5]], device=device)
    out = ops.voxelize(points.new_ones(1, 1), points, [4, 4, 4])
    expected = torch.zeros_like(out)
    expected[:2, :2, :2] = NAN
    assert_close(out, expected, equal_nan=True)


@pytest.mark.parametrize(
    ("start", "shape", "expected"),
    [
        (0, (2, 2), (1 + 2 + 3 + 4) / 4),
        (2, (2, 2), (3 + 4 + 5) / 4),
        (-3, (2, 2), 1 / 4),
        (1, (1, 1), 2 / 4),
        (0, (2, 2**62), (1 + 2) / 4),
        (2**63 - 1, (2, 2), 0),
        (0, (0, 2), 0),
        (0, (-2, -2), 0),
    ],
    ids=str,
)
def test_a_plane_that_sticks_out_of_its_tensor(ops, device, start, shape, expected):
    memory = torch.full((1, 15, 1), NAN, device=device)
    value = memory[:, 5:10].copy_(torch.arange(1, 6)[:, None]).detach().requires_grad_()
    shapes, starts = torch.tensor([shape], device=device), torch.tensor([start], device=device)
    out = ops.levels(value, shapes, starts, memory.new_full((1, 1, 2), 0.5))
    assert out.item() == expected == (torch.autograd.grad(out, value)[0] * value).sum().item()
