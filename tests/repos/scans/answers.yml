# Scans with each kind of state. The last op keeps its starter.
op_name: average
package_name: scans_ops
pattern: scan
signature: >-
  (Tensor x, Tensor decay, Tensor? reset=None, Tensor? before=None, int dim=-1, bool backwards=False)
  -> (Tensor out, Tensor after)
along: dim
reverse: backwards
states:
  h: {start: 1, initial: before, final: after}
tensors: {reset: bool, out: like x}
more_ops:
  rotate:
    pattern: scan
    signature: (Tensor x, Tensor angle, Tensor radius) -> (Tensor out, Tensor last_im)
    along: 1
    states: {re: null, im: {final: last_im}}
    tensors: {radius: per_row}
    dtypes: [float32, float64]
  peaks:
    pattern: scan
    signature: (Tensor x, Tensor? gain=None) -> (Tensor out, Tensor is_new)
    along: 0
    reverse: true
    states: {peak: {start: -inf}, h: null}
    tensors: {is_new: bool}
    dtypes: [float32, float64]
  delta_rule:
    pattern: scan
    signature: >-
      (Tensor key, Tensor value, Tensor rate, Tensor? before=None)
      -> (Tensor out, Tensor weights, Tensor after)
    along: -2
    states:
      w: {size: 3, initial: before, final: after}
      error: null
    tensors: {key: vector, weights: vector}
    dtypes: [float32, float64]
  starter:
    pattern: scan
    signature: >-
      (Tensor x, Tensor count, Tensor scale, Tensor first, Tensor? other=None, Tensor? taps=None,
      float shift=0.5) -> (Tensor sum, Tensor last, Tensor sign)
    states:
      a: {size: 2, initial: first}
      b: {start: 2.5, initial: other, final: last}
    tensors: {count: int64, scale: per_row, taps: vector, last: keepdim, sign: int32}
    dtypes: float64
