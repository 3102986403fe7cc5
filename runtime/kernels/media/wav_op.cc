// Reads the WAV files that TensorFlow does, which are the ones of 16-bit PCM.

#include <absl/strings/escaping.h>

#include "runtime/kernels/families.h"
#include "runtime/kernels/media/image_files.h"
#include "runtime/kernels/media/little_endian.h"
#include "runtime/kernels/text/strings.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// Returns the contents of the first chunk of that name.
absl::StatusOr<absl::string_view> FindWavChunk(absl::string_view file, absl::string_view name) {
  constexpr size_t kFileHeaderBytes = 12;
  constexpr size_t kChunkHeaderBytes = 8;
  if (file.size() < kFileHeaderBytes || file.substr(0, 4) != "RIFF" ||
      file.substr(8, 4) != "WAVE") {
    return InvalidArgument("a WAV file starts with 'RIFF', a size and 'WAVE', not '",
                           absl::CHexEscape(file.substr(0, kFileHeaderBytes)), "'");
  }
  for (size_t at = kFileHeaderBytes; at + kChunkHeaderBytes <= file.size();) {
    const size_t size = LittleEndianAt<uint32_t>(file, at + 4);
    const absl::string_view contents = file.substr(at + kChunkHeaderBytes, size);
    if (contents.size() < size) return TruncatedFile("WAV", file);
    if (file.substr(at, 4) == name) return contents;
    at += kChunkHeaderBytes + size + size % 2;  // A chunk is padded to an even size.
  }
  return InvalidArgument("the WAV file of ", file.size(), " bytes has no '", name, "' chunk");
}

struct WavFormat {
  static absl::StatusOr<WavFormat> Read(absl::string_view file) {
    constexpr uint16_t kPcm = 1;
    ASSIGN_OR_RETURN(const absl::string_view chunk, FindWavChunk(file, "fmt "));
    if (chunk.size() < 16) {
      return InvalidArgument("the WAV file's format has ", chunk.size(), " bytes, not 16 or more");
    }
    const auto encoding = LittleEndianAt<uint16_t>(chunk, 0);
    const auto bits = LittleEndianAt<uint16_t>(chunk, 14);
    if (encoding != kPcm || bits != 16) {
      return InvalidArgument("the WAV file has encoding ", encoding, " with ", bits,
                             " bits a sample, but only 16-bit PCM, which is 1, can be read");
    }
    const WavFormat format{LittleEndianAt<uint16_t>(chunk, 2), LittleEndianAt<int32_t>(chunk, 4)};
    if (format.channels > 0 && format.rate > 0) return format;
    return InvalidArgument("the WAV file has ", format.channels, " channels at ", format.rate,
                           " Hz, but both must be positive");
  }

  int64_t channels;
  int32_t rate;
};

// Further channels repeat the file's last, and further samples are silent.
absl::Status DecodeWav(KernelContext& context, int64_t channels, int64_t samples) {
  if (std::min(channels, samples) < -1) {
    return InvalidArgument("desired_channels and desired_samples must be at least -1, not ",
                           channels, " and ", samples);
  }
  ASSIGN_OR_RETURN(const absl::string_view file, ReadText(context.input(0), "contents"));
  ASSIGN_OR_RETURN(const WavFormat format, WavFormat::Read(file));
  ASSIGN_OR_RETURN(const absl::string_view data, FindWavChunk(file, "data"));
  const int64_t stored = std::ssize(data) / (2 * format.channels);
  if (channels == -1) channels = format.channels;
  if (samples == -1) samples = stored;
  ASSIGN_OR_RETURN(Tensor audio, Zeros(DType::kFloat, {samples, channels}));
  float* out = audio.mutable_values<float>().data();
  for (int64_t i = 0; i < std::min(samples, stored); ++i) {
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t at = i * format.channels + std::min(c, format.channels - 1);
      *out++ = static_cast<float>(LittleEndianAt<int16_t>(data, 2 * at)) / 32768;
    }
  }
  context.set_output(1, Tensor::Scalar(format.rate));
  return context.SetOutput(0, std::move(audio));
}

}  // namespace

void RegisterWavOp(Registry& registry) {
  registry.Add(PureOp("DecodeWav(contents: string) -> (audio: float, sample_rate: int32); "
                      "desired_channels=-1, desired_samples=-1")
                   .NeedsRealInputs(),
               WithAttrs(DecodeWav, "desired_channels", "desired_samples"));
}

}  // namespace graphtap
