// What a Value holds beyond a scalar or a line of text, in one form whichever framework wrote it.
// Each function returns nothing if the value holds no such thing. Views last as long as the value.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graphtap/reader/value.h"

namespace graphtap {

struct Histogram {
  struct Bucket {
    double left = 0;
    double right = 0;
    double count = 0;
  };
  std::vector<Bucket> buckets;  // From the lowest value to the highest.
  double count = 0;
};

// An image or a sound clip, as a file would hold it.
struct Media {
  absl::string_view extension;  // "png", "jpg", "gif", "wav" or "bin".
  absl::string_view bytes;
};

struct TensorInfo {
  std::string dtype;  // "float", "int32".
  std::vector<int64_t> shape;
  absl::string_view serialized;  // A TensorProto.
};

struct HParam {
  std::string name;
  std::variant<double, bool, std::string> value;
};

struct Feature {
  std::string name;
  std::variant<std::vector<std::string>, std::vector<float>, std::vector<int64_t>> values;
};

std::optional<Histogram> DecodeHistogram(const Value& value);
std::vector<Media> DecodeMedia(const Value& value);

// Every string of a text value, in row-major order.
std::vector<absl::string_view> DecodeTexts(const Value& value);

// The tensor of a summary value, or an assert's data.
std::vector<TensorInfo> DecodeTensors(const Value& value);

// Both in name order. The features are those of a tf.Example.
std::vector<HParam> DecodeHParams(const Value& value);
std::vector<Feature> DecodeFeatures(const Value& value);

}  // namespace graphtap
