#pragma once

#include "graphtap/runtime/workbench.h"
#include "program/command.h"

namespace graphtap {

// The flags that say which step of which model a `graph` command is about.
class GraphFlags {
 public:
  // Call one of these. DeclareStep() declares the flags of DeclareModel() too.
  void DeclareModel(Flags& flags);
  void DeclareStep(Flags& flags);

  absl::StatusOr<LoadedModel> Load() const;

  // Returns the step, by the names of its tensors. If no flag chose one, it is that of the model's
  // default signature, if there is one.
  absl::StatusOr<StepSpec> Step(const LoadedModel& model) const;

  // Returns the signature that the step belongs to, or null if there is none.
  const Signature* FindSignature(const LoadedModel& model) const;

  // Returns the name of the tensor for a signature's input key, or `name` if it is no such key.
  std::string InputTensor(const LoadedModel& model, const std::string& name) const;

  std::string path;
  std::vector<std::string> tags;

 private:
  std::string signature_;
  StepSpec step_;
};

}  // namespace graphtap
