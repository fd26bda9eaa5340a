# An op of each pattern, written in ways that invite a silently wrong number.
op_name: pick
package_name: pitfalls_ops
signature: >-
  (Tensor x, float gain=1.0, int at=0, int[2] pair=1, int[] more=[], *, bool verbose=False)
dtypes: [bfloat16, float32]
more_ops:
  total:
    pattern: gather
    signature: (Tensor x, Tensor scale, Tensor shift, Tensor? mask=None)
    tensors: {x: "[N, C]", scale: "[]", shift: "[]", mask: "[C]", out: "[N]"}
    dtypes: [float32, float64]
  segment:
    pattern: scatter
    signature: (Tensor x, Tensor index, SymInt rows=4)
    tensors: {x: "[N]", index: "int64[N]", out: "[rows]"}
    dtypes: [float32, float64]
  ragged:
    pattern: gather
    signature: (Tensor x, Tensor ends, Tensor scale)
    tensors: {x: "[E]", ends: "int64[N]", scale: "[]", out: "[N]"}
    dtypes: float32
  weighted:
    pattern: gather
    signature: (Tensor x, Tensor w)
    tensors: {x: "[N, C]", w: "[C] nograd", out: "[N]"}
    sum_over: C
    dtypes: float32
  staged:
    pattern: custom
    kernel: contiguous
    signature: (Tensor x, int shared_bytes=16384)
    tensors: {x: "[N] nograd", out: "[N]"}
    dtypes: [bfloat16, float32]
  # Their files are the starters.
  centred: {pattern: rowwise, signature: "(Tensor x)", dtypes: float32}
  running: {pattern: scan, signature: "(Tensor x)", states: {h: {size: 2}}, dtypes: float32}
