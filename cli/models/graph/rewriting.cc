#include "cli/models/graph/rewriting.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/logs/new_directory.h"
#include "cli/models/model_path.h"
#include "graphtap/base/file_system.h"
#include "program/streams.h"
#include "runtime/load/model_file.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

// Returns the total size of a model's files.
uint64_t ModelBytes(const std::string& path) {
  const FileInfo info = LocalFileSystem().Stat(path).value_or(FileInfo());
  if (!info.is_directory) return info.size;
  uint64_t bytes = 0;
  for (const DirectoryEntry& entry :
       LocalFileSystem().List(path).value_or(std::vector<DirectoryEntry>())) {
    if (!entry.is_link || !entry.is_directory) bytes += ModelBytes(JoinPath(path, entry.name));
  }
  return bytes;
}

}  // namespace

void RewritingCommand::DeclareShared(Flags& flags, bool takes_step) {
  takes_step_ = takes_step;
  if (takes_step) {
    source_.DeclareStep(flags);
    flags.Option("--init", "NODE", init_, "A node that gives a GraphDef's variables their values");
  } else {
    source_.DeclareModel(flags);
  }
  flags.Option("-o,--out", "OUT", out_,
               "A .pb or .pbtxt file, or for a SavedModel a new directory");
  flags.Require("--out");
  flags.Option("--map", "FILE.json", map_, "Write the new name of each node that is left");
}

bool RewritingCommand::writes_saved_model() const {
  return !absl::EndsWithIgnoreCase(out_, ".pb") && !absl::EndsWithIgnoreCase(out_, ".pbtxt");
}

absl::Status RewritingCommand::CheckOutputs() const {
  std::set<std::string> inputs = model_.data_files;
  inputs.insert(source_.path);
  for (const std::string& input : inputs) {
    if (IsInside(out_, input) || (!map_.empty() && IsInside(map_, input)))
      return WrongUsage("What is written must lie outside the model and its data.");
  }
  if (!map_.empty() && IsInside(map_, out_)) return WrongUsage("--map must lie outside -o.");
  return absl::OkStatus();
}

absl::Status RewritingCommand::Run() {
  source_.path = ResolveModelPath(source_.path);
  ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Find(source_.path));
  if (writes_saved_model() && file.kind != ModelFile::Kind::kSavedModel)
    return WrongUsage("-o must end in .pb or .pbtxt, as the model is no SavedModel.");
  directory_ = file.directory();
  ASSIGN_OR_RETURN(model_, source_.Load());
  RETURN_IF_ERROR(CheckOutputs());
  ASSIGN_OR_RETURN(step_, source_.Step(model_));
  if (takes_step_ && step_.fetches.empty() && step_.targets.empty())
    return WrongUsage("Say which step, with --fetch or --target, or with --signature.");
  ASSIGN_OR_RETURN(upkeep_, FindUpkeep(source_.path, source_.tags));
  ASSIGN_OR_RETURN(model_.graph,
                   SettleAssets(model_.graph, upkeep_.assets, /*drops_stores=*/false));
  ASSIGN_OR_RETURN(const Transformed made, Rewrite());
  RETURN_IF_ERROR(Write(made));
  RETURN_IF_ERROR(
      WriteOutput(absl::StrCat("wrote ", EscapeControls(out_), ": ", made.graph->nodes().size(),
                               " node(s), ", FormatBytes(ModelBytes(out_)), "\n")));
  return Report(made);
}

absl::Status RewritingCommand::Write(const Transformed& made) const {
  if (!writes_saved_model()) {
    RETURN_IF_ERROR(WriteGraph(*made.graph, out_));
    ExplainGraphDef(made);
  } else {
    RETURN_IF_ERROR(CreateNewDirectory(out_, {&source_.path, 1}));
    ASSIGN_OR_RETURN(const auto lost, WriteSavedModel(made, source_.path, source_.tags, out_));
    for (const std::string& key : lost) {
      if (model_.signatures.contains(key)) Warn("the signature '" + key + "' is left out");
    }
  }
  if (map_.empty()) return absl::OkStatus();
  std::string text;
  Json json(&text);
  json.Object([&] { WriteMap(made, json); });
  return ReplaceFile(LocalFileSystem(), map_, text + "\n");
}

// A GraphDef has no place for init nodes, assets or signatures, so this tells the user about them.
void RewritingCommand::ExplainGraphDef(const Transformed& made) const {
  for (const std::string& init : upkeep_.init) {
    if (takes_step_ && made.graph->FindNode(init).ok())
      Warn("run '" + init + "' once before the step, to fill its tables");
  }
  for (const auto& [node, path] : upkeep_.assets) {
    if (made.graph->FindNode(node).ok())
      Warn("it reads " + path + ", unless '" + node + "' is fed");
  }
  const auto list_left = [&](const std::map<std::string, SignatureTensor>& tensors) {
    std::vector<std::string> left;
    for (const auto& [key, tensor] : tensors) {
      const std::string name = MapName(made.names, tensor.name);
      if (!name.empty())
        left.push_back(absl::StrCat("'", name, "'", name == key ? "" : " for " + key));
    }
    return absl::StrJoin(left, ", ");
  };
  for (const auto& [key, signature] : model_.signatures) {
    const std::string outputs = list_left(signature.outputs);
    if (outputs.empty()) continue;
    Warn(absl::StrCat("a GraphDef has no signatures: feed ", list_left(signature.inputs),
                      ", and fetch ", outputs));
  }
}

void RewritingCommand::WriteMap(const Transformed& made, Json& json) const {
  for (const auto& [before, after] : made.names) json.Key(before).String(after);
}

std::vector<std::string> RewritingCommand::ListLoadingNodes(bool with_variables) const {
  std::vector<std::string> nodes;
  const auto uses_table = [&](const StepSpec& step) {
    const auto part = Extract(model_.graph, step);
    const auto is_table = [](const Node& node) { return HoldsState(node) && !IsVariable(node); };
    return part.ok() && std::ranges::any_of(part->graph->nodes(), is_table);
  };
  const bool needs_tables = uses_table(step_);
  if (needs_tables) nodes = upkeep_.init;
  for (const std::string& init : init_) {
    if (with_variables || (needs_tables && uses_table({.targets = {init}}))) nodes.push_back(init);
  }
  if (!with_variables) return nodes;
  if (writes_saved_model()) nodes.insert(nodes.end(), upkeep_.saver.begin(), upkeep_.saver.end());
  return nodes;
}

absl::StatusOr<Transformed> RewritingCommand::FreezeStep() {
  ASSIGN_OR_RETURN(const auto init, Within("--init", model_.session->Prepare({.targets = init_})));
  RETURN_IF_ERROR(Within("--init", init->Run().status()));
  std::ranges::copy(ListLoadingNodes(/*with_variables=*/false), std::back_inserter(step_.targets));
  ASSIGN_OR_RETURN(const auto graph,
                   SettleAssets(model_.graph, upkeep_.assets, /*drops_stores=*/true));
  ASSIGN_OR_RETURN(Transformed made, Freeze(graph, step_, model_.session->SnapshotVariables()));
  step_ = MapStep(step_, made);
  return made;
}

absl::StatusOr<Transformed> RewritingCommand::ExtractStep() {
  if (!writes_saved_model() && !upkeep_.saver.empty()) return FreezeStep();
  StepSpec all = step_;
  std::ranges::copy(ListLoadingNodes(/*with_variables=*/true), std::back_inserter(all.targets));
  ASSIGN_OR_RETURN(Transformed made, Extract(model_.graph, all));
  step_ = MapStep(step_, made);
  return made;
}

Transformed RewritingCommand::Chain(const Transformed& earlier, Transformed later) {
  NameMap names;
  for (const auto& [first, second] : earlier.names) {
    if (later.names.contains(second)) names[first] = later.names[second];
  }
  return {std::move(later.graph), std::move(names)};
}

}  // namespace graphtap
