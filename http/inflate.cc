#include "http/inflate.h"

#include <absl/cleanup/cleanup.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/status.h"
#include "base/units.h"

namespace graphtap {

absl::StatusOr<std::string> Inflate(absl::string_view compressed, uint64_t max_bytes) {
  constexpr int kGzipOrZlib = 32;
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(compressed.data()),
                  .avail_in = static_cast<uInt>(compressed.size())};
  if (inflateInit2(&stream, kGzipOrZlib + MAX_WBITS) != Z_OK)
    return absl::ResourceExhaustedError("There is no memory to decompress the body.");
  const absl::Cleanup end = [&] { inflateEnd(&stream); };

  std::string plain;
  size_t size = 0;
  for (int result = Z_OK; result != Z_STREAM_END || stream.avail_in > 0;) {
    if (result == Z_STREAM_END) inflateReset(&stream);  // Another member follows.
    if (size == plain.size()) plain.resize(std::min(2 * size + 4 * kKiB, max_bytes + 1));
    stream.next_out = reinterpret_cast<Bytef*>(&plain[size]);
    stream.avail_out = plain.size() - size;
    result = inflate(&stream, Z_NO_FLUSH);
    size = plain.size() - stream.avail_out;
    if (size > max_bytes) {
      return absl::OutOfRangeError("Once decompressed, the body is over http.max_body_bytes, " +
                                   FormatBytes(max_bytes));
    }
    if (result != Z_OK && result != Z_STREAM_END) {
      return InvalidArgument("The body is not valid gzip or deflate: ",
                             stream.msg != nullptr ? stream.msg : "it is cut off");
    }
  }
  plain.resize(size);
  return plain;
}

}  // namespace graphtap
