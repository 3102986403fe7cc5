#include "cli/models/graph/graph_flags.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "cli/models/model_path.h"
#include "recorder/signatures.h"
#include "runtime/workbench/transform.h"

namespace graphtap {

void GraphFlags::DeclareModel(Flags& flags) {
  flags.Argument("MODEL", path, kModelHelp);
  flags.Option("--tag", "TAG", tags, "Load the SavedModel's graph that has these tags (serve)");
}

void GraphFlags::DeclareStep(Flags& flags) {
  DeclareModel(flags);
  flags.Option("--signature", "KEY", signature_,
               "The step is this signature's, and --fetch takes its keys");
  flags.Option("--input", "NAME", step_.feeds, "A tensor at which to cut, with a placeholder");
  flags.Option("--fetch", "NAME", step_.fetches, "A tensor that the step gives");
  flags.Option("--target", "NODE", step_.targets, "A node that it runs for its effects");
}

absl::StatusOr<LoadedModel> GraphFlags::Load() const {
  return LoadModel(path, {tags, ReadingOnly()});
}

const Signature* GraphFlags::FindSignature(const LoadedModel& model) const {
  const bool is_implied = signature_.empty() && step_.fetches.empty() && step_.targets.empty();
  if (is_implied && model.signatures.size() == 1) return &model.signatures.begin()->second;
  const auto found = model.signatures.find(is_implied ? kDefaultSignature : signature_);
  return found == model.signatures.end() ? nullptr : &found->second;
}

absl::StatusOr<StepSpec> GraphFlags::Step(const LoadedModel& model) const {
  StepSpec step = step_;
  const Signature* const signature = FindSignature(model);
  if (signature == nullptr && signature_.empty()) return step;
  if (signature == nullptr) return FindByKey(model.signatures, "signature", signature_).status();
  for (std::string& feed : step.feeds) feed = InputTensor(model, feed);
  // A signature's input need not be a placeholder.
  for (const auto& [key, input] : signature->inputs) {
    const absl::StatusOr<int> id = model.graph->FindNode(input.name);
    if (step_.feeds.empty() && id.ok() &&
        !absl::StartsWith(model.graph->nodes()[*id].op, "Placeholder"))
      step.feeds.push_back(input.name);
  }
  for (std::string& fetch : step.fetches) {
    ASSIGN_OR_RETURN(const SignatureTensor output, FindByKey(signature->outputs, "output", fetch));
    fetch = output.name;
  }
  if (!step.fetches.empty()) return step;
  for (const auto& [key, output] : signature->outputs) step.fetches.push_back(output.name);
  return step;
}

std::string GraphFlags::InputTensor(const LoadedModel& model, const std::string& name) const {
  const Signature* const signature = FindSignature(model);
  if (signature == nullptr) return name;
  for (const auto* const inputs : {&signature->inputs, &signature->optional_inputs}) {
    if (inputs->contains(name)) return inputs->at(name).name;
  }
  return name;
}

}  // namespace graphtap
