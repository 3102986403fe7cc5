#pragma once

#include "graphtap/runtime/workbench.h"
#include "program/command.h"

namespace graphtap {

// The flags that say which step of which model a `graph` command is about.
class GraphFlags {
 public:
  // The first declares only the model.
  void DeclareModel(Flags& flags);
  void DeclareStep(Flags& flags);

  absl::StatusOr<LoadedModel> Load() const;

  // By the tensors' names. With no flag, that of the model's usual signature, if it has one.
  absl::StatusOr<StepSpec> Step(const LoadedModel& model) const;

  // Null if the step is not one's.
  const Signature* FindSignature(const LoadedModel& model) const;

  // The tensor of an input's key, or the name as it is.
  std::string InputTensor(const LoadedModel& model, const std::string& name) const;

  std::string path;
  std::vector<std::string> tags;

 private:
  std::string signature_;
  StepSpec step_;
};

}  // namespace graphtap
