// Runs an op that has `sums`, or a maximum or minimum, as several launches of the general kernel.
//
// A *stage* is a gather or a scatter with a declaration of its own. An op with sums has two:
// s = forward(x), and then y = finish(x, s). Each has all five passes already, and the chain rule
// joins them. Backward, for one, takes these steps:
//
//   s                = forward's forward(x)            the sums were not saved
//   grad_x1, grad_s  = finish's backward(x, s, grad_y)
//   grad_x2          = forward's backward(x, grad_s)
//   grad_x           = grad_x1 + grad_x2               only now rounded to its dtype
#pragma once

#include "opsmith/derived/extremes.h"
#include "opsmith/derived/launch.h"

#if defined(__CUDACC__)
#include "opsmith/derived/cuda.cuh"
#else
#include "opsmith/derived/cpu.h"
#endif

namespace opsmith::detail::derived {

#if defined(__CUDACC__)
template <class Body>
__global__ void each_element_kernel(Index count, Body body) {
  for (Index i : grid_stride(count)) body(i);
}
#endif

// Calls body(i) on the call's device, for each i below `count`.
template <class Body>
void for_each_element(Index count, const Body& body) {
#if defined(__CUDACC__)
  opsmith::launch(each_element_kernel<Body>, count, count, body);
#else
  parallel_ranges(count, 1 << 15, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) body(i);
  });
#endif
}

// A dense result, of any dtype that computes in F.
template <class F>
struct DenseResult {
  void* data;
  DType dtype;

  OP_FN void set(Index i, F value) const {
    with_storage<F>(dtype, [&]<class S>(S) { static_cast<S*>(data)[i] = static_cast<S>(value); });
  }
};

template <class F>
struct AddParts {
  const F *first, *second;
  DenseResult<F> result;

  OP_FN void operator()(Index i) const { result.set(i, first[i] + second[i]); }
};

// Turns the leaders' keys into a maximum or minimum, and its index.
template <class F>
struct WriteLeaders {
  const typename Keys<F>::Key* values;
  const Word* positions;
  Reduction reduction;
  DenseResult<F> result;
  Index* index;  // null if there is none

  OP_FN void operator()(Index i) const {
    result.set(i, Keys<F>::to_value(values[i], reduction));
    if (index) index[i] = values[i] == 0 ? -1 : Keys<F>::to_position(positions[i]);
  }
};

// A buffer for each tensor of the op, its sums included. Any may be absent.
using Buffers = std::vector<Buffer>;

// What a pass reads, by role. Where one is left out, the pass has no such role.
struct Reads {
  const Buffers *value, *seed = nullptr, *dot = nullptr, *seed_dot = nullptr;

  const Buffers& operator[](Role role) const {
    return *(role == Role::value  ? value
             : role == Role::seed ? seed
             : role == Role::dot  ? dot
                                  : seed_dot);
  }
};

// The shape of a declared tensor, and its strides where it is dense.
struct DenseForm {
  std::vector<Index> sizes, strides;
  Index numel = 1;

  DenseForm(const Host& host, int tensor) : sizes(host.kernel_shape(tensor)), strides(sizes) {
    const auto place = [&](int dim) {
      strides[dim] = numel;
      if (sizes[dim] > 0 && numel > (INT64_MAX >> 4) / sizes[dim])
        host.fail("a sum has too many elements to allocate");
      numel *= sizes[dim];
    };
    const bool channels_last = host.is_channels_last(tensor);
    if (channels_last) place(1);
    for (int dim = static_cast<int>(sizes.size()) - 1; dim >= 0; --dim) {
      if (dim != 1 || !channels_last) place(dim);
    }
  }
};

// One stage in one call. To its kernels it is the host, since it numbers the tensors in its own
// way: Glue::kNumbers has the op's number for each.
template <class Glue, class F>
class Stage final : Host {
 public:
  Stage(const Launch& call, const typename Glue::OpParams& params)
      : call_(call), params_{params, Search::values, {}} {}

  // Writes those of the pass's results that are present.
  void run(Pass pass, const Reads& reads, const Buffers& results) {
    if constexpr (has_extremes(Glue::kOp)) {
      if (pass == Pass::forward) return run_forward(reads, results);
      if (!searched_) search(reads, Buffers(results.size()));
    }
    launch(pass, reads, results);
  }

 private:
  void launch(Pass kind, const Reads& reads, const Buffers& results) {
    constexpr Declaration op = Glue::kOp;
    Launch own{*this, op.pass(kind), call_.dtype, call_.stream, {}, op.pass(kind).count(Use::read)};
    for (int slot = 0; slot < own.pass.slots; ++slot) {
      const PassTensor& tensor = own.pass.tensors[slot];
      const Buffers& buffers = tensor.use == Use::read ? reads[tensor.role] : results;
      own.buffers.push_back(buffers[Glue::kNumbers[tensor.like]]);
    }
#if defined(__CUDACC__)
    launch_cuda<Glue, /*kPerDType=*/false>(own, params_);
#else
    launch_cpu<Glue, /*kPerDType=*/false>(own, params_);
#endif
  }

  // Calls body(spec, tensor, its index or -1, its leaders) for each maximum and minimum.
  template <class Body>
  void for_each_extreme(const Body& body) {
    constexpr Declaration op = Glue::kOp;
    Leaders* leaders = params_._leaders;
    for (int tensor = op.inputs; tensor < op.inputs + op.outputs; ++tensor) {
      if (op.tensors[tensor].reduction == Reduction::sum) continue;
      int index = -1;
      for (int other = op.inputs; other < op.inputs + op.outputs; ++other) {
        if (op.tensors[other].index_of == tensor) index = Glue::kNumbers[other];
      }
      body(op.tensors[tensor], Glue::kNumbers[tensor], index, *leaders++);
    }
  }

  // Finds the leaders. Its first launch also writes the ordinary outputs that are in `sums`.
  void search(const Reads& reads, const Buffers& sums) {
    const bool counts_ties = call_.pass.kind != Pass::forward;
    bool scatters = false, scatters_positions = false;
    for_each_extreme([&](const TensorSpec& spec, int tensor, int index, Leaders& leaders) {
      const DenseForm form(call_.host, tensor);
      std::copy(form.strides.begin(), form.strides.end(), leaders.strides);
      leaders.values = opsmith::scratch<typename Keys<F>::Key>(form.numel).data;
      if (index >= 0) leaders.positions = opsmith::scratch<Word>(form.numel).data;
      if (counts_ties) leaders.ties = opsmith::scratch<Word>(form.numel).data;
      scatters |= !spec.gathered;
      scatters_positions |= !spec.gathered && index >= 0;
    });
    const auto step = [&](Search search, const Buffers& results) {
      params_._search = search;
      launch(Pass::forward, reads, results);
    };
    // Deterministic sums launch a kernel twice, so the step that counts must write none.
    const Buffers nothing(sums.size());
    step(Search::values, sums);
    if (scatters_positions) step(Search::positions, nothing);
    if (scatters && counts_ties) step(Search::ties, nothing);
    searched_ = true;
  }

  void run_forward(const Reads& reads, const Buffers& results) {
    Buffers sums = results;
    for_each_extreme([&](const TensorSpec&, int tensor, int index, Leaders&) {
      sums[tensor] = {};
      if (index >= 0) sums[index] = {};
    });
    search(reads, sums);
    for_each_extreme([&](const TensorSpec& spec, int tensor, int index, Leaders& leaders) {
      const Buffer& result = results[tensor];
      const WriteLeaders<F> write{static_cast<const typename Keys<F>::Key*>(leaders.values),
                                  leaders.positions,
                                  spec.reduction,
                                  {result.data, result.dtype},
                                  index < 0 ? nullptr : static_cast<Index*>(results[index].data)};
      for_each_element(result.numel(), write);
    });
  }

  std::vector<Index> kernel_shape(int tensor) const override {
    return call_.host.kernel_shape(Glue::kNumbers[tensor]);
  }
  bool is_channels_last(int tensor) const override {
    return call_.host.is_channels_last(Glue::kNumbers[tensor]);
  }
  void* scratch(Index bytes) override { return call_.host.scratch(bytes); }
  bool is_deterministic() const override { return call_.host.is_deterministic(); }
  void nondeterministic() const override { call_.host.nondeterministic(); }
  Buffer rearranged(int, const std::vector<int>&) override {
    throw std::logic_error("the general kernel takes any strides");
  }
  Buffer temporary(const std::vector<Index>& sizes, const std::vector<int>& order,
                   DType dtype) override {
    return call_.host.temporary(sizes, order, dtype);
  }
  void sum_into(const Buffer& result, const Buffer& parts) override {
    call_.host.sum_into(result, parts);
  }
  void adopt(int, void*) override {}
  [[noreturn]] void fail(const std::string& message) const override {
    call_.host.fail(message);
    throw std::logic_error("unreachable");
  }

  const Launch& call_;
  typename Glue::Params params_;
  bool searched_ = false;
};

// A launch's buffers, by role and by tensor.
struct CallBuffers {
  Buffers value, seed, dot, seed_dot, result;

  CallBuffers(const Launch& launch, int tensors)
      : value(tensors), seed(tensors), dot(tensors), seed_dot(tensors), result(tensors) {
    for (int slot = 0; slot < launch.pass.slots; ++slot) {
      const PassTensor& tensor = launch.pass.tensors[slot];
      Buffers& buffers = tensor.use == Use::written   ? result
                         : tensor.role == Role::value ? value
                         : tensor.role == Role::seed  ? seed
                         : tensor.role == Role::dot   ? dot
                                                      : seed_dot;
      buffers[tensor.like] = launch.buffers[slot];
    }
  }

  Reads all() const { return {&value, &seed, &dot, &seed_dot}; }
};

// One call of an op with sums. Each role's buffers gain those of the sums as they become known.
template <class Glue, class F>
class Chain {
 public:
  Chain(const Launch& launch, const typename Glue::Params& params)
      : launch_(launch), forward_(launch, params), finish_(launch, params), own_(launch, kTensors) {
    for (int sum = kFirstSum; sum < kTensors; ++sum) forms_.emplace_back(launch.host, sum);
  }

  void run() {
    const Pass pass = launch_.pass.kind;
    forward_.run(Pass::forward, own_.all(), add_sums(own_.value, /*derivatives=*/false));
    if constexpr (kThroughSums) {
      if (launch_.pass.order == 2)
        forward_.run(Pass::tangent, {&own_.value, &own_.dot}, add_sums(own_.dot));
      if (launch_.pass.reverse) return run_reverse(pass);
      if (pass != Pass::forward) forward_.run(Pass::tangent, own_.all(), add_sums(own_.seed));
      if (pass == Pass::tangent_tangent) forward_.run(pass, own_.all(), add_sums(own_.seed_dot));
    }
    finish_.run(pass, own_.all(), own_.result);
  }

 private:
  static constexpr int kInputs = Glue::kOp.inputs;
  static constexpr int kFirstSum = kInputs + Glue::kOp.outputs;
  static constexpr int kTensors = kFirstSum + Glue::kOp.sums;
  // Whether any gradient flows through a sum.
  static constexpr bool kThroughSums = Glue::ForwardStage::kOp.pass_count > 1;
  static constexpr DType kCompute = sizeof(F) == 8 ? DType::float64 : DType::float32;

  void run_reverse(Pass pass) {
    if (pass == Pass::backward_tangent) {
      Buffers gradients(kTensors);
      finish_.run(Pass::backward, own_.all(), add_sums(gradients));
      take_sums(gradients, own_.seed);
    }
    Buffers first = own_.result, second = own_.result;
    for (int input = 0; input < kInputs; ++input) {
      if (!own_.result[input].present) continue;
      if (first[input].dtype != kCompute) reallocate(first[input]);
      reallocate(second[input]);
    }
    finish_.run(pass, own_.all(), add_sums(first));
    take_sums(first, pass == Pass::backward ? own_.seed : own_.seed_dot);
    forward_.run(pass, own_.all(), second);
    for (int input = 0; input < kInputs; ++input) {
      const Buffer& result = own_.result[input];
      if (!result.present) continue;
      for_each_element(result.numel(), AddParts<F>{static_cast<const F*>(first[input].data),
                                                   static_cast<const F*>(second[input].data),
                                                   {result.data, result.dtype}});
    }
  }

  // Gives `buffers` new memory for each sum, or for each that has derivatives.
  Buffers& add_sums(Buffers& buffers, bool derivatives = true) {
    constexpr Declaration op = Glue::kOp;
    for (int sum = kFirstSum; sum < kTensors; ++sum) {
      if (derivatives && !op.tensors[sum].differentiable) continue;
      const DenseForm& form = forms_[sum - kFirstSum];
      const DType dtype = op.tensors[sum].dtype_in(kCompute);
      buffers[sum] = {.present = true,
                      .data = allocate(form.numel * size_of(dtype)),
                      .dtype = dtype,
                      .rank = static_cast<int>(form.sizes.size()),
                      .sizes = form.sizes.data(),
                      .strides = form.strides.data()};
    }
    return buffers;
  }

  static void take_sums(const Buffers& from, Buffers& to) {
    std::copy(from.begin() + kFirstSum, from.end(), to.begin() + kFirstSum);
  }

  // Points a dense buffer at new memory in the compute type.
  void reallocate(Buffer& buffer) {
    buffer.data = allocate(buffer.numel() * Index{sizeof(F)});
    buffer.dtype = kCompute;
  }

  void* allocate(Index bytes) { return bytes > 0 ? launch_.host.scratch(bytes) : nullptr; }

  const Launch& launch_;
  Stage<typename Glue::ForwardStage, F> forward_;
  Stage<typename Glue::FinishStage, F> finish_;
  CallBuffers own_;
  std::vector<DenseForm> forms_;  // of the sums
};

template <class Glue, class F>
void launch_stages_in(const Launch& launch, const typename Glue::Params& params) {
  if constexpr (Glue::kOp.sums > 0) {
    Chain<Glue, F>(launch, params).run();
  } else {
    const CallBuffers own(launch, Glue::kOp.inputs + Glue::kOp.outputs);
    Stage<typename Glue::ForwardStage, F> stage(launch, params);
    stage.run(launch.pass.kind, own.all(), own.result);
  }
}

// Call it inside as_current().
template <class Glue>
void launch_stages(const Launch& launch, const typename Glue::Params& params) {
  if constexpr (Glue::kOp.dtypes.computes_in(DType::float64)) {
    if (launch.dtype == DType::float64) return launch_stages_in<Glue, double>(launch, params);
  }
  if constexpr (Glue::kOp.dtypes.computes_in(DType::float32))
    launch_stages_in<Glue, float>(launch, params);
}

}  // namespace opsmith::detail::derived
