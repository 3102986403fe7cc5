#include "runtime/cpu/onednn_convolution.h"

#include <map>

#include "base/status.h"
#include "graphtap/base/mutex.h"
#include "runtime/cpu/onednn_versions.h"
#include "runtime/tensor/buffer_pool.h"

namespace graphtap {
namespace {

using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using Type = dnnl::memory::data_type;
using MaybeInt8 = std::optional<OneDnnConvolution::Int8>;

constexpr size_t kMaxShapesKept = 64;

const dnnl::engine& Engine() {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  return kEngine;
}

dnnl::stream& Stream() {
  thread_local dnnl::stream stream(Engine());
  return stream;
}

dnnl::memory Wrap(const Layout& layout, const void* data) {
  return {layout, Engine(), const_cast<void*>(data)};
}

absl::StatusOr<Tensor> AllocateFor(const Layout& layout) {
  return Tensor::Allocate(DType::kUint8, {static_cast<int64_t>(layout.get_size())});
}

void Reorder(dnnl::memory from, dnnl::memory to) {
  dnnl::reorder(from, to).execute(Stream(), from, to);
}

Type ToType(DType dtype) {
  if (dtype == DType::kFloat) return Type::f32;
  return dtype == DType::kInt8 ? Type::s8 : Type::u8;
}

// A Window in oneDNN's terms, which name sizes channels first whatever their order in memory.
struct Problem {
  Problem(const Window& window, const MaybeInt8& int8, bool rounds) {
    dnnl::memory::dims in = {window.batch, window.channels};
    dnnl::memory::dims out = {window.batch, window.output_channels};
    dnnl::memory::dims weights = {window.output_channels / window.groups,
                                  window.channels / window.groups};
    for (const WindowAxis& axis : window.used_axes()) {
      in.push_back(axis.input);
      out.push_back(axis.output);
      weights.push_back(axis.size);
      strides.push_back(axis.stride);
      gaps.push_back(axis.dilation - 1);
      before.push_back(axis.pad_before);
      after.push_back(axis.pad_after);
    }
    const bool is_flat = window.rank == 2;
    const bool is_grouped = window.groups > 1;
    if (is_grouped) weights.insert(weights.begin(), window.groups);
    const Type filter_type = int8 ? Type::s8 : Type::f32;
    input = {in, int8 ? ToType(int8->input) : Type::f32, is_flat ? Tag::nhwc : Tag::ndhwc};
    output = {out, int8 ? ToType(int8->output) : Type::f32, is_flat ? Tag::nhwc : Tag::ndhwc};
    const Tag grouped_order = is_flat ? Tag::hwigo : Tag::dhwigo;
    const Tag plain_order = is_flat ? Tag::hwio : Tag::dhwio;
    filter = {weights, filter_type, is_grouped ? grouped_order : plain_order};
    any_filter = {weights, rounds ? Type::bf16 : filter_type, Tag::any};
    read_input = rounds ? Layout(in, Type::bf16, is_flat ? Tag::nhwc : Tag::ndhwc) : input;
    bias = {{window.output_channels}, Type::f32, Tag::x};
  }

  Layout input, read_input, output, filter, any_filter, bias;
  dnnl::memory::dims strides, gaps, before, after;
};

struct Code {
  Problem problem;
  dnnl::primitive primitive;
  Layout packed;
  Layout scratch;
  Tensor packed_filter;  // This is set if the filter is constant.
};

// oneDNN's own Relu would turn NaN into 0, but integers have none, and nor may what is added to
// them.
bool DoesRelu(const Epilogue& epilogue, const MaybeInt8& int8) {
  return int8 && epilogue.activation.kind == FloatMap::kRelu;
}

Code Generate(Unknown unknown, const Window& window, const Epilogue& epilogue,
              const MaybeInt8& int8, bool rounds) {
  const Problem p(window, int8, rounds);
  dnnl::primitive_attr attributes;
  // With scratch memory of our own, concurrent steps can share the code.
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  dnnl::post_ops post_ops;
  if (epilogue.residual != nullptr) post_ops.append_sum();
  if (DoesRelu(epilogue, int8)) onednn::AppendRelu(post_ops);
  if (int8) onednn::DeclareScales(int8->scales, window.groups > 1, attributes);
  attributes.set_post_ops(post_ops);
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const auto purpose = unknown == Unknown::kOutput ? dnnl::prop_kind::forward_inference
                                                   : dnnl::prop_kind::forward_training;
  const Layout bias = epilogue.bias != nullptr ? p.bias : Layout();
  const auto forward = onednn::Describe<dnnl::convolution_forward>(
      Engine(), attributes,
      std::tie(purpose, kDirect, p.read_input, p.any_filter, bias, p.output, p.strides, p.gaps,
               p.before, p.after));
  if (unknown == Unknown::kOutput)
    return {p, dnnl::primitive(forward), forward.weights_desc(), forward.scratchpad_desc()};
  const auto gradient =
      std::tie(kDirect, p.input, p.any_filter, p.output, p.strides, p.gaps, p.before, p.after);
  if (unknown == Unknown::kInput) {
    const auto backward =
        onednn::Describe<dnnl::convolution_backward_data>(Engine(), attributes, gradient, forward);
    return {p, dnnl::primitive(backward), backward.weights_desc(), backward.scratchpad_desc()};
  }
  const auto backward =
      onednn::Describe<dnnl::convolution_backward_weights>(Engine(), attributes, gradient, forward);
  return {p, dnnl::primitive(backward), backward.diff_weights_desc(), backward.scratchpad_desc()};
}

absl::StatusOr<Tensor> PackFilter(const Code& code, OneDnnConvolution::Filter get_filter) {
  ASSIGN_OR_RETURN(const Tensor filter, get_filter());
  ASSIGN_OR_RETURN(Tensor packed, AllocateFor(code.packed));
  Reorder(Wrap(code.problem.filter, filter.data()), Wrap(code.packed, packed.data()));
  return packed;
}

absl::StatusOr<Tensor> RoundInput(const Problem& problem, const void* input) {
  ASSIGN_OR_RETURN(Tensor rounded, AllocateFor(problem.read_input));
  Reorder(Wrap(problem.input, input), Wrap(problem.read_input, rounded.data()));
  return rounded;
}

}  // namespace

class OneDnnConvolution::Cache {
 public:
  Cache(Unknown of, bool filter_is_constant, MaybeInt8 form, bool is_bfloat16 = false)
      : unknown(of),
        int8(std::move(form)),
        rounds(is_bfloat16),
        filter_is_constant_(filter_is_constant) {}

  absl::StatusOr<std::shared_ptr<const Code>> Find(const Window& window, Filter filter,
                                                   const Epilogue& epilogue, int threads)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    const auto& [depth, height, width] = window.axes;
    const Key key = {window.batch,
                     window.channels,
                     window.output_channels,
                     window.groups,
                     depth.input,
                     height.input,
                     width.input,
                     depth.size,
                     height.size,
                     width.size,
                     threads,
                     epilogue.bias != nullptr,
                     epilogue.residual != nullptr,
                     DoesRelu(epilogue, int8)};
    const MutexLock lock(mutex_);
    if (const auto found = by_shape_.find(key); found != by_shape_.end()) return found->second;
    auto code = std::make_shared<Code>(Generate(unknown, window, epilogue, int8, rounds));
    for (const auto& [other_key, other] : by_shape_) {
      if (other->packed == code->packed) code->packed_filter = other->packed_filter;
    }
    if (filter_is_constant_ && !code->packed_filter.has_value()) {
      const BufferPool::Scope heap(nullptr);
      ASSIGN_OR_RETURN(code->packed_filter, PackFilter(*code, filter));
    }
    if (by_shape_.size() == kMaxShapesKept) by_shape_.clear();
    by_shape_[key] = code;
    return code;
  }

  const Unknown unknown;
  const MaybeInt8 int8;
  const bool rounds;

 private:
  using Key = std::array<int64_t, 14>;

  const bool filter_is_constant_;
  Mutex mutex_;
  std::map<Key, std::shared_ptr<const Code>> by_shape_ ABSL_GUARDED_BY(mutex_);
};

OneDnnConvolution::OneDnnConvolution(Unknown unknown, bool filter_is_constant)
    : cache_(std::make_unique<Cache>(unknown, filter_is_constant, std::nullopt)) {}

OneDnnConvolution::OneDnnConvolution(Int8 int8)
    : cache_(std::make_unique<Cache>(Unknown::kOutput, true, std::move(int8))) {}

OneDnnConvolution::OneDnnConvolution(Bfloat16 /*form*/)
    : cache_(std::make_unique<Cache>(Unknown::kOutput, true, std::nullopt, true)) {}

OneDnnConvolution::~OneDnnConvolution() = default;

absl::Status OneDnnConvolution::Run(const Window& window, const void* input, Filter filter,
                                    const void* output, const Epilogue& epilogue,
                                    const ThreadGroup& workers) const try {
  if (epilogue.scale != nullptr) {
    // oneDNN cannot scale floats. Its sums go to the output unless the residual is there.
    auto* const out = static_cast<float*>(const_cast<void*>(output));
    const int64_t columns = window.output_channels;
    ASSIGN_OR_RETURN(
        Tensor spare,
        Tensor::Allocate(DType::kFloat,
                         {epilogue.residual == out ? window.output_pixels() : 0, columns}));
    float* const sums = spare.size() > 0 ? spare.mutable_values<float>().data() : out;
    RETURN_IF_ERROR(Run(window, input, filter, sums, {}, workers));
    workers.ParallelFor(window.output_pixels(), [&](int64_t begin, int64_t end) {
      const int64_t at = begin * columns;
      epilogue.From(at).ApplyTo(sums + at, end - begin, columns, out + at);
    });
    return absl::OkStatus();
  }
  workers.ConfigureOpenMp();
  const Unknown unknown = cache_->unknown;
  ASSIGN_OR_RETURN(const auto code, cache_->Find(window, filter, epilogue, workers.size()));
  Tensor packed = code->packed_filter;
  if (!packed.has_value()) {
    ASSIGN_OR_RETURN(packed, unknown == Unknown::kFilter ? AllocateFor(code->packed)
                                                         : PackFilter(*code, filter));
  }
  ASSIGN_OR_RETURN(const Tensor scratch, AllocateFor(code->scratch));
  auto* const out = static_cast<float*>(const_cast<void*>(output));
  const int64_t size = window.output_pixels() * window.output_channels;
  if (epilogue.residual != nullptr && epilogue.residual != out)
    std::copy_n(epilogue.residual, size, out);
  const Problem& problem = code->problem;
  ASSIGN_OR_RETURN(const Tensor rounded, cache_->rounds ? RoundInput(problem, input) : Tensor());
  onednn::Arguments arguments = {
      {unknown == Unknown::kInput ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC,
       Wrap(problem.read_input, cache_->rounds ? rounded.data() : input)},
      {unknown == Unknown::kFilter ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS,
       Wrap(code->packed, packed.data())},
      {unknown == Unknown::kOutput ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST,
       Wrap(problem.output, output)},
      {DNNL_ARG_SCRATCHPAD, Wrap(code->scratch, scratch.data())}};
  if (epilogue.bias != nullptr) arguments[DNNL_ARG_BIAS] = Wrap(problem.bias, epilogue.bias);
  Tensor spare;
  if (cache_->int8) {
    ASSIGN_OR_RETURN(spare, Tensor::Allocate(DType::kFloat, {window.output_channels}));
    onednn::PassScales(cache_->int8->scales, spare.mutable_values<float>(), arguments);
  }
  code->primitive.execute(Stream(), arguments);
  if (unknown == Unknown::kFilter) {
    ASSIGN_OR_RETURN(const Tensor result, filter());
    Reorder(Wrap(code->packed, packed.data()), Wrap(problem.filter, result.data()));
  }
  if (epilogue.activation.kind != FloatMap::kNone && !DoesRelu(epilogue, cache_->int8)) {
    workers.ParallelFor(size, [&](int64_t begin, int64_t end) {
      MapFloats(epilogue.activation, out + begin, out + begin, end - begin);
    });
  }
  return absl::OkStatus();
} catch (const dnnl::error& error) {
  return absl::InternalError(absl::StrCat("oneDNN: ", error.what()));
}

}  // namespace graphtap
