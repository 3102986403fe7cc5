// KServe's infer call, in the form that HTTP and gRPC share.
#pragma once

#include <memory>
#include <variant>

#include "daemon/messages/call.h"
#include "daemon/messages/json_document.h"

namespace graphtap {

struct TritonModel;

// The views are into the message.
struct InferInput {
  struct Binary {
    absl::string_view bytes;
  };
  struct Contents {
    absl::string_view message;  // A gRPC tensor's `contents`.
  };

  // A whole body with no JSON, which takes its datatype and shape from the model.
  struct Bare {
    absl::string_view bytes;
  };

  absl::string_view datatype;
  Shape shape;
  std::variant<Contents, Binary, Bare, JsonValue> data;
};

// An output that the request asks for.
struct WantedOutput {
  std::string name;
  bool is_binary = false;
  int64_t classes = 0;  // If this is over 0, it asks for that many top classes.
};

struct InferOutput {
  absl::string_view name;
  Tensor tensor;  // In its plain form.
  bool is_binary = false;
};

// What the reply needs of the request. It lasts after the message has been freed.
struct InferOptions {
  // Returns the outputs in the order that was asked for.
  absl::StatusOr<std::vector<InferOutput>> SelectOutputs(const Answer& answer,
                                                         const TritonModel& model) const;

  std::string id;
  std::vector<WantedOutput> outputs;  // None stands for all that the model's config lists.
  bool are_all_binary = false;        // This is for that case.
};

struct InferRequest {
  // Both fail past kMaxNamedTensors, and the first also if the name is taken.
  absl::Status AddInput(absl::string_view name, const InferInput& input);
  absl::Status AddOutput(WantedOutput output);

  Call ToCall(const TritonModel& model) const;

  // Returns those of the `optional` ports that the request gives a value for.
  absl::StatusOr<Ports> FindGiven(const Ports& optional, const Ports& required) const;

  // Returns a tensor for each port. FindGiven() must have succeeded for them.
  absl::StatusOr<std::vector<Tensor>> ReadInputs(const Ports& ports,
                                                 const TritonModel& model) const;

  InferOptions options;
  absl::string_view signature;  // The parameter `signature_name`, which is graphtap's own.
  int64_t timeout_micros = 0;   // The longest wait in the queue, or 0 for no limit.
  absl::flat_hash_map<absl::string_view, InferInput> inputs;
  std::optional<InferInput> only_input;    // It has no name, and takes the place of `inputs`.
  std::unique_ptr<JsonDocument> document;  // What the JSON values are part of.
};

// Turns a request's `id` into one that is short, and safe in a header.
std::string ToRequestId(absl::string_view id);

// Reads a version as KServe spells it. An empty one stands for the latest.
absl::StatusOr<std::optional<int64_t>> ParseVersion(absl::string_view text);

// The error for a tensor with the parameter `shared_memory_region`.
absl::Status NoSharedMemory();

}  // namespace graphtap
