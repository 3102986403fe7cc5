#include "reader/runs/read_history.h"

#include "base/status.h"
#include "proto/frame.h"

namespace graphtap {
namespace {

constexpr size_t kMaxMarks = 1024;

// Every writer puts it first. NaN if it is not there.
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
      stride_(records_ == 0 ? 1 : 0) {}

void ReadHistory::Save(proto::Cursor::File& saved) const {
  saved.set_start(start_);
  saved.set_end(end_);
  saved.set_records(records_);
  saved.set_checksum(checksum_);
  saved.set_last_footer(last_footer_);
}

void ReadHistory::Add(std::span<const Record> records) {
  for (const Record& record : records) Add(record);
}

void ReadHistory::Add(const Record& record) {
  const absl::string_view footer(record.payload.data() + record.payload.size(), kFrameFooterBytes);
  end_ = record.offset + record.payload.size() + kFrameOverheadBytes;
  checksum_ = Crc32c(footer, checksum_);
  last_footer_ = Load<uint32_t>(footer.data());
  last_wall_time_ = PeekWallTime(record.payload);
  if (++records_ != (marks_.size() + 1) * stride_) return;
  marks_.push_back(checksum_);
  if (marks_.size() < kMaxMarks) return;
  for (size_t i = 0; i < kMaxMarks / 2; ++i) marks_[i] = marks_[2 * i + 1];
  marks_.resize(kMaxMarks / 2);
  stride_ *= 2;
}

void ReadHistory::ForgetMarks() {
  marks_ = std::vector<uint32_t>();
  stride_ = 0;
}

absl::StatusOr<bool> ReadHistory::LastRecordIsThere(RecordFile& file) const {
  if (records_ == 0) return true;
  std::array<char, kFrameFooterBytes> footer{};
  ASSIGN_OR_RETURN(const size_t got, file.contents().Read(end_ - footer.size(), footer));
  return got == footer.size() && Load<uint32_t>(footer.data()) == last_footer_;
}

absl::StatusOr<ReadHistory> ReadHistory::Replay(RecordFile& file) const {
  // First find how many records are the same, and then make the history of that many.
  const auto replay = [&](uint64_t count, auto on_record) -> absl::StatusOr<ReadHistory> {
    ReadHistory again(start_);
    file.Seek(start_);
    for (RecordBatch batch; !batch.end && again.records_ < count;) {
      RETURN_IF_ERROR(file.Read(batch));
      for (const Record& record : batch.records) {
        if (again.records_ == count) break;
        again.Add(record);
        if (!on_record(again)) return again;
      }
    }
    return again;
  };

  uint64_t proven = 0;
  uint64_t likely = 0;  // Past the last mark, but no newer than what was read.
  bool has_parted = false;
  ASSIGN_OR_RETURN(
      ReadHistory whole, replay(records_, [&](const ReadHistory& again) {
        if (stride_ > 0 && again.records_ % stride_ == 0) {
          has_parted = again.checksum_ != marks_[again.records_ / stride_ - 1];
          if (!has_parted) likely = proven = again.records_;
        } else if (likely + 1 == again.records_ && again.last_wall_time_ <= last_wall_time_) {
          ++likely;
        }
        return !has_parted;
      }));
  if (whole.records_ == records_ && whole.checksum_ == checksum_) return whole;

  // Only a file that was just cut short gets the benefit of the doubt.
  const bool was_cut = !has_parted && whole.records_ < records_;
  if (proven == 0) return ReadHistory();
  return replay(was_cut ? likely : proven, [](const ReadHistory&) { return true; });
}

}  // namespace graphtap
