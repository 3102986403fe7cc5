#include <ranges>

#include <absl/strings/match.h>

#include "base/status.h"
#include "daemon/protocols/rest/bodies.h"
#include "daemon/protocols/rest/json_tensor.h"

namespace graphtap {
namespace {

constexpr int64_t kMaxValuesInAnOutput = int64_t{1} << 28;

// Writes one value for a single output, and an object by key for several.
void WriteOutputs(const Ports& ports, Json& json, const auto& write_output) {
  const auto write = [&](size_t i) { write_output(i, absl::EndsWith(ports[i].key, "_bytes")); };
  if (ports.size() == 1) return write(0);
  json.Object([&] {
    for (size_t i = 0; i < ports.size(); ++i) {
      json.Bytes(ports[i].key);
      write(i);
    }
  });
}

absl::Status CheckWritable(const Ports& ports, std::span<const Tensor> outputs) {
  if (ports.empty()) return InvalidArgument("The signature has no outputs");
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!HasJsonForm(outputs[i].dtype())) {
      return InvalidArgument("Conversion of type ", DTypeName(outputs[i].dtype()),
                             " to JSON is not supported, for output '", ports[i].key, "'");
    }
    // An empty tensor takes no memory, however many empty lists its shape stands for.
    double lists = 1;
    for (const int64_t size : outputs[i].shape()) {
      if (size == 0) break;
      lists *= static_cast<double>(size);
    }
    if (lists > kMaxValuesInAnOutput) {
      return InvalidArgument("Output '", ports[i].key,
                             "' is too large for JSON: ", ShapeText(outputs[i].shape()),
                             "; the limit is ", kMaxValuesInAnOutput, " values");
    }
  }
  return absl::OkStatus();
}

absl::Status WriteRows(const Ports& ports, std::span<const Tensor> outputs, Json& json) {
  RETURN_IF_ERROR(CheckWritable(ports, outputs));
  for (size_t i = 0; i < ports.size(); ++i) {
    if (outputs[i].rank() == 0) {
      return InvalidArgument("Tensor name: ", ports[i].key,
                             " has no shape information; "
                             "send 'inputs' in place of 'instances' for a scalar output");
    }
    if (outputs[i].shape()[0] != outputs[0].shape()[0]) {
      return InvalidArgument("Tensor name: ", ports[i].key,
                             " has inconsistent batch size: ", outputs[i].shape()[0],
                             " expecting: ", outputs[0].shape()[0]);
    }
  }
  const int64_t rows = outputs[0].shape()[0];
  json.Key("predictions").Array(std::views::iota(int64_t{0}, rows), [&](int64_t row) {
    WriteOutputs(ports, json, [&](size_t i, bool as_base64) {
      WriteElements(outputs[i], std::span(outputs[i].shape()).subspan(1),
                    row * (outputs[i].size() / rows), as_base64, json);
    });
  });
  return absl::OkStatus();
}

absl::Status WriteColumns(const Ports& ports, std::span<const Tensor> outputs, Json& json) {
  RETURN_IF_ERROR(CheckWritable(ports, outputs));
  WriteOutputs(ports, json.Key("outputs"), [&](size_t i, bool as_base64) {
    WriteElements(outputs[i], outputs[i].shape(), 0, as_base64, json);
  });
  return absl::OkStatus();
}

const Tensor* FindOutput(absl::string_view key, const Ports& ports,
                         std::span<const Tensor> outputs) {
  const auto port = std::ranges::find(ports, key, &Port::key);
  return port == ports.end() ? nullptr : &outputs[port - ports.begin()];
}

absl::Status Unexpected(absl::string_view key, const Tensor& output, absl::string_view expected) {
  return InvalidArgument("Expected output '", key, "' to be ", expected, ", and it is ",
                         DTypeName(output.dtype()), " ", ShapeText(output.shape()));
}

absl::Status WriteRegression(int64_t rows, const Ports& ports, std::span<const Tensor> outputs,
                             Json& json) {
  const Tensor* const values = FindOutput("outputs", ports, outputs);
  if (values == nullptr) return InvalidArgument("No regression outputs found in the signature");
  if (values->dtype() != DType::kFloat ||
      (values->shape() != Shape{rows} && values->shape() != Shape{rows, 1})) {
    return Unexpected("outputs", *values, absl::StrCat("float [", rows, "] or [", rows, ",1]"));
  }
  WriteElements(*values, {&rows, 1}, 0, false, json.Key("results"));
  return absl::OkStatus();
}

absl::Status WriteClassification(int64_t rows, const Ports& ports, std::span<const Tensor> outputs,
                                 Json& json) {
  const Tensor* const classes = FindOutput("classes", ports, outputs);
  const Tensor* const scores = FindOutput("scores", ports, outputs);
  const Tensor* const either = classes != nullptr ? classes : scores;
  if (either == nullptr) return InvalidArgument("The signature has neither 'classes' nor 'scores'");
  const Shape shape = {rows, either->rank() == 2 ? either->shape()[1] : -1};
  if (classes != nullptr && (classes->dtype() != DType::kString || classes->shape() != shape))
    return Unexpected("classes", *classes, "string " + ShapeText(shape));
  if (scores != nullptr && (scores->dtype() != DType::kFloat || scores->shape() != shape))
    return Unexpected("scores", *scores, "float " + ShapeText(shape));
  const auto write_pair = [&](int64_t at) {
    json.Array([&] {
      json.Bytes(classes != nullptr ? classes->values<std::string>()[at] : "");
      WriteFloat(scores != nullptr ? scores->values<float>()[at] : 0.0F, json);
    });
  };
  json.Key("results").Array(std::views::iota(int64_t{0}, rows), [&](int64_t row) {
    json.Array([&] {
      for (int64_t column = 0; column < shape[1]; ++column) write_pair(row * shape[1] + column);
    });
  });
  return absl::OkStatus();
}

absl::Status WriteReply(Form form, std::span<const Tensor> inputs, const Ports& ports,
                        std::span<const Tensor> outputs, Json& json) {
  if (form == Form::kRows) return WriteRows(ports, outputs, json);
  if (form == Form::kColumns) return WriteColumns(ports, outputs, json);
  const int64_t examples = inputs[0].size();
  if (form == Form::kRegress) return WriteRegression(examples, ports, outputs, json);
  return WriteClassification(examples, ports, outputs, json);
}

}  // namespace

absl::StatusOr<std::string> EncodeReply(Form form, std::span<const Tensor> inputs,
                                        const Ports& ports, std::span<const Tensor> outputs) {
  std::string body;
  Json json(&body);
  absl::Status status;
  json.Object([&] { status = WriteReply(form, inputs, ports, outputs, json); });
  RETURN_IF_ERROR(status);
  return body;
}

}  // namespace graphtap
