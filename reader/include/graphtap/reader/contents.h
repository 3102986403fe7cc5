// What a Value holds beyond a scalar or a line of text, in one form whichever framework wrote it.
// Each function returns nothing if the value holds no such thing. Views last as long as the value.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <absl/status/status.h>

#include "graphtap/reader/request_counts.h"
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
  uint64_t nonfinite = 0;  // NaNs and infinities, which are in no bucket and not in `count`.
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

// What a step was given and gave back, as far as its job asked to keep that.
struct Payload {
  struct NamedTensor {
    absl::string_view name;
    TensorInfo tensor;
  };

  std::string signature;
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
  std::string body;                  // In place of inputs that could not be read.
  std::vector<std::string> omitted;  // The keys of the tensors that the job leaves out.
  bool payload_is_cut = false;
  bool payload_has_expired = false;
};

// Returns that of a request or of a black box.
std::optional<Payload> DecodePayload(const Value& value);

// A served request. Its id is the value's, and the value's text is its error.
struct RequestInfo : Payload {
  int http_status = 0;
  absl::StatusCode code = absl::StatusCode::kOk;
  Outcome outcome = Outcome::kOk;
  std::string method;
  std::optional<int64_t> version;
  double queue_seconds = 0;
  double run_seconds = 0;
  int batch_size = 1;
  std::string protocol = "rest";  // Or "grpc", "kserve-http" or "kserve-grpc".
};

std::optional<RequestInfo> DecodeRequest(const Value& value);

// Much quicker than DecodeRequest(), because it skips the payload.
std::optional<RequestOutcome> DecodeRequestOutcome(const Value& value);

// Returns the requests, other than Value::request_id, that shared the step of a print.
std::vector<absl::string_view> DecodeBatch(const Value& value);

// Returns Value::request_id and the others together.
std::vector<absl::string_view> DecodeRequestIds(const Value& value);

// The headers that were kept of one request.
struct RequestContext {
  absl::string_view traceparent;
  absl::string_view trace_id;                                            // Its 32 digits.
  std::vector<std::pair<absl::string_view, absl::string_view>> headers;  // Names are in lower case.
};

// Returns one for each of the value's requests that has any.
std::vector<RequestContext> DecodeContexts(const Value& value);

// Returns that of the value's request. A record that several requests share does not say which
// headers are whose, and gives nothing.
std::optional<RequestContext> DecodeOwnContext(const Value& value);

// Returns where the node that failed was defined: "FILE:LINE", and then its code on a line of its
// own.
absl::string_view DecodeSource(const Value& value);

// Returns lines that say how the code got there, or with no debug info, what the op was given.
absl::string_view DecodeTrace(const Value& value);

// Returns the serialized message of a profile or a comparison.
absl::string_view DecodeReport(const Value& value);

std::optional<Histogram> DecodeHistogram(const Value& value);
std::vector<Media> DecodeMedia(const Value& value);

// Returns every string of a text value, in row-major order.
std::vector<absl::string_view> DecodeTexts(const Value& value);

// Returns the tensor of a summary value, or an assert's data.
std::vector<TensorInfo> DecodeTensors(const Value& value);

// PyTorch lists the elements of some types in other ways than TensorFlow does. For a tensor that
// may be one of those, returns its TensorProto as TensorFlow would have written it. Returns nothing
// if `tensor.serialized` can be used as it is.
std::optional<std::string> ReencodeTensor(const TensorInfo& tensor);

// Returns the TensorBoard plugin that a summary value names. Some writers name it only on a tag's
// first value.
std::string DecodePluginName(const Value& value);

// Both return their entries in name order. The features are those of a tf.Example.
std::vector<HParam> DecodeHParams(const Value& value);
std::vector<Feature> DecodeFeatures(const Value& value);

}  // namespace graphtap
