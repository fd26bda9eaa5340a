"""The distillation loss of each token, in float32 or wider. The teacher gets no gradient."""

# Opsmith format 1
import torch
import torch.nn.functional as F


def reference(student, teacher, temperature):
    dtype = torch.promote_types(student.dtype, torch.float32)
    log_q = F.log_softmax(student.to(dtype) / temperature, -1)
    log_p = F.log_softmax(teacher.detach().to(dtype) / temperature, -1)
    return temperature**2 * F.kl_div(log_q, log_p, reduction="none", log_target=True).sum(-1)


def adjust(inputs):
    inputs.temperature = max(abs(inputs.temperature), 0.5)


BENCHMARKS = [
    {"student": (2048, 32000)},  # Llama 2's vocabulary
    {"student": (509, 50257)},  # GPT-2's
]
