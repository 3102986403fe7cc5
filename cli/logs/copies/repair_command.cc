#include "base/status.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/logs/copies/repair.h"
#include "cli/logs/log_files.h"
#include "program/streams.h"

namespace graphtap {
namespace {

class Repair final : public Command {
 public:
  Help Describe() const override {
    return {"repair",
            "Copy a log's intact records to a new directory that TensorBoard reads to the end.",
            "graphtap repair logs -o repaired"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", path_, kPathHelp);
    flags.Option("-o,--out", "DIR", directory_, "A new or empty directory");
    flags.Require("--out");
  }

  absl::Status Run() override {
    Reporter reporter;
    ASSIGN_OR_RETURN(const RepairTotals totals, RepairLog(path_, directory_, reporter));
    absl::Status all_read = reporter.Finish();
    RETURN_IF_ERROR(WriteOutput(absl::StrCat(
        "wrote ", totals.records, " record(s) in ", totals.files, " file(s) to ",
        EscapeControls(directory_), "; left out ", totals.skipped_bytes, " byte(s)\n")));
    return all_read;
  }

 private:
  std::string path_;
  std::string directory_;
};

}  // namespace

std::unique_ptr<Command> RepairCommand() { return std::make_unique<Repair>(); }

}  // namespace graphtap
