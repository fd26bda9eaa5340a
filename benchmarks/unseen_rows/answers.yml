format: 1
package_name: unseen_rows_ops
op_name: adaln_modulate
pattern: rowwise
signature: (Tensor x, Tensor shift, Tensor scale, float eps=1e-6) -> Tensor
dtypes: [bfloat16, float32]
more_ops:
  instance_norm_leaky_relu:
    pattern: rowwise
    signature: (Tensor x, Tensor weight, Tensor bias, float eps=1e-5, float negative_slope=0.01) -> Tensor
    along: [2, 3, 4]
    tensors:
      weight: acc per_row
      bias: acc per_row
    dtypes: [bfloat16, float32]
  sink_softmax:
    pattern: rowwise
    signature: (Tensor scores, Tensor sink, float scale=1.0) -> Tensor
    tensors:
      sink: real per_row keepdim
    dtypes: [bfloat16, float32]
  distill_kl:
    pattern: rowwise
    signature: (Tensor student, Tensor teacher, float temperature=2.0) -> Tensor
    tensors:
      teacher: real nograd
      out: acc per_row
    dtypes: [bfloat16, float32]
  grpo_loss:
    pattern: rowwise
    signature: (Tensor logits, Tensor token, Tensor old_logp, Tensor advantage, Tensor? ref_logp=None, float temperature=1.0, float beta=0.04, float eps_low=0.2, float eps_high=0.2) -> (Tensor loss, Tensor kl)
    tensors:
      token: int64 per_row
      old_logp: acc per_row nograd
      advantage: acc per_row nograd
      ref_logp: acc per_row nograd
      loss: acc per_row
      kl: acc per_row nograd
    dtypes: [bfloat16, float32]
