#pragma once

#include <map>
#include <string>
#include <vector>

#include <absl/strings/string_view.h>

#include "inference.pb.h"
#include "recorder/port.h"

namespace graphtap {

// What a model's directory in a Triton repository says of it. With no config.pbtxt, it is empty.
struct TritonModel {
  // Both return null for a tensor that the config does not list.
  const inference::ModelInput* FindInput(absl::string_view name) const {
    return Find(config.input(), name);
  }
  const inference::ModelOutput* FindOutput(absl::string_view name) const {
    return Find(config.output(), name);
  }

  // Fails, as Triton does, if the config lists a tensor that the model lacks, or has with another
  // type or size. Callers would otherwise be told to send what the model refuses.
  absl::Status CheckDescribes(const Ports& inputs, const Ports& outputs) const;

  inference::ModelConfig config;
  std::map<std::string, std::vector<std::string>> labels;  // By the output's name.

 private:
  template <typename Entry>
  static const Entry* Find(const google::protobuf::RepeatedPtrField<Entry>& entries,
                           absl::string_view name) {
    for (const Entry& entry : entries) {
      if (entry.name() == name) return &entry;
    }
    return nullptr;
  }
};

}  // namespace graphtap
