# Opsmith format 1
import torch


def reference(features, index, weight):
    B, C, _ = features.shape
    N = index.shape[1]
    near = features.gather(2, index.reshape(B, 1, N * 3).expand(B, C, N * 3))
    return (near.reshape(B, C, N, 3) * weight[:, None]).sum(3)


def build_case(case):  # points come in no spatial order, so their neighbours look random
    if case.M == 0 and case.B * case.N > 0:
        return None
    return {"index": torch.randint(max(case.M, 1), (case.B, case.N, 3))}


BENCHMARKS = [
    {"B": 8, "C": 256, "M": 4096, "N": 16384},
    {"B": 7, "C": 253, "M": 4099, "N": 16381},
]
