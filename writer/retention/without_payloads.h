#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graphtap/base/file_system.h"

namespace graphtap {

// Shows a finished segment with the payloads of its requests and black boxes erased. Each record
// keeps its place, its length and its checksum, so cursors, the manifest and the segment's summary
// all still fit it. Damaged and cut-off bytes are erased too, since they may hold a payload.
class WithoutPayloads final : public ReadableFile {
 public:
  // Reads the whole segment once, to find what to erase.
  static absl::StatusOr<std::unique_ptr<WithoutPayloads>> Open(
      std::unique_ptr<ReadableFile> segment);

  // Whether there is anything to erase.
  bool differs() const { return !parts_.empty(); }

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> into) override;
  absl::StatusOr<FileInfo> Stat() override { return segment_->Stat(); }

 private:
  struct Part {
    enum class Type : uint8_t { kRecord, kDamage, kCutOff };
    uint64_t begin = 0;
    uint64_t end = 0;
    Type type = Type::kRecord;
  };

  explicit WithoutPayloads(std::unique_ptr<ReadableFile> segment) : segment_(std::move(segment)) {}

  absl::Status LoadErased(const Part& record);

  const std::unique_ptr<ReadableFile> segment_;
  std::vector<Part> parts_;  // In order.

  // The last record that was erased. One that spans two reads is needed twice.
  const Part* loaded_ = nullptr;
  std::string frame_;
};

}  // namespace graphtap
