#include "reader/records/decompressor.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

namespace graphtap {
namespace {

class Inflater final : public Decompressor {
 public:
  explicit Inflater(bool is_gzip) {
    constexpr int kGzipFlag = 16;
    if (inflateInit2(&stream_, MAX_WBITS + (is_gzip ? kGzipFlag : 0)) != Z_OK)
      throw std::bad_alloc();
  }
  ~Inflater() override { inflateEnd(&stream_); }

  bool Decode(absl::string_view& input, std::span<char>& output) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = output.size();
    const int result = inflate(&stream_, Z_NO_FLUSH);
    input.remove_prefix(input.size() - stream_.avail_in);
    output = output.last(stream_.avail_out);
    if (result == Z_OK || result == Z_BUF_ERROR) return true;
    inflateReset(&stream_);
    return result == Z_STREAM_END;
  }

 private:
  z_stream stream_{};
};

// Decodes zstd, and refuses frames that need a window of over 128 MiB.
class ZstdDecoder final : public Decompressor {
 public:
  bool Decode(absl::string_view& input, std::span<char>& output) override {
    if (context_ == nullptr) throw std::bad_alloc();
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &to, &from);
    input.remove_prefix(from.pos);
    output = output.subspan(to.pos);
    if (ZSTD_isError(result) == 0) return true;
    ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
    return false;
  }

 private:
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(),
                                                                    &ZSTD_freeDCtx};
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::Create(Compression compression) {
  if (compression == Compression::kZstd) return std::make_unique<ZstdDecoder>();
  return std::make_unique<Inflater>(compression == Compression::kGzip);
}

}  // namespace graphtap
