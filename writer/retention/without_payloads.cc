#include "writer/retention/without_payloads.h"

#include <algorithm>

#include "base/status.h"
#include "graphtap/proto/event.pb.h"
#include "graphtap/proto/record_reader.h"
#include "proto/frame.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

using proto::BlackBox;
using proto::Request;
static_assert(int{Request::kExpiredFieldNumber} == int{BlackBox::kExpiredFieldNumber});

// Returns the fields of an event that hold a payload, each with its key, in the order of the bytes.
std::vector<absl::string_view> FindPayloadFields(absl::string_view event) try {
  std::vector<absl::string_view> fields;
  const absl::string_view typed = FindBytes(event, proto::Event::kTypedRecordFieldNumber);
  const auto search = [&](int message, std::initializer_list<int> numbers) {
    WireReader reader(FindBytes(typed, message));
    for (absl::string_view rest = reader.rest(); reader.Next(); rest = reader.rest()) {
      reader.Skip();
      const absl::string_view field = rest.substr(0, rest.size() - reader.rest().size());
      // A field of two bytes is empty, and has no room for the filler's key.
      if (std::ranges::count(numbers, reader.number()) > 0 && field.size() > 2)
        fields.push_back(field);
    }
  };
  search(proto::TypedRecord::kRequestFieldNumber,
         {Request::kInputsFieldNumber, Request::kOutputsFieldNumber, Request::kBodyFieldNumber,
          Request::kSaltFieldNumber});
  search(proto::TypedRecord::kBlackBoxFieldNumber,
         {BlackBox::kFeedValuesFieldNumber, BlackBox::kFetchValuesFieldNumber,
          BlackBox::kSaltFieldNumber});
  return fields;
} catch (const MalformedMessage&) {
  return {};
}

// Turns `field` into an `expired` field of the same size, and returns its contents, all zeros.
std::span<char> OverwriteWithFiller(std::span<char> field) {
  constexpr size_t kKeyBytes = 2;
  // A varint may be longer than it needs to be, which lets the field have any size.
  const auto put_varint = [&](uint64_t value, size_t size) {
    for (size_t i = 0; i < size; ++i, value >>= 7)
      field[i] = static_cast<char>((value & 0x7f) | (i + 1 < size ? 0x80 : 0));
    field = field.subspan(size);
  };
  put_varint(BytesField(Request::kExpiredFieldNumber), kKeyBytes);
  const size_t length_bytes = field.size() <= 0x80 ? 1 : 5;
  put_varint(field.size() - length_bytes, length_bytes);
  std::ranges::fill(field, '\0');
  return field;
}

void EraseFrame(std::string& frame) {
  const absl::string_view payload = PayloadOf(frame.data());
  const uint32_t crc = Crc32c(payload);
  char* spare = nullptr;
  for (const absl::string_view field : FindPayloadFields(payload)) {
    const std::span<char> filler =
        OverwriteWithFiller({&frame[field.data() - frame.data()], field.size()});
    if (filler.size() >= sizeof(crc)) spare = filler.last(sizeof(crc)).data();
  }
  if (spare != nullptr) {
    const size_t at = spare - payload.data();
    const uint32_t bytes =
        SolveCrc32c(payload.substr(0, at), payload.substr(at + sizeof(crc)), crc);
    std::memcpy(spare, &bytes, sizeof(bytes));
  }
  // This changes nothing, unless the payload was only a few bytes and had no salt.
  const uint32_t footer = MaskCrc(Crc32c(payload));
  std::memcpy(&frame[frame.size() - sizeof(footer)], &footer, sizeof(footer));
}

}  // namespace

absl::StatusOr<std::unique_ptr<WithoutPayloads>> WithoutPayloads::Open(
    std::unique_ptr<ReadableFile> segment) {
  std::unique_ptr<WithoutPayloads> file(new WithoutPayloads(std::move(segment)));
  std::vector<Part>& parts = file->parts_;
  RecordReader reader(file->segment_.get(), {.trust_lengths = true});
  RecordBatch batch;
  while (!batch.end) {
    RETURN_IF_ERROR(reader.Read(batch));
    if (const std::optional<Damage>& damage = batch.damage)
      parts.push_back({damage->offset, damage->offset + damage->length, Part::Type::kDamage});
    for (const auto& [offset, payload] : batch.records) {
      if (!FindPayloadFields(payload).empty())
        parts.push_back({offset, offset + payload.size() + kFrameOverheadBytes});
    }
  }
  if (const uint64_t rest = batch.end->truncated_bytes; rest > kFrameHeaderBytes)
    parts.push_back(
        {reader.offset() + kFrameHeaderBytes, reader.offset() + rest, Part::Type::kCutOff});
  return file;
}

absl::StatusOr<size_t> WithoutPayloads::Read(uint64_t offset, std::span<char> into) {
  ASSIGN_OR_RETURN(const size_t size, segment_->Read(offset, into));
  for (auto part = std::ranges::upper_bound(parts_, offset, {}, &Part::end);
       part != parts_.end() && part->begin < offset + size; ++part) {
    const uint64_t begin = std::max(part->begin, offset);
    const std::span<char> overlap =
        into.subspan(begin - offset, std::min(part->end, offset + size) - begin);
    if (part->type == Part::Type::kRecord) {
      RETURN_IF_ERROR(LoadErased(*part));
      frame_.copy(overlap.data(), overlap.size(), begin - part->begin);
    } else {
      // Zeros at the end of a file would pass for a cut-off record, and damage must stay damage.
      std::ranges::fill(overlap, part->type == Part::Type::kDamage ? '\xff' : '\0');
    }
  }
  return size;
}

absl::Status WithoutPayloads::LoadErased(const Part& record) {
  if (loaded_ == &record) return absl::OkStatus();
  loaded_ = nullptr;
  frame_.resize(record.end - record.begin);
  ASSIGN_OR_RETURN(const size_t size, segment_->Read(record.begin, frame_));
  if (size < frame_.size() || CheckedLength(frame_.data()) != size - kFrameOverheadBytes ||
      !PayloadIsIntact(frame_.data())) {
    return absl::AbortedError(absl::StrCat("the record at offset ", record.begin, " has changed"));
  }
  EraseFrame(frame_);
  loaded_ = &record;
  return absl::OkStatus();
}

}  // namespace graphtap
