#include <cmath>
#include <map>
#include <ranges>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/reader/matcher.h"
#include "graphtap/reader/queries.h"
#include "proto/segment_name.h"
#include "reader/events/event_decoder.h"
#include "reader/runs/cursor.h"
#include "reader/runs/directory.h"
#include "reader/runs/first_values.h"
#include "reader/runs/read_history.h"
#include "reader/summaries/segment_summary.h"

namespace graphtap {
namespace {

constexpr uint64_t kFirstWindowBytes = 16 * kKiB;
constexpr uint64_t kSureWindowBytes = 4 * kMiB;

// What the end of one file holds.
struct FileEnd {
  std::deque<Batch> values;
  std::vector<Notice> notices;
  ReadHistory history;
  std::optional<size_t> values_since_damage;
};

class LastReader {
 public:
  LastReader(size_t count, const ReadOptions& options, Matcher matcher)
      : count_(count), options_(options), matcher_(std::move(matcher)) {}

  void AddRun(const LogRun& run) {
    proto::Cursor::Run& saved = *cursor_.add_runs();
    saved.set_name(run.name == "." ? "" : run.name);
    saved.set_has_unread_past(true);
    first_values_.emplace(RunLocation::Of(run, *options_.files), options_.files);
    // Our own segments are one stream. Any other file may have had a writer to itself.
    std::deque<std::deque<Batch>> streams;
    std::deque<Batch> segments;
    for (const LogFile& file : std::views::reverse(run.files)) {
      std::deque<Batch>& values =
          SegmentName::Parse(file.name) ? segments : streams.emplace_front();
      const bool is_wanted = values.size() < count_ && file.is_wanted && MayPass(run, file);
      absl::StatusOr<FileEnd> end =
          ReadEnd(run, file, is_wanted ? count_ - values.size() : 0, saved);
      if (absl::IsNotFound(end.status())) continue;  // Deleted since the listing.
      if (!end.ok()) {
        result_.notices.push_back(Unreadable(file.relative_path, end.status()));
        continue;
      }
      std::ranges::move(std::views::reverse(end->values), std::front_inserter(values));
      std::ranges::move(end->notices, std::back_inserter(result_.notices));
    }
    streams.push_back(std::move(segments));
    for (std::deque<Batch>& values : streams) {
      // A value counts as no older than the one before it, so that its stream keeps its order.
      double time = -HUGE_VAL;
      for (Batch& batch : values) {
        time = std::fmax(time, batch.values[0].wall_time);
        newest_.emplace(time, std::move(batch));
        if (newest_.size() > count_) newest_.erase(newest_.begin());
      }
    }
  }

  LastValues Finish(std::vector<Notice> notices) {
    std::ranges::move(notices, std::back_inserter(result_.notices));
    for (auto& [time, batch] : newest_) result_.batches.push_back(std::move(batch));
    result_.cursor = EncodeCursor(std::move(cursor_));
    return std::move(result_);
  }

 private:
  // Returns false if the file's summary shows that nothing in it passes the filter.
  bool MayPass(const LogRun& run, const LogFile& file) {
    if (options_.filter == Filter{.runs = options_.filter.runs}) return true;
    const auto summary = SegmentSummary::Open(file.path, *options_.files, options_.summaries);
    if (summary == nullptr) return true;
    // A plain tensor takes its kind from the tag's first value, whose file the summary may not have
    // seen.
    const auto is_tensor = [](const proto::SummaryHead::Tag& tag) {
      return tag.has_summary_kind() &&
             (tag.is_kind_inherited() || static_cast<Kind>(tag.summary_kind()) == Kind::kTensor);
    };
    if (options_.filter.kinds != Filter().kinds &&
        std::ranges::any_of(summary->head().tags(), is_tensor))
      return true;
    const auto ranges = summary->FindRanges(matcher_, run.name);
    return !ranges || !ranges->empty();
  }

  // Reads the last `wanted` values of a file, and notes in `saved` where a follower should go on.
  absl::StatusOr<FileEnd> ReadEnd(const LogRun& run, const LogFile& listed, size_t wanted,
                                  proto::Cursor::Run& saved) {
    ASSIGN_OR_RETURN(const std::unique_ptr<RecordFile> file,
                     RecordFile::Open(listed.path, *options_.files));
    const uint64_t size = file->info().size;
    FileEnd end{.history = ReadHistory(size)};
    // Any other file may end in half a record, whose start a follower must know.
    const bool is_done =
        wanted == 0 && listed.finalized_bytes == size && SegmentName::Parse(listed.name);
    for (uint64_t window = kFirstWindowBytes; !is_done; window *= 4) {
      const uint64_t start = file->is_compressed() ? 0 : size - std::min(size, window);
      batch_.run = run.name;
      batch_.file = listed.relative_path;
      ASSIGN_OR_RETURN(end, ReadFrom(*file, start, size, wanted));
      // Damage may be the rest of a record that we landed in, and whose payload looks like frames.
      const bool is_sure = !end.values_since_damage || *end.values_since_damage > wanted ||
                           window >= kSureWindowBytes;
      if (start == 0 || (end.values.size() == wanted && end.history.records() > 0 && is_sure))
        break;
    }
    proto::Cursor::File& entry = *saved.add_files();
    entry.set_name(listed.name);
    entry.set_offset(end.history.end());
    end.history.Save(entry);
    entry.set_identity(file->info().identity);
    entry.set_size(file->info().size);
    entry.set_modified_unix_nanos(absl::ToUnixNanos(file->info().modified));
    return end;
  }

  absl::StatusOr<FileEnd> ReadFrom(RecordFile& file, uint64_t start, uint64_t size, size_t wanted) {
    FileEnd end;
    SummaryDecoder summaries{.has_unread_past = true, .find_first_kind = std::ref(*first_values_)};
    // Bad bytes in a file that has only just changed are left for the follower to wait for.
    const bool is_live =
        options_.follow && options_.clock->Now() - file.info().modified < options_.patience;
    file.Seek(start);
    // A start other than the file's is probably inside a record, whose rest is not damage.
    bool is_inside_record = start > 0;
    do {
      batch_.Clear();
      const OnDoubt on_doubt = is_live && !is_inside_record ? OnDoubt::kWait : OnDoubt::kDecide;
      RETURN_IF_ERROR(file.Read(batch_.records, on_doubt));
      if (is_inside_record) {
        is_inside_record = false;
        end.history = ReadHistory(batch_.records.records.empty() ? file.offset() : start);
        batch_.records.damage.reset();
      }
      if (batch_.records.damage) end.values_since_damage = 0;
      end.history.Add(batch_.records.records);
      if (wanted == 0) continue;
      DecodeRecords(summaries, batch_);
      matcher_.Apply(batch_.values, batch_.run);
      if (end.values_since_damage) *end.values_since_damage += batch_.values.size();
      Keep(wanted, end);
    } while (!batch_.records.end && (file.is_compressed() || file.offset() < size));
    return end;
  }

  void Keep(size_t wanted, FileEnd& end) {
    constexpr size_t kMaxNotices = 100;
    for (Notice& notice : batch_.notices) {
      if (end.notices.size() < kMaxNotices) end.notices.push_back(std::move(notice));
    }
    for (const Value& value :
         std::span(batch_.values).last(std::min(wanted, batch_.values.size()))) {
      if (end.values.size() == wanted) end.values.pop_front();
      Batch& copy = end.values.emplace_back();
      copy.run = batch_.run;
      copy.file = batch_.file;
      CopyValue(value, copy);
    }
  }

  const size_t count_;
  const ReadOptions& options_;
  Matcher matcher_;
  std::optional<FirstValues> first_values_;  // Of the run that is being added.
  Batch batch_;
  std::multimap<double, Batch> newest_;
  proto::Cursor cursor_;
  LastValues result_;
};

}  // namespace

absl::StatusOr<LastValues> ReadLast(const std::string& path, size_t count,
                                    const ReadOptions& options) {
  if (count > kMaxLastValues)
    return InvalidArgument("cannot keep more than the last ", kMaxLastValues, " values");
  ASSIGN_OR_RETURN(LogListing listing, ListLog(path, options));
  ASSIGN_OR_RETURN(Matcher matcher, Matcher::Create(options.filter));
  LastReader reader(count, options, std::move(matcher));
  for (const LogRun& run : listing.runs) reader.AddRun(run);
  return reader.Finish(std::move(listing.notices));
}

}  // namespace graphtap
