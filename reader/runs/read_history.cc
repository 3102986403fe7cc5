#include "reader/runs/read_history.h"

#include "base/status.h"
#include "proto/frame.h"

namespace graphtap {
namespace {

constexpr size_t kMaxMarks = 512;
constexpr size_t kFewMarks = 8;

// Returns an event's wall time, which every writer puts first, or NaN if it is not there.
double PeekWallTime(absl::string_view event) {
  constexpr char kWallTimeKey = 0x09;
  return event.size() > sizeof(double) && event[0] == kWallTimeKey ? Load<double>(&event[1]) : NAN;
}

}  // namespace

ReadHistory::ReadHistory(const proto::Cursor::File& saved)
    : start_(saved.start()),
      end_(saved.end()),
      records_(saved.records()),
      checksum_(saved.checksum()),
      last_footer_(saved.last_footer()),
      last_wall_time_(saved.last_wall_time()) {
  for (const auto& mark : saved.marks()) marks_.push_back({mark.records(), mark.checksum()});
}

void ReadHistory::Save(proto::Cursor::File& saved) const {
  saved.set_start(start_);
  saved.set_end(end_);
  saved.set_records(records_);
  saved.set_checksum(checksum_);
  saved.set_last_footer(last_footer_);
  saved.set_last_wall_time(last_wall_time_);
  for (const auto [records, checksum] : FewMarks()) {
    proto::Cursor::Mark& mark = *saved.add_marks();
    mark.set_records(records);
    mark.set_checksum(checksum);
  }
}

void ReadHistory::Add(std::span<const Record> records) {
  for (const Record& record : records) Count(record);
  if (!records.empty()) NoteLast(records.back());
}

void ReadHistory::NoteLast(const Record& record) {
  end_ = record.offset + record.payload.size() + kFrameOverheadBytes;
  last_footer_ = Load<uint32_t>(record.payload.data() + record.payload.size());
  last_wall_time_ = PeekWallTime(record.payload);
}

inline void ReadHistory::Count(const Record& record) {
  checksum_ = Crc32c({record.payload.data() + record.payload.size(), kFrameFooterBytes}, checksum_);
  ++records_;
  if (!marks_.empty() && records_ < marks_.back().records + stride_) return;
  marks_.push_back({records_, checksum_});
  if (marks_.size() < kMaxMarks) return;
  for (size_t i = 0; i < kMaxMarks / 2; ++i) marks_[i] = marks_[2 * i + 1];
  marks_.resize(kMaxMarks / 2);
  stride_ *= 2;
}

// Returns marks that are spread evenly over the records. The last is for all of them.
std::vector<ReadHistory::Mark> ReadHistory::FewMarks() const {
  std::vector<Mark> few;
  for (const Mark& mark : marks_) {
    const uint64_t due = few.empty() ? 2 : few.back().records + records_ / kFewMarks;
    if (mark.records < records_ && (mark.records >= due || records_ <= kFewMarks))
      few.push_back(mark);
  }
  if (records_ > 0) few.push_back({records_, checksum_});
  return few;
}

void ReadHistory::Shrink() {
  if (marks_.size() > 2 * kFewMarks) marks_ = FewMarks();
}

absl::StatusOr<bool> ReadHistory::LastRecordIsThere(RecordFile& file) const {
  if (records_ == 0) return true;
  std::array<char, kFrameFooterBytes> footer{};
  ASSIGN_OR_RETURN(const size_t got, file.contents().Read(end_ - footer.size(), footer));
  return got == footer.size() && Load<uint32_t>(footer.data()) == last_footer_;
}

// Returns the history of up to `count` records of `file`. `on_record` returns false to stop.
absl::StatusOr<ReadHistory> ReadHistory::Replay(RecordFile& file, uint64_t count,
                                                const auto& on_record) const {
  ReadHistory again(start_);
  file.Seek(start_);
  for (RecordBatch batch; !batch.end && again.records_ < count;) {
    RETURN_IF_ERROR(file.Read(batch));
    for (const Record& record : batch.records) {
      if (again.records_ == count) break;
      again.Add({&record, 1});
      if (!on_record(again)) return again;
    }
  }
  return again;
}

absl::StatusOr<ReadHistory::Comparison> ReadHistory::Compare(RecordFile& file) const {
  using enum Match;
  // The first `proven` records match a mark. The first `likely` add to those the records after them
  // that are no newer than what was read.
  uint64_t proven = 0;
  uint64_t likely = 0;
  bool has_differed = false;
  auto mark = marks_.begin();
  const auto check = [&](const ReadHistory& again) {
    if (mark != marks_.end() && again.records_ == mark->records) {
      has_differed = again.checksum_ != mark->checksum;
      ++mark;
      if (!has_differed) {
        proven = again.records_;
        likely = proven;
      }
    } else if (proven > 0 && likely + 1 == again.records_ &&
               again.last_wall_time_ <= last_wall_time_) {
      ++likely;
    }
    return !has_differed;
  };
  ASSIGN_OR_RETURN(ReadHistory read, Replay(file, records_, check));
  const bool reaches_start = file.is_compressed() || file.info().size >= start_;
  if (read.records_ == records_ && read.checksum_ == checksum_ && reaches_start)
    return Comparison{kAll, std::move(read)};

  // The likely records count as matching only if the file ends before a mark could check them.
  const bool ends_early = !has_differed && read.records_ < records_;
  if (ends_early && likely == read.records_ && (likely > 0 || start_ == 0))
    return Comparison{kPrefix, std::move(read)};
  if (proven == 0) return Comparison{kDiffers, ReadHistory()};
  ASSIGN_OR_RETURN(
      read, Replay(file, ends_early ? likely : proven, [](const ReadHistory&) { return true; }));
  return Comparison{kDiffers, std::move(read)};
}

}  // namespace graphtap
