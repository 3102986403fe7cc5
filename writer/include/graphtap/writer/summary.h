#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <variant>

#include <absl/status/status.h>
#include <absl/strings/string_view.h>

#include "graphtap/base/number.h"

namespace graphtap {

// An image's rows from the top down, with 1 (grey), 2 (grey and alpha), 3 (RGB) or 4 (RGBA) bytes
// for each pixel.
struct Pixels {
  int width = 0;
  int height = 0;
  int channels = 3;
  std::span<const uint8_t> bytes;
};

// Audio samples from -1 to 1, with the channels interleaved.
struct Sound {
  int sample_rate = 0;
  int channels = 1;
  std::span<const float> samples;
};

using HParamValue = std::variant<double, bool, std::string>;

// Values for TensorBoard's dashboards, all at one step. Keep one kind of value under each tag.
//
//   run->Write(step, Summary().Scalar("loss", loss).Histogram("weights", weights));
class Summary {
 public:
  // TensorBoard sees a float32. graphtap gives back every digit of a double or a 64-bit integer.
  Summary& Scalar(absl::string_view tag, Number value);

  // NaN and infinity fit no bucket, and are counted beside the histogram.
  Summary& Histogram(absl::string_view tag, std::span<const double> values);
  Summary& Histogram(absl::string_view tag, std::span<const float> values);

  // TensorBoard renders the text as Markdown.
  Summary& Text(absl::string_view tag, absl::string_view text);

  // An image is stored as PNG, and a sound as 16-bit WAV.
  Summary& Image(absl::string_view tag, const Pixels& pixels);
  Summary& Audio(absl::string_view tag, const Sound& sound);

  // Stores the contents of a PNG, JPEG or GIF file unchanged.
  Summary& EncodedImage(absl::string_view tag, absl::string_view file, int width, int height);

  // `values` are in row-major order. TensorBoard has no dashboard for tensors, but
  // `graphtap export --files` turns them into .npy files.
  Summary& Tensor(absl::string_view tag, std::span<const float> values,
                  std::span<const int64_t> shape);
  Summary& Tensor(absl::string_view tag, std::span<const double> values,
                  std::span<const int64_t> shape);
  Summary& Tensor(absl::string_view tag, std::span<const int32_t> values,
                  std::span<const int64_t> shape);
  Summary& Tensor(absl::string_view tag, std::span<const int64_t> values,
                  std::span<const int64_t> shape);

  // Adds the run's hyperparameters. TensorBoard's HParams tab shows them beside the run's scalars.
  Summary& HParams(const std::map<std::string, HParamValue>& values);

  // Adds the values of a serialized TensorFlow Summary. Returns false, and adds nothing, if
  // `serialized` is not one.
  bool Merge(absl::string_view serialized);

  // Returns the error for the first value that was left out, such as a tensor whose values do not
  // fill its shape. Writing the summary returns that error too.
  const absl::Status& status() const { return status_; }

  // Returns the values as a serialized TensorFlow Summary.
  const std::string& serialized() const { return serialized_; }

  void Clear() {
    serialized_.clear();
    status_ = absl::OkStatus();
  }

 private:
  Summary& KeepError(absl::string_view tag, const absl::Status& status);

  std::string serialized_;
  absl::Status status_;
};

}  // namespace graphtap
