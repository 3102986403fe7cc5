#pragma once

#include <memory>
#include <span>

#include <absl/strings/string_view.h>

namespace graphtap {

enum class Compression : uint8_t { kGzip, kZlib, kZstd };

// One interface over zlib's and zstd's stream decoders.
class Decompressor {
 public:
  static std::unique_ptr<Decompressor> Create(Compression compression);
  virtual ~Decompressor() = default;

  // Shrinks both from the front by what it used. One stream may follow another. Returns false if
  // the input is corrupt, and then expects the start of a new stream.
  virtual bool Decode(absl::string_view& input, std::span<char>& output) = 0;
};

}  // namespace graphtap
