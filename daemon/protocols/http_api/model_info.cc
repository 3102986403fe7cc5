#include "daemon/protocols/http_api/model_info.h"

#include "base/status.h"
#include "daemon/protocols/serving_info.h"
#include "present/json.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

void WriteState(int64_t number, const VersionState& state, Json& json) {
  json.Object([&] {
    json.Key("version").String(absl::StrCat(number));
    json.Key("state").String(PhaseName(state.phase));
    json.Key("status").Object([&] {
      json.Key("error_code").String(absl::StatusCodeToString(state.error.code()));
      json.Key("error_message").String(state.error.message());
    });
  });
}

void WriteShape(const PartialShape& shape, Json& json) {
  const Shape dims = shape.dims.value_or(Shape());
  json.Object([&] {
    json.Key("dim").Array(dims, [&](int64_t size) {
      json.Object([&] {
        json.Key("size").String(absl::StrCat(size));
        json.Key("name").String("");
      });
    });
    json.Key("unknown_rank").Bool(!shape.dims);
  });
}

void WritePorts(const Ports& ports, Json& json) {
  json.Object([&] {
    for (const Port& port : ports) {
      json.Key(port.key).Object([&] {
        json.Key("dtype").String(proto::DataType_Name(ToProto(port.dtype)));
        WriteShape(port.shape, json.Key("tensor_shape"));
        json.Key("name").String(port.tensor);
      });
    }
  });
}

void WriteSignatures(const Version& version, Json& json) {
  json.Object([&] {
    for (const auto& entry : version.endpoints()) {
      const Endpoint& endpoint = entry.second;
      json.Key(endpoint.name).Object([&] {
        WritePorts(endpoint.AllInputs(), json.Key("inputs"));
        WritePorts(endpoint.outputs, json.Key("outputs"));
        json.Key("method_name").String(endpoint.method);
        json.Key("defaults").Object([] {});
      });
    }
  });
}

}  // namespace

absl::StatusOr<std::string> DescribeStatus(const Route& route, const Catalog& catalog) {
  ASSIGN_OR_RETURN(const NumberedStates states,
                   FindVersionStates(catalog, route.model, {route.version, route.label}));
  std::string body;
  Json json(&body);
  json.Object([&] {
    json.Key("model_version_status").Array(states, [&](const auto& entry) {
      WriteState(entry.first, entry.second, json);
    });
  });
  return body;
}

absl::StatusOr<std::string> DescribeMetadata(const Route& route, const Catalog& catalog) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Version> version,
                   FindServable(catalog, route.model, {route.version, route.label}));
  std::string body;
  Json json(&body);
  json.Object([&] {
    json.Key("model_spec").Object([&] {
      json.Key("name").Bytes(route.model);
      json.Key("signature_name").String("");
      json.Key("version").String(absl::StrCat(version->number()));
    });
    json.Key("metadata").Object([&] {
      json.Key("signature_def").Object([&] {
        WriteSignatures(*version, json.Key("signature_def"));
      });
    });
  });
  return body;
}

}  // namespace graphtap
