// The ops through which a graph speaks. Their texts are TensorFlow's, byte for byte.

#include <atomic>
#include <cmath>

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "graphtap/base/clock.h"
#include "graphtap/base/file_system.h"
#include "graphtap/runtime/kernel.h"
#include "runtime/kernels/families.h"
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

KernelOr CreatePrint(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const std::string message, setup.node.Attr<std::string>("message"));
  ASSIGN_OR_RETURN(const int64_t first_n, setup.node.Attr<int64_t>("first_n"));
  ASSIGN_OR_RETURN(const int64_t summarize, setup.node.Attr<int64_t>("summarize"));
  return MakeKernel([=, calls = std::make_unique<std::atomic<int64_t>>()](KernelContext& context) {
    context.Forward(0, 0);
    if (first_n >= 0 && calls->fetch_add(1) >= first_n) return absl::OkStatus();
    std::string text = message;
    AppendData(context, summarize, "", text);
    context.Print("stderr", text, "\n");
    return absl::OkStatus();
  });
}

absl::Status CheckIsWritable(const std::string& path, const SessionOptions& options) {
  if (!options.writable_directories) return absl::OkStatus();
  for (const std::string& directory : *options.writable_directories) {
    if (IsInside(path, directory)) return absl::OkStatus();
  }
  return absl::PermissionDeniedError(absl::StrCat(
      "the graph prints to ", path, ", which is not under any of the writable_directories"));
}

KernelOr CreatePrintV2(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const std::string stream, setup.node.Attr<std::string>("output_stream"));
  ASSIGN_OR_RETURN(const std::string end, setup.node.Attr<std::string>("end"));
  std::optional<std::string> path;
  if (absl::string_view rest = stream; absl::ConsumePrefix(&rest, "file://")) {
    path = std::string(rest);
    RETURN_IF_ERROR(CheckIsWritable(*path, setup.options));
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
    // Opened each time, so that logrotate can move the file.
    return path ? WriteFile(LocalFileSystem(), *path, text + end, WriteMode::kAppend)
                : absl::OkStatus();
  });
}

KernelOr CreateStringFormat(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const std::string format, setup.node.Attr<std::string>("template"));
  ASSIGN_OR_RETURN(const std::string placeholder, setup.node.Attr<std::string>("placeholder"));
  ASSIGN_OR_RETURN(const int64_t summarize, setup.node.Attr<int64_t>("summarize"));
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
  ASSIGN_OR_RETURN(const int64_t summarize, setup.node.Attr<int64_t>("summarize"));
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

// "Inf", "NaN", "Inf and NaN", or "" if all is well.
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
  ASSIGN_OR_RETURN(const std::string message, setup.node.Attr<std::string>("message"));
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
  registry.Add(OpDef("Print")
                   .Input("input", "T")
                   .Input("data", ListOf("U"))
                   .Output("output", "T")
                   .Attr("message", std::string())
                   .Attr("first_n", int64_t{-1})
                   .Attr("summarize", int64_t{3})
                   .ForwardsRef()
                   .Logs(),
               CreatePrint);
  registry.Add(OpDef("PrintV2")
                   .Input("input", DType::kString)
                   .Attr("output_stream", std::string("stderr"))
                   .Attr("end", std::string("\n"))
                   .Logs(),
               CreatePrintV2);
  registry.Add(OpDef("StringFormat")
                   .Input("inputs", ListOf("T"))
                   .Output("output", DType::kString)
                   .Attr("template", std::string("%s"))
                   .Attr("placeholder", std::string("%s"))
                   .Attr("summarize", int64_t{3}),
               CreateStringFormat);
  registry.Add(OpDef("Assert")
                   .Input("condition", DType::kBool)
                   .Input("data", ListOf("T"))
                   .Attr("summarize", int64_t{3})
                   .Logs(),
               CreateAssert);
  registry.Add(OpDef("CheckNumerics")
                   .Input("tensor", "T")
                   .Output("output", "T")
                   .RequiredAttr<std::string>("message"),
               CreateCheckNumerics);
  registry.Add(OpDef("Timestamp").Output("ts", DType::kDouble), Stateless(Timestamp));
}

}  // namespace graphtap
