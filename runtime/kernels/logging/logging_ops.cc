// The ops that print and assert. Their texts are TensorFlow's, byte for byte.

#include <atomic>
#include <cmath>

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "graphtap/base/clock.h"
#include "graphtap/base/file_system.h"
#include "graphtap/runtime/kernel.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/file_access.h"
#include "runtime/tensor/summarize.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

constexpr std::array<absl::string_view, 5> kStreams = {"stdout", "stderr", "log(info)",
                                                       "log(warning)", "log(error)"};

// Appends "[...]" for each input after the first.
void AppendData(const KernelContext& context, int64_t summarize, absl::string_view separator,
                std::string& text) {
  for (int i = 1; i < context.input_count(); ++i) {
    absl::StrAppend(&text, i > 1 ? separator : "", "[");
    AppendLeadingElements(context.input(i), summarize, text);
    text += ']';
  }
}

struct PrintQuota final : Object {
  static constexpr absl::string_view kKind = "print quota";

  explicit PrintQuota(int64_t first_n) : left(first_n) {}

  bool Take() {
    int64_t before = left;
    while (before > 0 && !left.compare_exchange_weak(before, before - 1)) continue;
    return before > 0;
  }

  std::atomic<int64_t> left;
};

KernelOr CreatePrint(const KernelSetup& setup) {
  const auto message = setup.node.Get<std::string>("message");
  const auto first_n = setup.node.Get<int64_t>("first_n");
  const auto summarize = setup.node.Get<int64_t>("summarize");
  const auto quota = setup.resources.FindOrCreate<PrintQuota>(setup.node.name, first_n);
  return MakeKernel([=](KernelContext& context) {
    context.Forward(0, 0);
    if (first_n >= 0 && !quota->Take()) return absl::OkStatus();
    std::string text = message;
    AppendData(context, summarize, "", text);
    context.Print("stderr", text, "\n", first_n >= 0 ? &quota->left : nullptr);
    return absl::OkStatus();
  });
}

KernelOr CreatePrintV2(const KernelSetup& setup) {
  const auto stream = setup.node.Get<std::string>("output_stream");
  const auto end = setup.node.Get<std::string>("end");
  std::optional<std::string> path;
  if (absl::string_view rest = stream; absl::ConsumePrefix(&rest, "file://")) {
    path = std::string(rest);
    RETURN_IF_ERROR(CheckMayWrite(*path, setup.options));
  } else if (std::ranges::count(kStreams, stream) == 0) {
    return InvalidArgument("Unknown output stream: ", stream,
                           ", Valid streams are: stdout stderr log(info) log(warning) log(error)");
  }
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    const Tensor& input = context.input(0);
    if (input.rank() != 0) {
      return InvalidArgument("Input is expected to be scalar, but got ", ShapeText(input.shape()));
    }
    const std::string& text = input.values<std::string>()[0];
    context.Print(stream, text, end);
    // The file is opened each time, so that logrotate can move it.
    return path ? WriteFile(LocalFileSystem(), *path, text + end, WriteMode::kAppend)
                : absl::OkStatus();
  });
}

KernelOr CreateStringFormat(const KernelSetup& setup) {
  const auto format = setup.node.Get<std::string>("template");
  const auto placeholder = setup.node.Get<std::string>("placeholder");
  const auto summarize = setup.node.Get<int64_t>("summarize");
  const std::vector<std::string> pieces = absl::StrSplit(format, placeholder);
  if (pieces.size() != setup.node.inputs.size() + 1) {
    return InvalidArgument("num placeholders in template and num inputs must match: ",
                           pieces.size() - 1, " vs. ", setup.node.inputs.size());
  }
  return MakeKernel([=](KernelContext& context) {
    std::string text = pieces[0];
    for (int i = 0; i < context.input_count(); ++i) {
      AppendEdgeElements(context.input(i), summarize, text);
      text += pieces[i + 1];
    }
    context.set_output(0, Tensor::Scalar(std::move(text)));
    return absl::OkStatus();
  });
}

KernelOr CreateAssert(const KernelSetup& setup) {
  const auto summarize = setup.node.Get<int64_t>("summarize");
  return MakeKernel([summarize](KernelContext& context) {
    const Tensor& condition = context.input(0);
    if (condition.rank() != 0) {
      return InvalidArgument("In[0] should be a scalar: ", ShapeText(condition.shape()));
    }
    if (condition.values<bool>()[0]) return absl::OkStatus();
    std::string text = "assertion failed: ";
    AppendData(context, summarize, " ", text);
    std::vector<Tensor> data;
    for (int i = 1; i < context.input_count(); ++i) data.push_back(context.input(i));
    return context.Fail(FailureEvent::Kind::kAssert, text, data);
  });
}

// Returns "Inf", "NaN", "Inf and NaN", or "" if all the values are finite.
template <typename T>
absl::string_view FindNonFinite(const Tensor& tensor) {
  bool has_inf = false;
  bool has_nan = false;
  for (const T value : tensor.values<T>()) {
    has_inf |= std::isinf(Widen(value));
    has_nan |= std::isnan(Widen(value));
  }
  if (has_inf) return has_nan ? "Inf and NaN" : "Inf";
  return has_nan ? "NaN" : "";
}

KernelOr CreateCheckNumerics(const KernelSetup& setup) {
  const auto message = setup.node.Get<std::string>("message");
  decltype(&FindNonFinite<float>) find = nullptr;
  const DType dtype = setup.node.input_dtypes[0];
  if (!Dispatch(kFloatTypes, dtype, [&]<typename T>() { find = &FindNonFinite<T>; })) {
    return NoKernelFor(dtype);
  }
  return MakeKernel([=](KernelContext& context) {
    context.Forward(0, 0);
    const absl::string_view found = find(context.input(0));
    if (found.empty()) return absl::OkStatus();
    return context.Fail(FailureEvent::Kind::kNumerics,
                        absl::StrCat(message, " : Tensor had ", found, " values"));
  });
}

absl::Status Timestamp(KernelContext& context) {
  context.set_output(0, Tensor::Scalar(ToWallTime(SystemClock().Now())));
  return absl::OkStatus();
}

}  // namespace

void RegisterLoggingOps(Registry& registry) {
  registry.Add(
      StatefulOp("Print(input: T, data: U...) -> (output: T); message='', first_n=-1, summarize=3")
          .OnlyMovesElements()
          .ForwardsRef()
          .Logs(),
      CreatePrint);
  registry.Add(StatefulOp("PrintV2(input: string); output_stream='stderr', end='\n'").Logs(),
               CreatePrintV2);
  registry.Add(PureOp("StringFormat(inputs: T...) -> (output: string); template='%s', "
                      "placeholder='%s', summarize=3"),
               CreateStringFormat);
  registry.Add(StatefulOp("Assert(condition: bool, data: T...); summarize=3").Logs(), CreateAssert);
  registry.Add(StatefulOp("CheckNumerics(tensor: T) -> (output: T); message: string")
                   .OnlyMovesElements()
                   .ChangesNothing(),
               CreateCheckNumerics);
  registry.Add(StatefulOp("Timestamp() -> (ts: double)").ChangesNothing(), Stateless(Timestamp));
}

}  // namespace graphtap
