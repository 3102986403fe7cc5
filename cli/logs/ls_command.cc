#include <map>

#include "base/status.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/logs/filter_flags.h"
#include "cli/logs/log_files.h"
#include "cli/logs/reporter.h"
#include "cli/logs/request_ids.h"
#include "graphtap/reader/tag_stats.h"
#include "present/json.h"
#include "present/table.h"
#include "program/streams.h"

namespace graphtap {
namespace {

using SeriesByTag = std::map<std::string, TagStats>;

void AddSeries(const std::string& tag, const TagStats& stats, Json& json) {
  json.Key("tag").String(tag);
  json.Key("kind").String(KindName(stats.last.kind));
  json.Key("count").Number(stats.count);
  json.Key("bytes").Number(stats.bytes);
  json.Key("first_step").Number(stats.first_step);
  json.Key("last_step").Number(stats.last.step);
  json.Key("last_wall_time").Number(stats.last.wall_time);
  if (stats.last.kind == Kind::kScalar) json.Key("last_value").Number(stats.last.number());
  if (!stats.last_text.empty()) json.Key("last_text").String(stats.last_text);
}

void AddFile(const LogFile& file, Json& json) {
  json.Key("path").String(file.relative_path);
  json.Key("bytes").Number(file.bytes);
  json.Key("finalized_bytes");
  if (file.finalized_bytes) {
    json.Number(*file.finalized_bytes);
  } else {
    json.Null();
  }
  json.Key("archived").Bool(!file.archive_path.empty());
  if (!file.archive_path.empty()) json.Key("archive_path").String(file.archive_path);
  json.Key("disk_bytes").Number(file.disk_bytes);
}

void AppendJson(const LogRun& run, const SeriesByTag& series, std::string& out) {
  Json json(&out);
  json.Object([&] {
    json.Key("run").String(run.name);
    json.Key("tags").Array(series, [&](const auto& entry) { json.String(entry.first); });
    json.Key("series").Array(series, [&](const auto& entry) {
      json.Object([&] { AddSeries(entry.first, entry.second, json); });
    });
    json.Key("files").Array(
        run.files, [&](const LogFile& file) { json.Object([&] { AddFile(file, json); }); });
  });
}

std::string DescribeLast(const TagStats& stats) {
  constexpr size_t kMaxShownBytes = 40;
  std::string text = stats.last_text.substr(0, kMaxShownBytes);
  if (text.size() < stats.last_text.size()) text = ToValidUtf8(text) + "...";
  if (stats.last.kind == Kind::kScalar) AppendNumber(stats.last.number(), text);
  return text;
}

// Draws a block character for each mean, and "!" for one that is not finite.
std::string DrawSparkline(const std::vector<double>& means) {
  constexpr std::array<const char*, 8> kBlocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const double mean : means) {
    // They are halved, so that the range cannot overflow.
    low = std::fmin(low, mean / 2);
    high = std::fmax(high, mean / 2);
  }
  std::string line;
  for (const double mean : means) {
    const double height = high > low ? (mean / 2 - low) / (high - low) : 0;
    line +=
        std::isfinite(mean + height) ? kBlocks[std::lround(height * (kBlocks.size() - 1))] : "!";
  }
  return line;
}

std::string DescribeState(const LogFile& file) {
  if (!file.archive_path.empty()) return "archived in " + FormatBytes(file.disk_bytes);
  if (!file.finalized_bytes) return "open";
  return file.finalized_bytes == file.bytes
             ? "finalized"
             : absl::StrCat("was finalized at ", *file.finalized_bytes);
}

void AppendText(const LogRun& run, const SeriesByTag& series, bool all_files, std::string& out) {
  constexpr size_t kMaxFilesShown = 5;
  uint64_t bytes = 0;
  std::vector<std::vector<std::string>> rows;
  for (const LogFile& file : run.files) {
    bytes += file.disk_bytes;
    rows.push_back({file.name, absl::StrCat(file.bytes, " bytes"), DescribeState(file)});
  }
  absl::StrAppend(&out, EscapeControls(run.name), ": ", series.size(), " tag(s) in ",
                  run.files.size(), " file(s), ", FormatBytes(bytes), "\n");
  if (!all_files && rows.size() > kMaxFilesShown) {
    rows.erase(rows.begin() + 1, rows.end() - (kMaxFilesShown - 1));
    rows[0] = {absl::StrCat("(", run.files.size() - (kMaxFilesShown - 1),
                            " earlier files; --files shows them)")};
  }
  std::vector<std::vector<std::string>> table = {
      {"TAG", "KIND", "COUNT", "STEPS", "BYTES", "LAST"}};
  for (const auto& [tag, stats] : series) {
    table.push_back({tag, std::string(KindName(stats.last.kind)), absl::StrCat(stats.count),
                     absl::StrCat(stats.first_step, ":", stats.last.step), FormatBytes(stats.bytes),
                     DescribeLast(stats), OutputIsTerminal() ? DrawSparkline(stats.means) : ""});
  }
  if (!series.empty()) AppendTable(std::move(table), "llrrrll", out);
  AppendTable(std::move(rows), "lrl", out);
}

class Ls final : public Command {
 public:
  Help Describe() const override {
    return {"ls", "List a log's runs, with their tags and files.",
            "graphtap ls logs\ngraphtap ls logs --run 'exp_*' --tag '*loss*' --format json"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", path_, kPathHelp);
    flags.Choice("--format", format_, {"text", "json"}, "How to print the list (text)");
    flags.Switch("--files", all_files_, "Show every file of a run, not just the last few");
    DeclareFilterFlags(flags, options_.filter);
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(ResolveIdsAloud(path_, options_));
    ASSIGN_OR_RETURN(const LogListing listing, ListLog(path_, options_));
    reporter_.Expect(listing.runs);
    reporter_.Report(listing.notices);
    const auto report = [this](const Batch& batch) { reporter_.Report(batch); };
    const bool is_json = format_ == "json";
    std::string out = is_json ? "{\"runs\":[" : "";
    for (const LogRun& run : listing.runs) {
      ASSIGN_OR_RETURN(const SeriesByTag series, CountTags(run, options_, report));
      if (&run != listing.runs.data()) out += is_json ? "," : "\n";
      if (is_json) {
        AppendJson(run, series, out);
      } else {
        AppendText(run, series, all_files_, out);
      }
      // This erases the progress line. The last call, below, returns any error.
      reporter_.Finish().IgnoreError();
      RETURN_IF_ERROR(WriteOutput(out));
      out.clear();
    }
    RETURN_IF_ERROR(WriteOutput(is_json ? out + "]}\n" : out));
    return reporter_.Finish();
  }

 private:
  std::string path_;
  std::string format_ = "text";
  bool all_files_ = false;
  ReadOptions options_ = LogReadOptions();
  Reporter reporter_;
};

}  // namespace

std::unique_ptr<Command> LsCommand() { return std::make_unique<Ls>(); }

}  // namespace graphtap
