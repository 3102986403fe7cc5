#pragma once

#include <span>
#include <string>

#include <absl/strings/string_view.h>

namespace graphtap {

// Values for TensorBoard's dashboards, all at one step. Keep one kind of value under each tag.
class Summary {
 public:
  Summary& Scalar(absl::string_view tag, double value);

  // NaN and infinity fit no bucket, and are left out.
  Summary& Histogram(absl::string_view tag, std::span<const double> values);

  // TensorBoard renders it as Markdown.
  Summary& Text(absl::string_view tag, absl::string_view text);

  // Adds the values of a serialized TensorFlow Summary. Returns false, and adds nothing, if
  // `serialized` is not one.
  bool Merge(absl::string_view serialized);

  // As a TensorFlow Summary.
  const std::string& serialized() const { return serialized_; }

  void Clear() { serialized_.clear(); }

 private:
  std::string serialized_;
};

}  // namespace graphtap
