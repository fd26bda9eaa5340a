"""Five failures of hand-written extensions, as they were reported, against the examples."""

import weakref

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

CONVOLUTIONS = pytest.mark.parametrize("name", ["conv2d", "cudnn_conv2d"])


@CONVOLUTIONS
def test_the_gradient_of_a_sum_has_no_strides(package, device, name):
    x = torch.randn(1, 1, 1, 3, device=device, requires_grad=True)
    ones = torch.ones(1, 1, 1, 1, device=device)
    getattr(package(name), name)(x, ones, ones.view(1)).sum().backward()
    assert torch.equal(x.grad, torch.ones_like(x))


@pytest.mark.parametrize("side", [5, 100])
def test_every_element_gets_its_gradient(package, device, side):
    x = torch.zeros(1, 1, side, side, device=device, requires_grad=True)
    package("add_one").add_one(x).sum().backward()
    assert torch.equal(x.grad, torch.ones_like(x))


@pytest.mark.parametrize("given", [0, 3, 6])
def test_one_gradient_for_each_argument(package, device, given):
    ops = package("correlation")
    a, b = (x.requires_grad_() for x in torch.randn(2, 1, 2, 4, 4, device=device))
    out = ops.CorrelationFunction.apply(a, b, *[20, 1, 20, 1, 2, 1][:given])
    expected = torch.autograd.grad(ops.correlation(a, b).sum(), (a, b))
    returned = ops.CorrelationFunction.backward(out.grad_fn, torch.ones_like(out))
    assert_close(returned, (*expected, *[None] * 6))
    assert_close(torch.autograd.grad(out.sum(), (a, b)), expected)


def test_an_nhwc_kernel_behind_an_nchw_interface(package, device):
    leaves = [torch.randn(2, c, 5, 7, device=device, requires_grad=True) for c in (3, 2)]
    found = []
    for memory_format in (torch.contiguous_format, torch.channels_last):
        image, flow = (x.clone(memory_format=memory_format) for x in leaves)
        out, watched = package("flow_warp").flow_warp(image, flow), weakref.ref(image)
        del image, flow
        found.append([out, *torch.autograd.grad(out.square().sum(), leaves)])
        assert watched() is None
    assert_close(*found)


@CONVOLUTIONS
def test_unequal_stride_and_padding_with_no_bias(package, device, name):
    x = torch.randn(2, 3, 8, 6, dtype=torch.double, device=device)
    weight = torch.randn(4, 3, 3, 2, dtype=torch.double, device=device, requires_grad=True)
    pair = [f(x, weight, None, (2, 1), (0, 3)) for f in (getattr(package(name), name), F.conv2d)]
    assert_close(*pair)
    assert_close(*(torch.autograd.grad(y.square().sum(), weight) for y in pair))
