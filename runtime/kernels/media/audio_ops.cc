// The features that speech models take: spectrograms, and mel-frequency cepstral coefficients.

#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/status.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/math/fourier.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

constexpr int64_t kMaxMelChannels = 1 << 12;

absl::StatusOr<Tensor> HannWindow(int64_t size) {
  ASSIGN_OR_RETURN(Tensor window, Tensor::Allocate(DType::kDouble, {size}));
  const double step = 2 * std::numbers::pi / static_cast<double>(size);
  for (int64_t i = 0; i < size; ++i) {
    window.mutable_values<double>()[i] = 0.5 - 0.5 * std::cos(step * static_cast<double>(i));
  }
  return window;
}

absl::Status AudioSpectrogram(KernelContext& context, int64_t window_size, int64_t stride,
                              bool is_squared) {
  const Tensor& audio = context.input(0);
  RETURN_IF_ERROR(CheckRank(audio, 2, "input"));
  if (window_size < 2 || window_size > kMaxFftLength || stride < 1) {
    return InvalidArgument("window_size must be from 2 to ", kMaxFftLength,
                           " and stride be positive, not ", window_size, " and ", stride);
  }
  const auto length = static_cast<int64_t>(std::bit_ceil<uint64_t>(window_size));
  const int64_t channels = audio.dim(1);
  const int64_t frames = audio.dim(0) < window_size ? 0 : 1 + (audio.dim(0) - window_size) / stride;
  ASSIGN_OR_RETURN(Tensor* const output,
                   context.AllocateOutput(0, {channels, frames, length / 2 + 1}));
  if (output->size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tensor window, HannWindow(window_size));
  float* out = output->mutable_values<float>().data();
  // Frames are transformed a block at a time, which shares the set-up and bounds the memory.
  constexpr int64_t kBlockSamples = 1 << 15;
  const int64_t block_frames = std::max<int64_t>(kBlockSamples / length, 1);
  for (int64_t first = 0; first < channels * frames; first += block_frames) {
    const int64_t count = std::min(block_frames, channels * frames - first);
    ASSIGN_OR_RETURN(Tensor block, Zeros(DType::kComplex128, {count, length}));
    for (int64_t row = 0; row < count; ++row) {
      const int64_t start = (first + row) % frames * stride * channels + (first + row) / frames;
      for (int64_t i = 0; i < window_size; ++i) {
        block.mutable_values<std::complex<double>>()[row * length + i] =
            audio.values<float>()[start + i * channels] * window.values<double>()[i];
      }
    }
    ASSIGN_OR_RETURN(block, FourierAlong(context, block, 1, length, {.is_real = true}));
    for (const std::complex<double> z : block.values<std::complex<double>>()) {
      const double power = z.real() * z.real() + z.imag() * z.imag();
      *out++ = static_cast<float>(is_squared ? power : std::sqrt(power));
    }
  }
  return absl::OkStatus();
}

double Mels(double hertz) { return 1127 * std::log1p(hertz / 700); }

// Triangular filters whose peaks are evenly spaced in mels. Each reaches to its neighbours' peaks.
class MelFilters {
 public:
  static absl::StatusOr<MelFilters> Create(int64_t bins, int64_t rate, double lowest,
                                           double highest, int64_t channels) {
    if (bins < 2 || rate <= 0) {
      return InvalidArgument("a spectrogram needs 2 or more bins and a positive sample_rate, not ",
                             bins, " and ", rate);
    }
    const double bin_hertz = 0.5 * static_cast<double>(rate) / static_cast<double>(bins - 1);
    if (!(lowest >= 0 && lowest < highest && highest / bin_hertz < static_cast<double>(bins))) {
      return InvalidArgument("the frequency limits ", lowest, " and ", highest,
                             " must rise, and lie from 0 to half the sample_rate of ", rate);
    }
    MelFilters filters;
    // As in TensorFlow, the bin that is nearest to the lower limit is left out.
    filters.first_bin_ = static_cast<int64_t>(lowest / bin_hertz + 1.5);
    const auto count = static_cast<int64_t>(highest / bin_hertz) + 1 - filters.first_bin_;
    ASSIGN_OR_RETURN(filters.places_,
                     Tensor::Allocate(DType::kDouble, {std::max<int64_t>(count, 0)}));
    const auto gaps = static_cast<double>(channels + 1);
    for (int64_t i = 0; i < count; ++i) {
      const double mels = Mels(static_cast<double>(filters.first_bin_ + i) * bin_hertz);
      const double fraction = (mels - Mels(lowest)) / (Mels(highest) - Mels(lowest));
      filters.places_.mutable_values<double>()[i] = std::fmin(std::fmax(fraction, 0), 1) * gaps;
    }
    filters.sums_.resize(channels + 3);
    return filters;
  }

  // Returns the logarithm of what each filter passes. It is valid until the next call.
  std::span<const double> Apply(const float* powers) {
    constexpr double kFloor = 1e-12;
    std::ranges::fill(sums_, 0);
    int64_t bin = first_bin_;
    for (const double place : places_.values<double>()) {
      const double magnitude = std::sqrt(double{powers[bin++]});
      const auto below = static_cast<size_t>(place);
      const double share_above = place - static_cast<double>(below);
      sums_[below] += magnitude * (1 - share_above);
      sums_[below + 1] += magnitude * share_above;
    }
    const std::span<double> passed = std::span(sums_).subspan(1, sums_.size() - 3);
    for (double& sum : passed) sum = std::log(std::max(sum, kFloor));
    return passed;
  }

 private:
  int64_t first_bin_ = 0;
  Tensor places_;             // This says where each bin lies, if the peak of filter i is at i + 1.
  std::vector<double> sums_;  // The first and the last two take what no filter passes.
};

// Returns the first rows of the matrix of the discrete cosine transform.
absl::StatusOr<Tensor> CosineBasis(int64_t rows, int64_t size) {
  ASSIGN_OR_RETURN(Tensor basis, Tensor::Allocate(DType::kDouble, {rows, size}));
  const auto n = static_cast<double>(size);
  double* next = basis.mutable_values<double>().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < size; ++i) {
      const auto half_turns = static_cast<double>(row * (2 * i + 1)) / (2 * n);
      *next++ = std::sqrt(2 / n) * std::cos(std::numbers::pi * half_turns);
    }
  }
  return basis;
}

absl::Status Mfcc(KernelContext& context, float lowest, float highest, int64_t channels,
                  int64_t coefficients) {
  const Tensor& powers = context.input(0);
  RETURN_IF_ERROR(CheckRank(powers, 3, "spectrogram"));
  ASSIGN_OR_RETURN(const int64_t rate, ReadIndex(context.input(1), "sample_rate"));
  if (coefficients < 1 || coefficients > channels || channels > kMaxMelChannels) {
    return InvalidArgument(
        "dct_coefficient_count and filterbank_channel_count must be in that "
        "order from 1 to ",
        kMaxMelChannels, ", not ", coefficients, " and ", channels);
  }
  const int64_t bins = powers.dim(2);
  ASSIGN_OR_RETURN(MelFilters filters, MelFilters::Create(bins, rate, lowest, highest, channels));
  ASSIGN_OR_RETURN(const Tensor basis, CosineBasis(coefficients, channels));
  ASSIGN_OR_RETURN(Tensor* const output,
                   context.AllocateOutput(0, {powers.dim(0), powers.dim(1), coefficients}));
  float* out = output->mutable_values<float>().data();
  for (int64_t start = 0; start < powers.size(); start += bins) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    const std::span<const double> logs = filters.Apply(&powers.values<float>()[start]);
    for (int64_t row = 0; row < coefficients; ++row) {
      *out++ = static_cast<float>(std::inner_product(logs.begin(), logs.end(),
                                                     &basis.values<double>()[row * channels], 0.0));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterAudioOps(Registry& registry) {
  registry.Add(PureOp("AudioSpectrogram(input: float) -> (spectrogram: float); window_size: int, "
                      "stride: int, magnitude_squared=false"),
               WithAttrs(AudioSpectrogram, "window_size", "stride", "magnitude_squared"));
  registry.Add(PureOp("Mfcc(spectrogram: float, sample_rate: int32) -> (output: float); "
                      "lower_frequency_limit=20.0, upper_frequency_limit=4000.0, "
                      "filterbank_channel_count=40, dct_coefficient_count=13")
                   .NeedsRealInputs(),
               WithAttrs(Mfcc, "lower_frequency_limit", "upper_frequency_limit",
                         "filterbank_channel_count", "dct_coefficient_count"));
}

}  // namespace graphtap
