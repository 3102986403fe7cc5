#pragma once

#include <array>
#include <optional>
#include <vector>

#include "graphtap/base/file_system.h"
#include "graphtap/proto/record_reader.h"
#include "reader/records/decompressor.h"

namespace graphtap {

// Shows a compressed file's contents, in bounded memory. Reading forwards takes linear time, even
// if each long record is read twice. After a corrupt stream it goes on at the next one.
class CompressedFile final : public ReadableFile {
 public:
  // Returns null if `file` is not compressed. `file` must outlive the result.
  static absl::StatusOr<std::unique_ptr<CompressedFile>> Detect(ReadableFile* file);

  CompressedFile(ReadableFile* file, Compression compression);
  ~CompressedFile() override;

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> into) override;

  // The first call may have to decode the whole file.
  absl::StatusOr<FileInfo> Stat() override;

  // Returns the damage found so far. Each part has an uncompressed offset and a compressed length.
  const std::vector<Damage>& damage() const { return damage_; }

 private:
  class Scan;

  Scan& ScanFor(uint64_t offset);

  ReadableFile* const file_;
  const Compression compression_;
  std::array<std::unique_ptr<Scan>, 2> scans_;
  std::optional<uint64_t> size_;
  std::vector<Damage> damage_;
};

}  // namespace graphtap
