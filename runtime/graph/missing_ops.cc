#include "runtime/graph/missing_ops.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "graphtap/proto/graph.pb.h"

namespace graphtap {
namespace {

constexpr absl::string_view kMissingOpsText = "the step needs ops that graphtap does not have: ";

constexpr absl::string_view kXlaAdvice =
    ". XlaCallModule holds a program for XLA's compiler. To export from JAX without it, use "
    "jax2tf.convert(f, native_serialization=False, enable_xla=False), which needs a JAX 0.4 "
    "release, or convert the function to ONNX. From Keras, export with KERAS_BACKEND=tensorflow";

}  // namespace

absl::Status RefuseMissingOps(const MissingOps& ops, const Graph& graph) {
  if (ops.empty()) return absl::OkStatus();
  // An exporter states its version and makes no typing errors, so a near name would only mislead.
  const bool is_hand_written = graph.message().versions().producer() == 0;
  const auto describe = [&](std::string* out, const auto& entry) {
    absl::StrAppend(out, "'", entry.first, "' (at node '", entry.second, "'",
                    is_hand_written ? graph.registry().Suggest(entry.first) : "", ")");
  };
  return absl::NotFoundError(absl::StrCat(kMissingOpsText, absl::StrJoin(ops, ", ", describe),
                                          ops.contains("XlaCallModule") ? kXlaAdvice : ""));
}

bool IsAboutMissingOps(const absl::Status& error) {
  return absl::IsNotFound(error) && absl::StrContains(error.message(), kMissingOpsText);
}

}  // namespace graphtap
