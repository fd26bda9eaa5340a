"""TRL's per-token GRPO loss and KL estimate, for logits of [B, T, V] and advantages of [B, 1]."""

# Opsmith format 1
import math

import torch


def reference(logits, token, old_logp, advantage, ref_logp, temperature, beta, eps_low, eps_high):
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32)) / temperature
    index = token.expand(logits.shape[:-1]).unsqueeze(-1)
    logp = logits.log_softmax(-1).gather(-1, index).squeeze(-1)
    ratio = torch.exp(logp - old_logp.detach())
    clipped = ratio.clamp(1 - eps_low, 1 + eps_high)
    loss = -torch.minimum(ratio * advantage.detach(), clipped * advantage.detach())
    if ref_logp is None:
        return loss, torch.zeros_like(loss)
    gap = ref_logp.detach() - logp
    kl = torch.expm1(gap) - gap
    return loss + beta * kl, kl.detach()


def adjust(inputs):
    vocabulary = max(inputs.logits.shape[-1], 1) if inputs.logits.dim() else 1
    inputs.token = torch.randint_like(inputs.token, vocabulary)
    inputs.temperature = max(abs(inputs.temperature), 0.5)
    inputs.eps_low, inputs.eps_high = abs(inputs.eps_low), abs(inputs.eps_high)
    # Near a token's usual log-probability, so that ratios fall inside and beyond both bounds.
    usual = -math.log(vocabulary) - 0.5
    inputs.old_logp = usual + 0.2 * inputs.old_logp
    if inputs.ref_logp is not None:
        inputs.ref_logp = usual + 0.2 * inputs.ref_logp


CASES = [{"logits": (4, 9, 101), "advantage": (4, 1), "eps_high": 0.28}]

BENCHMARKS = [
    {"logits": (4, 128, 151936), "advantage": (4, 1)},  # Qwen2.5's vocabulary
    {"logits": (3, 171, 50257), "advantage": (3, 1)},  # GPT-2's
]
