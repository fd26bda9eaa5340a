import torch.nn.functional as F
from torch import Tensor


def reference(x: Tensor, weight: Tensor) -> Tensor:
    channels, height, width = weight.shape
    return F.conv2d(x, weight[:, None], padding=(height // 2, width // 2), groups=channels)


IMAGES = {"N": 64, "C": 96, "H": 56, "W": 56}
BENCHMARKS = [{**IMAGES, "R": 7, "S": 7}, {**IMAGES, "R": 3, "S": 3}]
