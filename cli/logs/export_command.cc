#include "base/status.h"
#include "cli/commands.h"
#include "cli/logs/export/value_files.h"
#include "cli/logs/export/wide_csv.h"
#include "cli/logs/filter_flags.h"
#include "cli/logs/log_files.h"
#include "cli/logs/new_directory.h"
#include "cli/logs/pipeline.h"
#include "cli/logs/request_ids.h"
#include "graphtap/reader/last_attempts.h"
#include "present/json_line.h"
#include "present/long_csv.h"
#include "program/streams.h"

namespace graphtap {
namespace {

class Export final : public Command {
 public:
  Help Describe() const override {
    return {"export",
            "Print every point, unsampled: scalars, unless --kind or --files asks for more.",
            "graphtap export logs > scalars.csv\n"
            "graphtap export logs --format wide --latest --tag 'val/*'\n"
            "graphtap export logs --kind image --files pictures\n"
            "graphtap export logs --request order-17 --files order"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", path_, kPathHelp);
    flags.Choice("--format", format_, {"csv", "wide", "jsonl"},
                 "A row for each point (csv), a column for each tag, or JSON lines");
    flags.Switch("--latest", latest_,
                 "Where a resumed job repeated a step, keep only its last attempt");
    flags.Option(
        "--files", "DIR", files_directory_,
        "Save images, audio, tensors, graphs and requests' payloads in this new directory");
    DeclareFilterFlags(flags, options_.filter);
  }

  absl::Status Run() override {
    std::vector<Kind>& kinds = options_.filter.kinds;
    const bool has_files = !files_directory_.empty();
    if (kinds.empty() && has_files) {
      kinds = std::vector{Kind::kScalar, Kind::kImage,   Kind::kAudio, Kind::kTensor,
                          Kind::kGraph,  Kind::kRequest, Kind::kOther};
      wants_only_payloads_ = true;
    }
    if (kinds.empty()) kinds.push_back(Kind::kScalar);
    const bool is_wide = format_ == "wide";
    if (is_wide && kinds != std::vector{Kind::kScalar})
      return WrongUsage("--format wide holds only scalars.");

    ASSIGN_OR_RETURN(const LogListing listing, ListLog(path_, options_));
    int passes = 1;
    if (is_wide) ++passes;
    if (latest_) ++passes;
    if (!OutputIsTerminal()) reporter_.Expect(listing.runs, passes);
    RETURN_IF_ERROR(SelectRequestsAloud(listing, options_, reporter_));
    if (has_files) {
      RETURN_IF_ERROR(CreateNewDirectory(files_directory_, {&path_, 1}));
      files_.emplace(files_directory_);
    }
    if (is_csv()) RETURN_IF_ERROR(WriteOutput(LongCsv::kHeader));
    if (is_wide) {
      RETURN_IF_ERROR(WriteWide(listing));
    } else if (latest_) {
      RETURN_IF_ERROR(WriteLatest(listing));
    } else {
      RETURN_IF_ERROR(WriteAll());
    }
    return reporter_.Finish();
  }

 private:
  // Each thread has its own.
  struct Formats {
    LongCsv csv;
    JsonLines json;
  };

  absl::Status Append(const Batch& batch, const Value& value, Formats& formats, std::string& out) {
    std::vector<std::string> saved;
    if (files_) {
      ASSIGN_OR_RETURN(saved, files_->Save(batch, value));
    }
    if (wants_only_payloads_ && saved.empty() && IsMessage(value.kind)) return absl::OkStatus();
    if (is_csv()) {
      formats.csv.Append(value, out, saved);
    } else {
      formats.json.Append(batch, value, out, saved);
    }
    return absl::OkStatus();
  }

  // This is asked for each value, so it compares only the first letter.
  bool is_csv() const { return format_[0] == 'c'; }

  absl::Status WriteAll() {
    const auto format = [this, formats = Formats()](const Batch& batch, std::string& out) mutable {
      formats.csv.SetRun(batch.run);
      for (const Value& value : batch.values) {
        RETURN_IF_ERROR(Append(batch, value, formats, out));
      }
      return absl::OkStatus();
    };
    return PrintLog(path_, options_, format, Output::kPlain, /*in_parallel=*/!files_, reporter_);
  }

  absl::Status WriteLatest(const LogListing& listing) {
    reporter_.Report(listing.notices);
    Formats formats;
    std::string out;
    for (const LogRun& run : listing.runs) {
      formats.csv.SetRun(run.name);
      RETURN_IF_ERROR(ForEachKept(run, [&](const Batch& batch, const Value& value) {
        RETURN_IF_ERROR(Append(batch, value, formats, out));
        return DrainIfLarge(out);
      }));
    }
    return WriteOutput(out);
  }

  absl::Status WriteWide(const LogListing& listing) {
    reporter_.Report(listing.notices);
    WideColumns columns;
    for (const LogRun& run : listing.runs) {
      RETURN_IF_ERROR(Preview(run, [&](const Value& value) { return columns.Learn(value); }));
    }
    RETURN_IF_ERROR(WriteWideHeader(columns));
    WideRows rows(&columns);
    for (const LogRun& run : listing.runs) {
      RETURN_IF_ERROR(ForEachKept(run, [&](const Batch&, const Value& value) {
        rows.Add(value);
        return absl::OkStatus();
      }));
      RETURN_IF_ERROR(WriteWideRows(run.name, columns, rows));
    }
    return absl::OkStatus();
  }

  // Makes an early pass over a run. It does not report damage, since the last pass will report it.
  absl::Status Preview(const LogRun& run, absl::FunctionRef<absl::Status(const Value&)> visit) {
    return ReadRun(run, options_, [&](const Batch& batch) {
      reporter_.Advance(batch);
      for (const Value& value : batch.values) {
        RETURN_IF_ERROR(visit(value));
      }
      return absl::OkStatus();
    });
  }

  absl::Status ForEachKept(const LogRun& run,
                           absl::FunctionRef<absl::Status(const Batch&, const Value&)> visit) {
    LastAttempts attempts;
    if (latest_) {
      RETURN_IF_ERROR(Preview(run, [&](const Value& value) {
        attempts.Learn(value);
        return absl::OkStatus();
      }));
    }
    return ReadRun(run, options_, [&](const Batch& batch) {
      reporter_.Report(batch);
      for (const Value& value : batch.values) {
        if (!latest_ || attempts.IsLast(value)) RETURN_IF_ERROR(visit(batch, value));
      }
      return absl::OkStatus();
    });
  }

  std::string path_;
  std::string format_ = "csv";
  bool latest_ = false;
  std::string files_directory_;
  ReadOptions options_ = LogReadOptions();
  std::optional<ValueFiles> files_;
  bool wants_only_payloads_ = false;  // Of requests and notes.
  Reporter reporter_;
};

}  // namespace

std::unique_ptr<Command> ExportCommand() { return std::make_unique<Export>(); }

}  // namespace graphtap
