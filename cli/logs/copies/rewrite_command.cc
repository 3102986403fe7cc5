#include "base/status.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/logs/copies/rewrite.h"
#include "cli/logs/filter_flags.h"
#include "cli/logs/log_files.h"
#include "program/streams.h"

namespace graphtap {
namespace {

class Rewrite final : public Command {
 public:
  Help Describe() const override {
    return {"rewrite", "Filter, rename, thin out and merge logs into a new directory.",
            "graphtap rewrite logs -o small --kind scalar --every 100\n"
            "graphtap rewrite logs -o tidy --rename-tag 'epoch_(.*)=train/\\1'\n"
            "graphtap rewrite logs -o clean --drop-request order-17\n"
            "graphtap rewrite monday tuesday -o week --merge all"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", spec_.paths, kPathHelp);
    flags.Option("-o,--out", "DIR", spec_.directory, "A new or empty directory");
    flags.Require("--out");
    flags.Parsed(
        "--rename-run", "OLD=NEW",
        [this](const std::string& rule) { return spec_.runs.AddRule(rule); },
        "OLD is a regular expression for a whole name, and NEW may hold \\1; repeatable");
    flags.Parsed(
        "--rename-tag", "OLD=NEW",
        [this](const std::string& rule) { return spec_.tags.AddRule(rule); }, "The same for tags");
    flags.Option("--merge", "RUN", spec_.merged_run,
                 "Merge all runs by time into one of this name");
    flags.Exclude("--merge", "--rename-run");
    flags.Count("--every", spec_.every, 1, std::numeric_limits<int64_t>::max(),
                "Keep every Nth value of each tag; failures all stay");
    for (const FilterKey& key : RequestFilterKeys()) {
      if (!key.names_requests) continue;
      flags.Parsed(
          absl::StrCat("--drop-", key.name), key.hint,
          [this, add = key.add](const std::string& text) { return add(text, spec_.dropped); },
          absl::StrCat("Leave out all the records of the requests with exactly this --", key.name,
                       "; repeatable"));
    }
    DeclareFilterFlags(flags, spec_.read.filter);
  }

  absl::Status Run() override {
    const bool drops = spec_.dropped.NamesRequests();
    if (drops && spec_.paths.size() > 1) return WrongUsage("To drop requests, give one PATH.");
    Reporter reporter;
    ASSIGN_OR_RETURN(const RewriteTotals totals, RewriteLogs(spec_, reporter));
    absl::Status all_read = reporter.Finish();
    RETURN_IF_ERROR(
        WriteOutput(absl::StrCat("wrote ", totals.values, " value(s) in ", totals.runs,
                                 " run(s) to ", EscapeControls(spec_.directory), "\n")));
    if (!drops) return all_read;
    RETURN_IF_ERROR(Say(absl::StrCat(
        "dropped ", totals.dropped_values, " value(s); they are still in ", spec_.paths[0],
        ", with its archives and summaries, and in any copy of it that was uploaded or indexed")));
    return all_read;
  }

 private:
  RewriteSpec spec_;
};

}  // namespace

std::unique_ptr<Command> RewriteCommand() { return std::make_unique<Rewrite>(); }

}  // namespace graphtap
