#include <ranges>

#include <absl/strings/match.h>

#include "base/status.h"
#include "daemon/messages/estimator.h"
#include "daemon/messages/json_tensor.h"
#include "daemon/messages/plain_tensor.h"
#include "daemon/messages/rest/bodies.h"

namespace graphtap {
namespace {

// Writes one value for a single output, and an object by key for several.
void WriteOutputs(const Ports& ports, Json& json, const auto& write) {
  if (ports.size() == 1) return write(0);
  json.Object([&] {
    for (size_t i = 0; i < ports.size(); ++i) {
      json.Bytes(ports[i].key);
      write(i);
    }
  });
}

// Writes a matrix whose columns have labels with an object for each row.
void WritePart(const Port& port, const Tensor& plain, std::span<const int64_t> dims, int64_t first,
               Json& json) {
  const int64_t width = std::ssize(port.labels);
  if (width == 0 || plain.rank() != 2 || plain.dim(1) != width)
    return WriteElements(plain, dims, first, absl::EndsWith(port.key, "_bytes"), json);
  const auto write_row = [&](int64_t row) {
    json.Object([&] {
      for (int64_t k = 0; k < width; ++k)
        WriteElements(plain, {}, first + row * width + k, false, json.Bytes(port.labels[k]));
    });
  };
  if (dims.size() == 1) return write_row(0);
  json.Array(std::views::iota(int64_t{0}, dims[0]), write_row);
}

absl::Status CheckWritable(const Ports& ports, std::span<const Tensor> outputs) {
  if (ports.empty()) return InvalidArgument("The signature has no outputs");
  for (size_t i = 0; i < ports.size(); ++i) {
    if (PlainType(outputs[i].dtype()) == DType::kInvalid) {
      return InvalidArgument("Conversion of type ", DTypeName(outputs[i].dtype()),
                             " to JSON is not supported, for output '", ports[i].key, "'");
    }
    // An empty tensor takes no memory, however many empty lists its shape stands for.
    double lists = 1;
    for (const int64_t size : outputs[i].shape()) {
      if (size == 0) break;
      lists *= static_cast<double>(size);
    }
    if (lists > kMaxValuesInAJsonOutput) {
      return InvalidArgument("Output '", ports[i].key,
                             "' is too large for JSON: ", ShapeText(outputs[i].shape()),
                             "; the limit is ", kMaxValuesInAJsonOutput, " values");
    }
  }
  return absl::OkStatus();
}

absl::Status WriteRows(const Ports& ports, std::span<const Tensor> outputs, Json& json) {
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
    WriteOutputs(ports, json, [&](size_t i) {
      const Tensor plain = ToPlain(outputs[i]);
      WritePart(ports[i], plain, std::span(plain.shape()).subspan(1), row * (plain.size() / rows),
                json);
    });
  });
  return absl::OkStatus();
}

absl::Status WriteRegression(const Answer& answer, Json& json) {
  ASSIGN_OR_RETURN(const std::span<const float> values, FindRegression(answer));
  json.Key("results").Array(values, [&](float value) { WriteFloat(value, json); });
  return absl::OkStatus();
}

absl::Status WriteClassification(const Answer& answer, Json& json) {
  ASSIGN_OR_RETURN(const Classification all, FindClassification(answer));
  json.Key("results").Array(std::views::iota(int64_t{0}, all.rows), [&](int64_t row) {
    json.Array(std::views::iota(int64_t{0}, all.columns), [&](int64_t column) {
      json.Array([&] { WriteFloat(all.score(row, column), json.Bytes(all.label(row, column))); });
    });
  });
  return absl::OkStatus();
}

absl::Status WriteReply(Form form, const Answer& answer, Json& json) {
  if (form == Form::kRegress) return WriteRegression(answer, json);
  if (form == Form::kClassify) return WriteClassification(answer, json);
  RETURN_IF_ERROR(CheckWritable(answer.ports, answer.outputs));
  if (form == Form::kRows) return WriteRows(answer.ports, answer.outputs, json);
  WriteOutputs(answer.ports, json.Key("outputs"), [&](size_t i) {
    const Tensor plain = ToPlain(answer.outputs[i]);
    WritePart(answer.ports[i], plain, plain.shape(), 0, json);
  });
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> EncodeReply(Form form, const Answer& answer) {
  std::string body;
  Json json(&body);
  absl::Status status;
  json.Object([&] { status = WriteReply(form, answer, json); });
  RETURN_IF_ERROR(status);
  return body;
}

}  // namespace graphtap
