"""Generalised Jensen-Shannon divergence, as in GKD distillation."""

# Opsmith format 1
import math

import torch
import torch.nn.functional as F


def reference(student, teacher, beta, temperature):
    student, teacher = torch.broadcast_tensors(student, teacher)
    log_q = F.log_softmax(student / temperature, -1)
    log_p = F.log_softmax(teacher / temperature, -1)
    log_m = torch.logaddexp(log_p + math.log(beta), log_q + math.log1p(-beta))
    kl_p = (log_p.exp() * (log_p - log_m)).sum(-1)
    kl_q = (log_q.exp() * (log_q - log_m)).sum(-1)
    return beta * kl_p + (1 - beta) * kl_q


def adjust(inputs):
    if not 0 < inputs.beta < 1:
        inputs.beta = 0.3


BENCHMARKS = [
    {"student": (2048, 32000), "teacher": (2048, 32000)},
    {"student": (77, 50257), "teacher": (77, 50257), "temperature": 2.0},
]
