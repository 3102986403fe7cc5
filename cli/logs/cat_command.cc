#include "base/status.h"
#include "cli/commands.h"
#include "cli/logs/filter_flags.h"
#include "cli/logs/line_format.h"
#include "cli/logs/log_files.h"
#include "cli/logs/pipeline.h"
#include "cli/logs/request_ids.h"

namespace graphtap {
namespace {

class Cat final : public Command {
 public:
  Help Describe() const override {
    return {"cat", "Print every value in a log, and go on past damage.",
            "graphtap cat logs --failures\n"
            "graphtap cat logs --request 5f0c1e9a2b7d4c13-42\n"
            "graphtap cat logs --header x-customer=acme --status 5xx\n"
            "graphtap cat logs --since 02:55 --until 03:05 --merge\n"
            "graphtap cat logs --tag 'loss*' --step 1000:2000 --format jsonl"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", path_, kPathHelp);
    format_.Declare(flags);
    flags.Switch("--merge", merge_, "Merge the runs by time, rather than one after another");
    DeclareFilterFlags(flags, options_.filter);
  }

  absl::Status Run() override {
    ASSIGN_OR_RETURN(const LogListing listing, ListLog(path_, options_));
    if (!OutputIsTerminal()) reporter_.Expect(listing.runs);
    RETURN_IF_ERROR(SelectRequestsAloud(listing, options_, reporter_));
    const auto format = [own = format_](const Batch& batch, std::string& out) mutable {
      own.Append(batch, out);
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(
        merge_ ? PrintMerged(listing)
               : PrintLog(path_, options_, format, format_.output(), format_.is_json(), reporter_));
    return reporter_.Finish();
  }

 private:
  absl::Status PrintMerged(const LogListing& listing) {
    const auto report = [this](const Notice& notice) { reporter_.Report(notice); };
    reporter_.Report(listing.notices);
    std::string out;
    absl::Status status;
    const auto print = [&](const Batch& batch, const Value& value) {
      if (&value == batch.values.data()) format_.Measure(batch);
      format_.Append(batch, value, out);
      reporter_.Advance(value.encoded.size());
      status = DrainIfLarge(out, format_.output());
      return status.ok();
    };
    RETURN_IF_ERROR(ReadByTime(listing.runs, options_, print, report));
    return status.ok() ? WriteOutput(out, format_.output()) : status;
  }

  std::string path_;
  ReadOptions options_ = LogReadOptions();
  LineFormat format_;
  bool merge_ = false;
  Reporter reporter_;
};

}  // namespace

std::unique_ptr<Command> CatCommand() { return std::make_unique<Cat>(); }

}  // namespace graphtap
