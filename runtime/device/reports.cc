#include "runtime/device/reports.h"

#include <absl/strings/match.h>

#include "runtime/device/host_call.h"
#include "runtime/device/ops/launch.h"
#include "runtime/device/ops/statistics.h"

namespace graphtap::gpu {
namespace {

bool IsKnownToHold(const Tensor& condition) {
  return condition.has_value() && !condition.on_device() && condition.rank() == 0 &&
         condition.values<bool>()[0];
}

// The elements of a tensor that its text shows; see tensor/summarize.h.
class Excerpt {
 public:
  enum class Style : uint8_t { kLeading, kEdges };

  static absl::StatusOr<Excerpt> Fetch(const Tensor& tensor, Style style, int64_t limit,
                                       const Node& node) {
    Excerpt excerpt{tensor};
    DeviceContext::Current().KeepAlive(tensor);
    if (tensor.on_device() && limit >= 0 && limit < tensor.size()) {
      ASSIGN_OR_RETURN(excerpt.shown_, style == Style::kLeading
                                           ? excerpt.ExtractLeading(tensor, limit)
                                           : excerpt.ExtractEdges(tensor, limit));
    }
    ASSIGN_OR_RETURN(excerpt.shown_, DeviceContext::Current().Fetch(excerpt.shown_, &node));
    return excerpt;
  }

  // Returns a tensor of the whole shape, in which only the shown elements are set.
  absl::StatusOr<Tensor> Spread() const {
    if (shown_.size() == Product(shape_)) return shown_.Reshaped(shape_);
    ASSIGN_OR_RETURN(Tensor whole, Tensor::Allocate(shown_.dtype(), shape_));
    CopyBlock(shown_.shape(), shown_, RowMajor(shown_.shape()), whole, view_);
    return whole;
  }

 private:
  explicit Excerpt(const Tensor& tensor) : shape_(tensor.shape()), shown_(tensor) {}

  absl::StatusOr<Tensor> ExtractLeading(const Tensor& tensor, int64_t limit) {
    view_ = {0, {1}};
    return Extracted(tensor, view_, {limit});
  }

  // A long axis becomes two: which end, and how far into it.
  absl::StatusOr<Tensor> ExtractEdges(const Tensor& tensor, int64_t limit) {
    const Shape strides = RowMajor(shape_).strides;
    Shape block;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      if (shape_[axis] == 1) continue;
      const bool is_long = shape_[axis] > 2 * limit;
      if (is_long) {
        block.push_back(2);
        view_.strides.push_back((shape_[axis] - limit) * strides[axis]);
      }
      block.push_back(is_long ? limit : shape_[axis]);
      view_.strides.push_back(strides[axis]);
    }
    return Extracted(tensor, view_, std::move(block));
  }

  Shape shape_;
  Tensor shown_;
  View view_;
};

// Runs an Assert, a CheckNumerics or a guarding If. Nothing more happens if the condition holds.
class Check final : public Kernel {
 public:
  Check(const Node& node, std::shared_ptr<const Kernel> on_cpu, bool may_wait)
      : node_(node), on_cpu_(std::move(on_cpu)), may_wait_(may_wait) {}

  absl::Status Compute(KernelContext& context) const override {
    const bool is_numerics = node_.op == "CheckNumerics";
    if (is_numerics) context.Forward(0, 0);
    if (!is_numerics && IsKnownToHold(context.input(0))) return absl::OkStatus();
    Step& step = context.step();
    ASSIGN_OR_RETURN(const Tensor condition, FetchCondition(context, is_numerics));
    const auto make = [this, &step, condition, inputs = InputsOf(context)] {
      return IsKnownToHold(condition) ? absl::OkStatus() : Fail(condition, inputs, step);
    };
    return DeviceContext::Of(step).Submit(
        {&node_, /*can_fail=*/true, make},
        may_wait_ && (is_numerics || context.input(0).on_device()));
  }

 private:
  // Starts fetching the condition. It is empty for numbers on the host, which the CPU's kernel must
  // look at.
  absl::StatusOr<Tensor> FetchCondition(const KernelContext& context, bool is_numerics) const {
    DeviceContext& device_context = DeviceContext::Of(context.step());
    const DeviceContext::OpScope scope(device_context, node_, /*on_side_stream=*/true);
    const Tensor& input = context.input(0);
    device_context.KeepAlive(input);
    if (!is_numerics) return device_context.Fetch(input, &node_);
    return input.on_device() && input.size() > 0 ? FetchIsAllFinite(input, node_) : Tensor();
  }

  absl::Status Fail(const Tensor& condition, std::vector<Tensor> inputs, Step& step) const {
    if (node_.op != "CheckNumerics") inputs[0] = condition;
    if (!absl::EndsWith(node_.op, "If")) {
      return CallOnHost(*on_cpu_, node_, std::move(inputs), step).status();
    }
    RETURN_IF_ERROR(
        // The branch may read what was computed on the side stream.
        DeviceContext::Of(step).Synchronize());
    return CallKernel(*on_cpu_, node_, std::move(inputs), step).status();
  }

  const Node& node_;
  const std::shared_ptr<const Kernel> on_cpu_;
  const bool may_wait_;
};

// Runs a Print or a StringFormat.
class Text final : public Kernel {
 public:
  Text(const Node& node, std::shared_ptr<const Kernel> on_cpu, bool may_wait)
      : node_(node),
        on_cpu_(std::move(on_cpu)),
        may_wait_(may_wait),
        is_print_(node.op == "Print"),
        limit_(node.Get<int64_t>("summarize")),
        first_n_(is_print_ ? node.Get<int64_t>("first_n") : -1) {}

  absl::Status Compute(KernelContext& context) const override {
    const Tensor output = is_print_ ? context.input(0) : Tensor::Scalar(std::string());
    context.set_output(0, output);
    if (first_n_ >= 0 && made_ >= first_n_) return absl::OkStatus();
    ASSIGN_OR_RETURN(std::vector<Excerpt> excerpts, FetchExcerpts(context));
    const auto make = [this, &step = context.step(), excerpts = std::move(excerpts),
                       text = is_print_ ? Tensor() : output] { return Make(excerpts, text, step); };
    return DeviceContext::Of(context.step()).Submit({&node_, /*can_fail=*/false, make}, may_wait_);
  }

 private:
  absl::StatusOr<std::vector<Excerpt>> FetchExcerpts(const KernelContext& context) const {
    const DeviceContext::OpScope scope(DeviceContext::Of(context.step()), node_,
                                       /*on_side_stream=*/true);
    const auto style = is_print_ ? Excerpt::Style::kLeading : Excerpt::Style::kEdges;
    std::vector<Excerpt> excerpts;
    for (int i = is_print_ ? 1 : 0; i < context.input_count(); ++i) {
      ASSIGN_OR_RETURN(Excerpt excerpt, Excerpt::Fetch(context.input(i), style, limit_, node_));
      excerpts.push_back(std::move(excerpt));
    }
    return excerpts;
  }

  absl::Status Make(const std::vector<Excerpt>& excerpts, Tensor text, Step& step) const {
    std::vector<Tensor> inputs(is_print_ ? 1 : 0);
    for (const Excerpt& excerpt : excerpts) {
      ASSIGN_OR_RETURN(inputs.emplace_back(), excerpt.Spread());
    }
    ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                     CallKernel(*on_cpu_, node_, std::move(inputs), step));
    if (!is_print_) text.mutable_values<std::string>()[0] = outputs[0].values<std::string>()[0];
    ++made_;
    return absl::OkStatus();
  }

  const Node& node_;
  const std::shared_ptr<const Kernel> on_cpu_;
  const bool may_wait_;
  const bool is_print_;
  const int64_t limit_;
  const int64_t first_n_;
  mutable std::atomic<int64_t> made_ = 0;  // The session's count is at least this.
};

KernelOr MakeLine(const Node& node, std::shared_ptr<const Kernel> on_cpu, bool may_wait) {
  const bool to_file = absl::StartsWith(node.Get<std::string>("output_stream"), "file://");
  return MakeKernel([=, &node, on_cpu = std::move(on_cpu)](KernelContext& context) {
    const auto make = [&node, &on_cpu, &step = context.step(), line = context.input(0)] {
      return CallKernel(*on_cpu, node, {line}, step).status();
    };
    return DeviceContext::Of(context.step())
        .Submit({&node, to_file || context.input(0).rank() != 0, make}, may_wait);
  });
}

}  // namespace

KernelOr MakeReportKernel(const Node& node, std::shared_ptr<const Kernel> on_cpu, bool may_wait) {
  if (node.op == "PrintV2") return MakeLine(node, std::move(on_cpu), may_wait);
  if (node.op == "Print" || node.op == "StringFormat") {
    return std::make_unique<Text>(node, std::move(on_cpu), may_wait);
  }
  return std::make_unique<Check>(node, std::move(on_cpu), may_wait);
}

}  // namespace graphtap::gpu
