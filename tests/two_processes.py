"""Run by test_distributed.py. Each check compares with the same work in one process."""

import copy
import datetime
import os
import sys

import torch
import torch.distributed as dist
from conv2d_ops import conv2d
from cross_entropy_ops import cross_entropy
from helpers_ops import rmsnorm
from layer_norm2d_ops import layer_norm2d
from pointwise_matrix_ops import above
from selective_scan_ops import selective_scan
from snake_ops import snake
from softsplat_ops import softsplat
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode
from torch.testing import assert_close


class Model(torch.nn.Module):
    """An op of each pattern."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(2, 2, 3, 3))
        self.alpha = torch.nn.Parameter(torch.rand(2, 1, 1) + 0.5)
        self.gain = torch.nn.Parameter(torch.randn(6))

    def forward(self, x):
        flow = snake(conv2d(x, self.weight, padding=1), self.alpha)
        return rmsnorm(softsplat(x, flow), self.gain).square().mean()


def check_data_parallel(rank, mesh):
    whole, batch = Model(), torch.randn(4, 2, 5, 6)
    ddp, fsdp = copy.deepcopy(whole), copy.deepcopy(whole)
    whole(batch).backward()
    wrapped = torch.nn.parallel.DistributedDataParallel(ddp)
    wrapped(batch.chunk(2)[rank]).backward()
    fully_shard(fsdp, mesh=mesh)(batch.chunk(2)[rank]).backward()
    for name, parameter in whole.named_parameters():
        assert_close(getattr(ddp, name).grad, parameter.grad)
        assert_close(getattr(fsdp, name).grad.full_tensor(), parameter.grad)


def check_dtensor(mesh, op, inputs, placements, needs, gathers=False):
    plain = [x.clone().requires_grad_(need) for x, need in zip(inputs, needs, strict=True)]
    spread = [distribute_tensor(x, mesh, [p]) for x, p in zip(plain, placements, strict=True)]
    expected = op(*plain)
    with CommDebugMode() as communication:
        out = op(*spread)
        grads = torch.autograd.grad(out, [x for x in spread if x.requires_grad], out.detach())
    assert gathers or communication.get_total_counts() == 0
    assert_close(out.full_tensor(), expected)
    wanted = torch.autograd.grad(expected, [x for x in plain if x.requires_grad], expected.detach())
    assert_close([grad.full_tensor() for grad in grads], list(wanted))


def main(rank, store):
    timeout = datetime.timedelta(seconds=60)
    dist.init_process_group("gloo", f"file://{store}", timeout, world_size=2, rank=rank)
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    mesh = init_device_mesh("cpu", (2,))
    check_data_parallel(rank, mesh)

    x, alpha = torch.randn(4, 6, 5), torch.rand(6, 1) + 0.5
    for needs in ([True, False], [True, True], [False, True]):
        for dim, of_alpha in enumerate([Replicate(), Shard(0), Replicate()]):
            check_dtensor(mesh, snake, [x, alpha], [Shard(dim), of_alpha], needs)
    both = [True, True]
    check_dtensor(mesh, rmsnorm, [x, x[0, 0]], [Shard(1), Replicate()], both)
    weights = [Replicate(), Replicate()]
    for dim in range(3):
        inputs, placements = [x, alpha, alpha], [Shard(dim), *weights]
        check_dtensor(mesh, layer_norm2d, inputs, placements, [True] * 3, gathers=dim == 1)
    for dim in range(2):
        inputs = [x, torch.randint(5, (4, 6))]
        check_dtensor(mesh, cross_entropy, inputs, [Shard(dim)] * 2, [True, False])
    shared = torch.randn(4, 1, 5, 16)
    inputs = [x, x.abs(), -torch.rand(6, 16), shared, shared]
    for dim, of_a, of_shared in [(0, Replicate(), Shard(0)), (1, Shard(0), Replicate())]:
        placements = [Shard(dim), Shard(dim), of_a, of_shared, of_shared]
        check_dtensor(mesh, lambda *xs: selective_scan(*xs)[0], inputs, placements, [True] * 5)
    images = [torch.randn(4, 2, 5, 6), torch.randn(2, 2, 3, 3)]
    check_dtensor(mesh, conv2d, images, [Shard(0), Replicate()], both, gathers=True)
    sharded = distribute_tensor(x.float(), mesh, [Shard(0)])
    flags = above(sharded, level=sharded, margin=0.5)
    assert_close(flags.full_tensor(), above(x.float(), level=x.float(), margin=0.5))
    dist.barrier()
    print(f"rank {rank} agrees", flush=True)
    # The device mesh keeps gloo's threads alive, and they can abort while Python shuts down.
    os._exit(0)


if __name__ == "__main__":
    torch.multiprocessing.spawn(main, (sys.argv[1],), nprocs=2)
