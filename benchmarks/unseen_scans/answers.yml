# Four published recurrences, written from the docs alone and not tuned.
package_name: unseen_scans_ops
op_name: wkv
pattern: scan
signature: >-
  (Tensor k, Tensor v, Tensor decay, Tensor bonus, Tensor? num0=None, Tensor? den0=None, Tensor? peak0=None)
  -> (Tensor out, Tensor num1, Tensor den1, Tensor peak1)
along: 1
states:
  num: {initial: num0, final: num1}
  den: {initial: den0, final: den1}
  peak: {start: -inf, initial: peak0, final: peak1}
dtypes: [bfloat16, float32, float64]
more_ops:
  gae:
    pattern: scan
    signature: >-
      (Tensor reward, Tensor value, Tensor done, Tensor? bootstrap=None, float gamma=0.99, float lam=0.95)
      -> (Tensor advantage, Tensor target)
    along: 0
    reverse: true
    states:
      running: {}
      next_value: {initial: bootstrap}
    tensors:
      done: bool
    dtypes: [bfloat16, float32]
  biquad:
    pattern: scan
    signature: (Tensor x, Tensor b0, Tensor b1, Tensor b2, Tensor a1, Tensor a2, bool backwards=False) -> Tensor
    reverse: backwards
    states: [z1, z2]
    tensors:
      b0: acc per_row
      b1: acc per_row
      b2: acc per_row
      a1: acc per_row
      a2: acc per_row
    dtypes: [bfloat16, float32]
  s4d:
    pattern: scan
    signature: (Tensor u, Tensor log_dt, Tensor a_re, Tensor a_im, Tensor c_re, Tensor c_im, Tensor skip) -> Tensor
    states:
      re: {size: 32}
      im: {size: 32}
    tensors:
      log_dt: per_row
      a_re: vector per_row
      a_im: vector per_row
      c_re: vector per_row
      c_im: vector per_row
      skip: per_row
    dtypes: [bfloat16, float32]
