#include "daemon/protocols/model_info.h"

#include "base/status.h"
#include "base/text.h"
#include "http/json_writer.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

void WriteState(int64_t number, const VersionState& state, JsonWriter& json) {
  constexpr std::array kPhases = {"LOADING", "AVAILABLE", "END"};
  json.Object([&] {
    json.Key("version").String(absl::StrCat(number));
    json.Key("state").String(kPhases[static_cast<size_t>(state.phase)]);
    json.Key("status").Object([&] {
      json.Key("error_code").String(absl::StatusCodeToString(state.error.code()));
      json.Key("error_message").String(ToValidUtf8(state.error.message()));
    });
  });
}

void WriteShape(const PartialShape& shape, JsonWriter& json) {
  const Shape dims = shape.dims.value_or(Shape());
  json.Object([&] {
    json.Key("dim").Array(std::ssize(dims), [&](int64_t i) {
      json.Object([&] {
        json.Key("size").String(absl::StrCat(dims[i]));
        json.Key("name").String("");
      });
    });
    json.Key("unknown_rank").Bool(!shape.dims);
  });
}

void WritePorts(const Ports& ports, JsonWriter& json) {
  json.Object([&] {
    for (const Port& port : ports) {
      json.Key(ToValidUtf8(port.key)).Object([&] {
        json.Key("dtype").String(proto::DataType_Name(ToProto(port.dtype)));
        WriteShape(port.shape, json.Key("tensor_shape"));
        json.Key("name").String(ToValidUtf8(port.tensor));
      });
    }
  });
}

void WriteSignatures(const Version& version, JsonWriter& json) {
  json.Object([&] {
    for (const auto& entry : version.endpoints()) {
      const Endpoint& endpoint = entry.second;
      json.Key(ToValidUtf8(endpoint.name)).Object([&] {
        Ports inputs = endpoint.inputs;
        std::ranges::copy(endpoint.optional_inputs, std::back_inserter(inputs));
        WritePorts(inputs, json.Key("inputs"));
        WritePorts(endpoint.outputs, json.Key("outputs"));
        json.Key("method_name").String(ToValidUtf8(endpoint.method));
        json.Key("defaults").Object([] {});
      });
    }
  });
}

}  // namespace

absl::StatusOr<std::string> DescribeStatus(const Route& route, const VersionSet* versions) {
  std::vector<std::pair<int64_t, VersionState>> states;
  std::optional<int64_t> wanted = route.version;
  if (versions != nullptr) {
    ASSIGN_OR_RETURN(wanted, versions->WantedNumber(route));
    for (const auto& [number, state] : versions->states()) {
      if (!wanted || number == *wanted) states.emplace(states.begin(), number, state);
    }
  }
  if (states.empty()) {
    return absl::NotFoundError(
        absl::StrCat("Could not find ", wanted ? absl::StrCat("version ", *wanted) : "any versions",
                     " of model ", route.model));
  }
  JsonWriter json;
  json.Object([&] {
    json.Key("model_version_status").Array(std::ssize(states), [&](int64_t i) {
      WriteState(states[i].first, states[i].second, json);
    });
  });
  return json.Take();
}

absl::StatusOr<std::string> DescribeMetadata(const Route& route, const VersionSet* versions) {
  if (versions == nullptr) return ServableNotFound(route.model, route.version);
  ASSIGN_OR_RETURN(const std::shared_ptr<Version> version, versions->Find(route));
  JsonWriter json;
  json.Object([&] {
    json.Key("model_spec").Object([&] {
      json.Key("name").String(route.model);
      json.Key("signature_name").String("");
      json.Key("version").String(absl::StrCat(version->number()));
    });
    json.Key("metadata").Object([&] {
      json.Key("signature_def").Object([&] {
        WriteSignatures(*version, json.Key("signature_def"));
      });
    });
  });
  return json.Take();
}

}  // namespace graphtap
