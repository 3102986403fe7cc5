#include <cmath>
#include <queue>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/reader/queries.h"
#include "proto/archive.h"
#include "proto/segment_name.h"
#include "reader/runs/run_tail.h"
#include "reader/summaries/segment_summary.h"

namespace graphtap {
namespace {

// All runs have a batch in memory at once, and share this many bytes of records.
constexpr size_t kTotalBatchBytes = 4 * kMiB;

// With more runs than this, each opens its file anew for every batch.
constexpr size_t kMaxOpenFiles = 64;

struct Stream {
  Stream(RunLocation location, ReadContext* context) : tail(std::move(location), context) {}

  RunTail tail;
  Batch batch;
  size_t next = 0;
};

absl::StatusOr<ReadContext> OnePassContext(const ReadOptions& options) {
  ASSIGN_OR_RETURN(Matcher matcher, Matcher::Create(options.filter));
  ReadContext context{options, std::move(matcher)};
  context.options.follow = false;
  return context;
}

absl::Status ReadOnce(RunLocation location, ReadContext& context,
                      absl::FunctionRef<absl::Status(const Batch&)> visit) {
  RunTail tail(std::move(location), &context);
  Batch batch;
  tail.BeginPass(batch);
  bool has_more = true;
  while (has_more) {
    has_more = tail.Next(batch);
    RETURN_IF_ERROR(visit(batch));
    batch.Clear();
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadRun(const LogRun& run, const ReadOptions& options,
                     absl::FunctionRef<absl::Status(const Batch&)> visit) {
  ASSIGN_OR_RETURN(ReadContext context, OnePassContext(options));
  return ReadOnce(RunLocation::Of(run, *options.files), context, visit);
}

absl::Status ReadListedFiles(const LogRun& run, const ReadOptions& options,
                             absl::FunctionRef<absl::Status(const Batch&)> visit) {
  ASSIGN_OR_RETURN(ReadContext context, OnePassContext(options));
  for (const LogFile& file : run.files) {
    const RunLocation location{file.path.substr(0, file.path.size() - file.name.size() - 1),
                               run.name == "." ? "" : run.name, file.name,
                               /*has_other_readers=*/true};
    // In a store, this lists the run once for all of its files.
    options.files->Stat(location.directory).IgnoreError();
    if (const absl::Status found = StatSegment(*options.files, file.path).status(); !found.ok()) {
      Batch batch;
      batch.notices = {Unreadable(JoinPath(location.relative, file.name), found)};
      // Retention may delete a segment at any time.
      if (absl::IsNotFound(found) && SegmentName::Parse(file.name))
        batch.notices[0].type = Notice::Type::kGap;
      RETURN_IF_ERROR(visit(batch));
    } else {
      RETURN_IF_ERROR(ReadOnce(location, context, visit));
    }
  }
  return absl::OkStatus();
}

bool MayHaveMatches(const LogRun& run, const LogFile& file, const ReadOptions& options) {
  if (!file.is_wanted) return false;
  // Another writer's tags may have their kinds from an earlier file, which a summary cannot know.
  if (options.filter == Filter{.runs = options.filter.runs} || !SegmentName::Parse(file.name))
    return true;
  const auto summary = SegmentSummary::Open(file.path, *options.files, options.summaries);
  absl::StatusOr<Matcher> matcher = Matcher::Create(options.filter);
  if (summary == nullptr || !matcher.ok()) return true;
  const std::optional<std::vector<ByteRange>> ranges = summary->FindRanges(*matcher, run.name);
  // A summary says nothing of bytes after the last record, which a reader must report.
  return !ranges || !ranges->empty() || ReadHistory(summary->head().file()).end() != file.bytes;
}

absl::Status ReadByTime(std::span<const LogRun> runs, const ReadOptions& options,
                        absl::FunctionRef<bool(const Batch&, const Value&)> visit,
                        absl::FunctionRef<void(const Notice&)> notify) {
  ASSIGN_OR_RETURN(ReadContext context, OnePassContext(options));
  context.batch_bytes = std::min(context.batch_bytes, kTotalBatchBytes / (runs.size() + 1));

  std::deque<Stream> streams;
  using Turn = std::pair<double, size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  // Queues the next value of a stream, if it has one.
  const auto queue_next = [&](size_t index) {
    auto& [tail, batch, next] = streams[index];
    bool has_more = true;
    while (next == batch.values.size()) {
      if (!has_more) return;
      next = 0;
      batch.Clear();
      has_more = tail.Next(batch);
      std::ranges::for_each(batch.notices, notify);
      if (runs.size() > kMaxOpenFiles) tail.Pause();
    }
    const double time = batch.values[next].wall_time;
    turns.emplace(std::isnan(time) ? -HUGE_VAL : time, index);
  };

  for (const LogRun& run : runs) {
    Stream& stream = streams.emplace_back(RunLocation::Of(run, *options.files), &context);
    stream.tail.BeginPass(stream.batch);
    std::ranges::for_each(stream.batch.notices, notify);
    queue_next(streams.size() - 1);
  }
  while (!turns.empty()) {
    const size_t index = turns.top().second;
    turns.pop();
    Stream& stream = streams[index];
    if (!visit(stream.batch, stream.batch.values[stream.next++])) break;
    queue_next(index);
  }
  return absl::OkStatus();
}

}  // namespace graphtap
