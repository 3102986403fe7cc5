#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "base/status.h"
#include "cli/commands.h"
#include "cli/logs/filter_flags.h"
#include "cli/logs/line_format.h"
#include "cli/logs/log_files.h"
#include "cli/logs/reporter.h"
#include "cli/logs/request_ids.h"
#include "graphtap/reader/cursor_file.h"

namespace graphtap {
namespace {

volatile std::sig_atomic_t stop_requested = 0;

// The first signal lets the cursor be saved. A second ends a write that is stuck.
void CatchStopSignals() {
  struct sigaction action{};
  action.sa_handler = [](int) { stop_requested = 1; };
  action.sa_flags = SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

// Waits until the reader may have more, or returns CANCELLED if the output is closed. A signal that
// comes just before the wait is noticed at the reader's next periodic poll.
absl::Status WaitForMore(const LogReader& reader) {
  std::array<pollfd, 2> sources = {{{reader.descriptor(), POLLIN}, {STDOUT_FILENO, 0}}};
  poll(sources.data(), sources.size(), -1);
  return sources[1].revents == 0 ? absl::OkStatus() : absl::CancelledError();
}

class Tail final : public Command {
 public:
  Help Describe() const override {
    return {"tail", "Print the last values in a log, and follow it as it grows.",
            "graphtap tail logs -f\n"
            "graphtap tail logs -n 5 --kind assert\n"
            "graphtap tail logs -f --from-start --cursor shipper.cursor --format jsonl"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", path_, kPathHelp);
    flags.Switch("-f,--follow", options_.follow, "Keep printing values as they are written");
    flags.Count("-n,--lines", count_, 0, kMaxLastValues, "Start with the last N values (10)");
    flags.Switch("--from-start", from_start_, "Start with the first value");
    flags.Exclude("--from-start", "-n");
    flags.Option("--cursor", "FILE", cursor_path_,
                 "Keep the position in FILE, and resume there if it exists");
    flags.Switch("--poll", only_poll_, "Do not use inotify");
    format_.Declare(flags);
    DeclareFilterFlags(flags, options_.filter);
  }

  absl::Status Run() override {
    options_.use_inotify = !only_poll_ && !IsStoreUrl(path_);
    if (options_.follow) options_.files = &FollowedLogFiles();
    if (!cursor_path_.empty()) {
      ASSIGN_OR_RETURN(options_.cursor, cursor_.emplace(cursor_path_).Load());
    }
    RETURN_IF_ERROR(ResolveIdsAloud(path_, options_));
    CatchStopSignals();
    const bool starts_at_end = options_.cursor.empty() && !from_start_;
    // A LogReader would take a tree with no event file for an empty log.
    const absl::Status found = starts_at_end ? PrintLast() : ListLog(path_, options_).status();
    if (!options_.follow || !absl::IsNotFound(found)) RETURN_IF_ERROR(found);
    if (!found.ok()) Warn(absl::StrCat("waiting: ", found.message()));
    if (starts_at_end && !options_.follow && !cursor_) return reporter_.Finish();
    RETURN_IF_ERROR(PrintRest());
    return reporter_.Finish();
  }

 private:
  absl::Status PrintLast() {
    ASSIGN_OR_RETURN(LastValues last, ReadLast(path_, count_, options_));
    reporter_.Report(last.notices);
    for (const Batch& batch : last.batches) format_.Measure(batch);
    std::string out;
    for (const Batch& batch : last.batches) {
      format_.Append(batch, out);
      RETURN_IF_ERROR(DrainIfLarge(out, format_.output()));
    }
    options_.cursor = std::move(last.cursor);
    return WriteOutput(out, format_.output());
  }

  absl::Status PrintRest() {
    ASSIGN_OR_RETURN(const std::unique_ptr<LogReader> reader, LogReader::Open(path_, options_));
    RETURN_IF_ERROR(Save(*reader));
    Batch batch;
    std::string out;
    while (stop_requested == 0) {
      if (reader->Next(batch)) {
        reporter_.Report(batch);
        out.clear();
        format_.Append(batch, out);
        RETURN_IF_ERROR(WriteOutput(out, format_.output()));
        RETURN_IF_ERROR(Save(*reader));
        continue;
      }
      if (!options_.follow) break;
      reporter_.Flush();
      RETURN_IF_ERROR(WaitForMore(*reader));
    }
    return Save(*reader);
  }

  absl::Status Save(LogReader& reader) {
    return cursor_ ? cursor_->Save(reader) : absl::OkStatus();
  }

  std::string path_;
  ReadOptions options_ = LogReadOptions();
  int64_t count_ = 10;
  bool from_start_ = false;
  bool only_poll_ = false;
  std::string cursor_path_;
  std::optional<CursorFile> cursor_;
  LineFormat format_;
  Reporter reporter_;
};

}  // namespace

std::unique_ptr<Command> TailCommand() { return std::make_unique<Tail>(); }

}  // namespace graphtap
