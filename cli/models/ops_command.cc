#include <absl/strings/str_join.h>

#include "cli/commands.h"
#include "cli/models/headings.h"
#include "graphtap/runtime/registry.h"
#include "program/streams.h"
#include "runtime/onnx/importer.h"

namespace graphtap {
namespace {

class ListOps final : public Command {
 public:
  Help Describe() const override {
    return {kOpsHeading.name, kOpsHeading.summary, "graphtap ops | grep Conv"};
  }

  void Declare(Flags& flags) override {
    flags.Choice("--format", format_, {"text", "markdown"},
                 "A line for each op, or a table of families (text)");
  }

  absl::Status Run() override {
    const bool as_table = format_ == "markdown";
    std::string text = as_table ? "| Family | Ops |\n|---|---|\n" : "";
    std::map<std::string, std::vector<std::string>> families;
    for (const auto& [domain, ops] : onnx::ListOps())
      families[domain.empty() ? "ONNX" : "ONNX, " + domain] = ops;
    for (const auto& [family, ops] : BuiltInRegistry().ListOps()) {
      for (const OpDef* const op : ops) families[family].push_back(op->name);
    }
    for (const auto& [family, ops] : families) {
      if (as_table) {
        absl::StrAppend(&text, "| ", family, " | `", absl::StrJoin(ops, "` `"), "` |\n");
      } else {
        for (const std::string& op : ops) absl::StrAppend(&text, op, "\t", family, "\n");
      }
    }
    return WriteOutput(text);
  }

 private:
  std::string format_ = "text";
};

}  // namespace

std::unique_ptr<Command> OpsCommand() { return std::make_unique<ListOps>(); }

}  // namespace graphtap
