#include <absl/strings/str_format.h>

#include "base/status.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/logs/log_files.h"
#include "cli/logs/verify.h"
#include "present/json.h"
#include "program/streams.h"

namespace graphtap {
namespace {

void AddJson(const FileCheck& check, Json& json) {
  json.Key("path").String(check.file.relative_path);
  json.Key("records").Number(check.records);
  json.Key("damaged").Array(check.damaged, [&](const Damage& damage) {
    json.Object([&] {
      json.Key("offset").Number(damage.offset);
      json.Key("length").Number(damage.length);
      if (damage.too_large) json.Key("too_large").Bool(true);
    });
  });
  json.Key("damaged_bytes").Number(check.damaged_bytes);
  json.Key("truncated_bytes").Number(check.truncated_bytes);
  if (!check.error.empty()) json.Key("error").String(check.error);
}

// Appends a line for each problem, and so nothing for a file that is whole.
void AppendText(const FileCheck& check, std::string& out) {
  const auto say = [&](const auto&... parts) {
    absl::StrAppend(&out, EscapeControls(absl::StrCat(check.file.relative_path, ": ", parts...)),
                    "\n");
  };
  for (const auto& [offset, length, too_large] : check.damaged) {
    if (too_large) {
      say("the record of ", FormatBytes(length), " at offset ", offset, " is over the limit of ",
          FormatBytes(kMaxRecordBytes));
    } else {
      say(length, " damaged bytes at offset ", offset);
    }
  }
  if (check.damaged_ranges > check.damaged.size())
    say(check.damaged_ranges, " damaged ranges in all");
  if (check.truncated_bytes > 0)
    say("ends in ", check.truncated_bytes, " bytes of a cut-off record");
  if (const auto finalized = check.file.finalized_bytes;
      finalized && *finalized != check.file.bytes) {
    say("was finalized at ", *finalized, " bytes, and now has ", check.file.bytes);
  }
  if (!check.error.empty()) say(check.error);
}

class Verify final : public Command {
 public:
  Help Describe() const override {
    return {"verify",
            "Check every record's checksums. Exits 1 on damage, but not for a cut-off end.",
            "graphtap verify logs\ngraphtap verify data/train-*.tfrecord.gz --format json"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", paths_, kPathHelp);
    flags.Choice("--format", format_, {"text", "json"}, "How to print the report (text)");
  }

  absl::Status Run() override {
    ASSIGN_OR_RETURN(checks_, VerifyLogs(paths_));
    RETURN_IF_ERROR(WriteOutput(format_ == "json" ? ToJson() : ToText()));
    const auto damaged =
        std::ranges::count_if(checks_, [](const FileCheck& v) { return v.damaged_ranges > 0; });
    const auto unread =
        std::ranges::count_if(checks_, [](const FileCheck& v) { return !v.error.empty(); });
    if (unread > 0)
      return absl::UnavailableError(
          absl::StrCat(unread, " file(s) or directories could not be read"));
    if (damaged == 0) return absl::OkStatus();
    return absl::DataLossError(
        absl::StrCat(damaged, " file(s) are damaged; graphtap repair copies what is intact"));
  }

 private:
  std::string ToJson() const {
    std::string out;
    Json json(&out);
    json.Object([&] {
      json.Key("files").Array(
          checks_, [&](const FileCheck& check) { json.Object([&] { AddJson(check, json); }); });
    });
    return out + "\n";
  }

  std::string ToText() const {
    std::string out;
    uint64_t records = 0;
    uint64_t bytes = 0;
    uint64_t damaged_bytes = 0;
    for (const FileCheck& check : checks_) {
      AppendText(check, out);
      records += check.records;
      bytes += check.file.bytes;
      damaged_bytes += check.damaged_bytes;
    }
    absl::StrAppendFormat(
        &out, "%d intact record(s) in %d file(s) of %s; %s\n", records, checks_.size(),
        FormatBytes(bytes),
        damaged_bytes == 0 ? "no damage" : FormatBytes(damaged_bytes) + " damaged");
    return out;
  }

  std::vector<std::string> paths_;
  std::string format_ = "text";
  std::vector<FileCheck> checks_;
};

}  // namespace

std::unique_ptr<Command> VerifyCommand() { return std::make_unique<Verify>(); }

}  // namespace graphtap
