#include "cli/logs/copies/rewrite.h"

#include <map>
#include <optional>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "base/status.h"
#include "base/text.h"
#include "cli/logs/copies/dropped_requests.h"
#include "cli/logs/copies/plugin_name.h"
#include "cli/logs/new_directory.h"
#include "cli/logs/request_ids.h"
#include "graphtap/reader/summaries.h"
#include "graphtap/writer/events.h"
#include "graphtap/writer/run_writer.h"
#include "program/streams.h"
#include "proto/frame.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

// Writes the values of one new run.
class RunRewriter {
 public:
  RunRewriter(const RewriteSpec& spec, std::string directory)
      : spec_(spec), directory_(std::move(directory)) {}

  absl::Status Add(const Batch& batch, const Value& value) {
    const bool is_typed = value.encoding == Value::Encoding::kTypedRecord;
    if (value.encoding == Value::Encoding::kExample) {
      return InvalidArgument(batch.file,
                             " holds a data set, not events; graphtap repair copies those");
    }
    const auto [entry, is_new] = tags_.try_emplace(value.tag);
    Tag& tag = entry->second;
    if (is_new) tag.name = ToValidUtf8(spec_.tags.Apply(value.tag));
    const bool may_thin =
        value.kind == Kind::kPrint || (!is_typed && !IsFailure(value) &&
                                       value.kind != Kind::kOther && value.kind != Kind::kGraph);
    if (may_thin) {
      const bool is_kept = tag.count % spec_.every == 0;
      ++tag.count;
      if (!is_kept) return absl::OkStatus();
    }

    ++values_;
    if (writer_ == nullptr) {
      ASSIGN_OR_RETURN(writer_,
                       RunWriter::Open(directory_, {.durability = Durability::kBuffered,
                                                    .write_timeout = absl::InfiniteDuration()}));
      mirrors_.emplace(writer_.get());
    }
    if (value.encoding == Value::Encoding::kSummaryValue) return AddSummaryValue(value, tag.name);
    constexpr std::array kUnmirrored = {Kind::kRequest, Kind::kChange, Kind::kProfile,
                                        Kind::kComparison};
    if (is_typed && std::ranges::count(kUnmirrored, value.kind) == 0) {
      // The old mirrors are not copied, since they also show the messages that are left out.
      RETURN_IF_ERROR(mirrors_->Add({value.wall_time, value.step}, value.tag, value.text));
    }
    return writer_->Append(value.record);
  }

  absl::Status Finish(RewriteTotals& totals) {
    if (writer_ == nullptr) return absl::OkStatus();
    ++totals.runs;
    totals.values += values_;
    RETURN_IF_ERROR(mirrors_->Flush());
    RETURN_IF_ERROR(writer_->Flush());
    return writer_->Close();
  }

 private:
  struct Tag {
    std::string name;   // After renaming.
    int64_t count = 0;  // How many of its values `every` has been applied to.
  };

  absl::Status AddSummaryValue(const Value& value, const std::string& tag) {
    proto::Summary summary;
    proto::Summary::Value& message = *summary.add_value();
    if (!ParseMessage(value.encoded, message)) return absl::OkStatus();
    message.set_tag(tag);
    AddPluginName(value.kind, message);
    EncodeSummary({value.wall_time, value.step}, summary.SerializeAsString(), event_);
    if (proto::Event original; value.has_graph_step && ParseMessage(value.record, original)) {
      // Only the typed record links the value to its request and to the step of the run.
      proto::Event link;
      link.mutable_typed_record()->Swap(original.mutable_typed_record());
      event_ += link.SerializeAsString();
    }
    return writer_->Append(event_);
  }

  const RewriteSpec& spec_;
  const std::string directory_;
  // These two are made for the first value that is kept, so that no empty run is written.
  std::unique_ptr<RunWriter> writer_;
  std::optional<MirrorWriter> mirrors_;
  absl::flat_hash_map<std::string, Tag> tags_;
  std::string event_;
  uint64_t values_ = 0;
};

absl::Status CheckRunName(const std::string& name) {
  const std::vector<absl::string_view> parts = absl::StrSplit(name, '/');
  if (std::ranges::count(parts, "") == 0 && std::ranges::count(parts, "..") == 0)
    return absl::OkStatus();
  return InvalidArgument("'", name,
                         "' cannot name a run: it must be a path inside the new directory");
}

}  // namespace

absl::Status Renamer::AddRule(const std::string& rule) {
  const size_t equals = rule.rfind('=');
  if (equals == std::string::npos) return InvalidArgument("'", rule, "' is not OLD=NEW");
  const Rule& added = rules_.emplace_back(
      Rule{std::make_shared<RE2>("^(?:" + rule.substr(0, equals) + ")$", RE2::Quiet),
           rule.substr(equals + 1)});
  std::string error = added.from->error();
  if (added.from->ok() && added.from->CheckRewriteString(added.to, &error)) return absl::OkStatus();
  return InvalidArgument("bad rule '", rule, "': ", error);
}

std::string Renamer::Apply(absl::string_view name) const {
  std::string renamed(name);
  for (const auto& [from, to] : rules_) {
    if (RE2::Replace(&renamed, *from, to)) break;
  }
  return renamed;
}

absl::StatusOr<RewriteTotals> RewriteLogs(const RewriteSpec& spec, Reporter& reporter) {
  const auto report = [&](const Notice& notice) { reporter.Report(notice); };
  std::map<std::string, std::vector<LogRun>> sources;
  std::vector<LogRun> all_runs;
  for (const std::string& path : spec.paths) {
    ASSIGN_OR_RETURN(const LogListing listing, ListLog(path, spec.read));
    reporter.Expect(listing.runs);
    reporter.Report(listing.notices);
    for (const LogRun& run : listing.runs) {
      const std::string name =
          spec.merged_run.empty() ? spec.runs.Apply(run.name) : spec.merged_run;
      RETURN_IF_ERROR(CheckRunName(name));
      sources[name].push_back(run);
      all_runs.push_back(run);
    }
  }
  ReadOptions read = spec.read;
  RETURN_IF_ERROR(ResolveIdsAloud(all_runs, read));
  ASSIGN_OR_RETURN(DroppedRequests dropped, DroppedRequests::Find(spec.dropped, all_runs, read));
  RETURN_IF_ERROR(CreateNewDirectory(spec.directory, spec.paths));

  RewriteTotals totals;
  for (const auto& [name, runs] : sources) {
    RunRewriter rewriter(spec, JoinPath(spec.directory, name));
    absl::Status status;
    const auto add = [&](const Batch& batch, const Value& value) {
      reporter.Advance(value.encoded.size() + kFrameOverheadBytes);
      if (dropped.Contains(batch, value)) {
        ++totals.dropped_values;
      } else if (const std::optional<std::string> record = dropped.WithoutTheirTaps(batch, value)) {
        Value cleaned = value;
        cleaned.record = *record;
        status = rewriter.Add(batch, cleaned);
      } else {
        status = rewriter.Add(batch, value);
      }
      return status.ok();
    };
    RETURN_IF_ERROR(ReadByTime(runs, read, add, report));
    RETURN_IF_ERROR(status);
    RETURN_IF_ERROR(rewriter.Finish(totals));
  }
  const absl::Status summarized = totals.runs > 0 ? SummarizeLog(spec.directory) : absl::OkStatus();
  if (!summarized.ok()) Warn(summarized.message());
  return totals;
}

}  // namespace graphtap
