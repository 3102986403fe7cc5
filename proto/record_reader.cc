#include "graphtap/proto/record_reader.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "proto/frame.h"
#include "proto/range_checksums.h"

namespace graphtap {
namespace {

// Reads start small and double, so that frequent damage does not cost a full batch each time.
constexpr size_t kFirstWindowBytes = 4096;

// A payload this short is checksummed directly. Even for overlapping frames, that stays linear.
constexpr size_t kCheapPayloadBytes = RangeChecksums::kBlockBytes;

// A longer payload is checked in pieces before any memory is set aside for it.
constexpr size_t kTrustedPayloadBytes = size_t{4} << 20;

}  // namespace

struct RecordReader::SearchResult {
  uint64_t offset = 0;  // Of the next record, or else of the end of the file.
  bool found = false;
  std::optional<uint64_t> cut_off;  // The first frame on the way that runs past the end.
  bool only_zeros = true;           // Every byte that was searched is zero.
};

RecordReader::RecordReader(ReadableFile* file, const RecordReaderOptions& options)
    : file_(file), options_(options), offset_(options.offset), window_bytes_(kFirstWindowBytes) {}

RecordReader::~RecordReader() = default;

absl::Status RecordReader::Read(RecordBatch& batch, OnDoubt on_doubt) {
  batch.records.clear();
  batch.damage.reset();
  batch.end.reset();

  const size_t wanted = window_bytes_;
  ASSIGN_OR_RETURN(const absl::string_view window, Fetch(offset_, wanted, batch));
  const uint64_t window_end = offset_ + window.size();
  window_bytes_ = std::clamp(2 * window.size(), kFirstWindowBytes,
                             std::max(options_.batch_bytes, kFirstWindowBytes));
  TakeRecords(window, batch);
  if (window.size() < wanted && window_end - offset_ < kFrameHeaderBytes) {
    batch.end = {.truncated_bytes = window_end - offset_};
  } else if (batch.records.empty()) {
    RETURN_IF_ERROR(ReadIrregularFrame(window, on_doubt, batch));
  }
  // Bytes at the end may change before the next call.
  if (batch.end) checksums_.reset();
  return absl::OkStatus();
}

absl::StatusOr<absl::string_view> RecordReader::Fetch(uint64_t offset, size_t size,
                                                      RecordBatch& batch) {
  if (batch.buffer.size() < size || batch.buffer.size() > size + kTrustedPayloadBytes) {
    batch.buffer = {};  // Frees the old memory first, and copies nothing.
    batch.buffer.shrink_to_fit();
    batch.buffer.resize(size);
  }
  ASSIGN_OR_RETURN(const size_t got, file_->Read(offset, {batch.buffer.data(), size}));
  return absl::string_view(batch.buffer.data(), got);
}

// Adds the intact records at the start of `window` to `batch`.
void RecordReader::TakeRecords(absl::string_view window, RecordBatch& batch) {
  uint64_t offset = offset_;
  while (window.size() >= kFrameOverheadBytes) {
    const std::optional<uint64_t> length = CheckedLength(window.data());
    if (!length || *length > window.size() - kFrameOverheadBytes) break;
    if (offset < suspect_until_ && *length > kCheapPayloadBytes) break;
    if (!PayloadIsIntact(window.data())) break;
    batch.records.push_back({offset, PayloadOf(window.data())});
    offset += *length + kFrameOverheadBytes;
    window.remove_prefix(*length + kFrameOverheadBytes);
  }
  offset_ = offset;
}

// Checks the frame at `offset`. `window` holds the file from there on: at least the frame's header,
// but not always the whole frame.
absl::StatusOr<RecordReader::FrameState> RecordReader::CheckFrame(uint64_t offset,
                                                                  absl::string_view window) {
  const std::optional<uint64_t> length = CheckedLength(window.data());
  if (!length) return FrameState::kBadHeader;
  const uint64_t room = file_size_ - std::min(file_size_, offset + kFrameOverheadBytes);
  if (*length > room || offset + kFrameOverheadBytes > file_size_) return FrameState::kCutOff;
  if (*length > kMaxRecordBytes) return FrameState::kTooLarge;
  if (*length <= kCheapPayloadBytes && *length + kFrameOverheadBytes <= window.size()) {
    return PayloadIsIntact(window.data()) ? FrameState::kIntact : FrameState::kBadPayload;
  }

  if (checksums_ == nullptr) checksums_ = std::make_unique<RangeChecksums>(file_);
  const uint64_t end = offset + kFrameHeaderBytes + *length;
  ASSIGN_OR_RETURN(const std::optional<uint32_t> crc, checksums_->Crc(end - *length, end));
  std::array<char, kFrameFooterBytes> footer{};
  ASSIGN_OR_RETURN(const size_t got, file_->Read(end, footer));
  if (!crc || got < footer.size()) return FrameState::kCutOff;
  if (MaskCrc(*crc) == Load<uint32_t>(footer.data())) return FrameState::kIntact;
  suspect_until_ = std::max(suspect_until_, end);
  return FrameState::kBadPayload;
}

// Deals with a frame that TakeRecords stopped at: it is long, cut off or damaged.
absl::Status RecordReader::ReadIrregularFrame(absl::string_view window, OnDoubt on_doubt,
                                              RecordBatch& batch) {
  const std::optional<uint64_t> length = CheckedLength(window.data());
  const uint64_t frame_bytes = length.value_or(0) + kFrameOverheadBytes;
  const auto take_long_record = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(window, Fetch(offset_, frame_bytes, batch));
    if (window.size() == frame_bytes && CheckedLength(window.data()) == length &&
        PayloadIsIntact(window.data())) {
      batch.records.push_back({offset_, PayloadOf(window.data())});
      offset_ += frame_bytes;
    }
    return absl::OkStatus();
  };
  if (length && *length <= kTrustedPayloadBytes && frame_bytes > window.size() &&
      offset_ >= suspect_until_) {
    RETURN_IF_ERROR(take_long_record());
    // With no header left, the file shrank under us: the next call will see how.
    if (!batch.records.empty() || window.size() < kFrameHeaderBytes) return absl::OkStatus();
  }

  ASSIGN_OR_RETURN(const FileInfo info, file_->Stat());
  file_size_ = info.size;
  ASSIGN_OR_RETURN(const FrameState state, CheckFrame(offset_, window));
  if (state == FrameState::kIntact && !options_.load_large_payloads &&
      length > kTrustedPayloadBytes) {
    batch.records.push_back({.offset = offset_});
    offset_ += frame_bytes;
    return absl::OkStatus();
  }
  if (state == FrameState::kIntact) {
    RETURN_IF_ERROR(take_long_record());
    if (batch.records.empty()) checksums_.reset();  // The file changed after it was checksummed.
    return absl::OkStatus();
  }

  const uint64_t rest = file_size_ - std::min(file_size_, offset_);
  const bool cut_off = state == FrameState::kCutOff;
  if (cut_off && options_.trust_lengths) {
    batch.end = {.truncated_bytes = rest};
  } else if (on_doubt == OnDoubt::kWait || (cut_off && on_doubt == OnDoubt::kSkipDamage)) {
    batch.end = {.truncated_bytes = rest, .in_doubt = true};
  } else if (state == FrameState::kTooLarge ||
             (state == FrameState::kBadPayload && options_.trust_lengths)) {
    Skip(frame_bytes, batch);
    if (batch.damage) batch.damage->too_large = state == FrameState::kTooLarge;
  } else {
    ASSIGN_OR_RETURN(const SearchResult next, FindNextRecord(batch));
    if (next.found) {
      Skip(next.offset - offset_, batch);
    } else if (cut_off || next.only_zeros || on_doubt != OnDoubt::kDecide) {
      batch.end = {.truncated_bytes = next.offset - offset_,
                   .in_doubt = on_doubt != OnDoubt::kDecide};
    } else {
      Skip(next.cut_off.value_or(next.offset) - offset_, batch);
    }
  }
  return absl::OkStatus();
}

// Looks byte by byte for the first record after the bad frame at `offset_`.
absl::StatusOr<RecordReader::SearchResult> RecordReader::FindNextRecord(RecordBatch& batch) {
  SearchResult search{.offset = offset_};
  for (size_t wanted = kFirstWindowBytes;; wanted = std::min(2 * wanted, kFirstWindowBytes << 6)) {
    ASSIGN_OR_RETURN(absl::string_view window, Fetch(search.offset, wanted, batch));
    const bool is_last = window.size() < wanted;
    search.only_zeros &= window.find_first_not_of('\0') == absl::string_view::npos;
    for (; window.size() >= kFrameHeaderBytes; window.remove_prefix(1), ++search.offset) {
      if (Load<uint64_t>(window.data()) > kMaxRecordBytes || search.offset == offset_ ||
          !CheckedLength(window.data())) {
        continue;
      }
      ASSIGN_OR_RETURN(const FrameState state, CheckFrame(search.offset, window));
      search.found = state == FrameState::kIntact || options_.trust_lengths;
      if (search.found) return search;
      if (state == FrameState::kCutOff && !search.cut_off) search.cut_off = search.offset;
    }
    if (is_last) {
      search.offset += window.size();
      return search;
    }
  }
}

void RecordReader::Skip(uint64_t length, RecordBatch& batch) {
  batch.damage = {.offset = offset_, .length = length};
  offset_ += length;
  window_bytes_ = kFirstWindowBytes;
}

}  // namespace graphtap
