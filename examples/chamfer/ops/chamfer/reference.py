from torch import Tensor


def reference(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Finds the neighbours with no gradient, which is faster than differentiating the search."""
    gaps = a.detach()[:, :, None] - b.detach()[:, None]
    distances = gaps[..., 0].square() + gaps[..., 1].square() + gaps[..., 2].square()
    index_a, index_b = distances.argmin(2), distances.argmin(1)
    dist_a = (a - b.gather(1, index_a[..., None].expand_as(a))).square().sum(2)
    dist_b = (b - a.gather(1, index_b[..., None].expand_as(b))).square().sum(2)
    return dist_a, dist_b, index_a, index_b


CASES = [{"B": 2, "N": 600, "M": 1030}, {"B": 170, "N": 600, "M": 20}]  # both search kernels

BENCHMARKS = [{"B": 32, "N": 4096, "M": 4096}, {"B": 4, "N": 1000, "M": 777}]
