// Taps look at a step's inner tensors. docs/recorder.md is the guide.
#pragma once

#include <limits>

#include "graphtap/runtime/session.h"

namespace graphtap {

// Summarises a tensor's numbers. A complex one counts as its magnitude, and a bool as 0 or 1.
struct Statistics {
  // Measures a tensor on the host. One that holds no numbers counts as empty.
  static Statistics Of(const Tensor& tensor, int threads = 1);

  void Merge(const Statistics& other);

  int64_t nonfinite() const { return nans + infinities; }
  double deviation() const;

  // Returns text such as "min -1, max 2, mean 0.5, std 1.5, 3 NaN"
  std::string ToString() const;

  int64_t nans = 0;
  int64_t infinities = 0;

  // The fields below leave out the NaNs and infinities.
  int64_t finite = 0;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double mean = 0;
  double squares = 0;  // The sum of the squared distances from the mean.
};

struct Tap {
  enum class As : uint8_t { kStatistics, kHistogram, kPrint, kTensor, kProfile };

  // A tensor is in range if every element is finite and from `low` to `high`, inclusive.
  struct Range {
    float low = -std::numeric_limits<float>::infinity();
    float high = std::numeric_limits<float>::infinity();

    bool operator==(const Range&) const = default;
  };

  bool operator==(const Tap&) const = default;

  // This is a tensor's whole name, or its name inside its own function, or the name of a PyTorch
  // module, or a shell pattern of such names.
  std::string tensor;
  As as = As::kStatistics;                 // Strings have no statistics, and are printed instead.
  int64_t every = 1;                       // The tap records when this divides RunOptions::step.
  std::optional<Range> range;              // The range is checked in every step.
  uint64_t max_bytes = uint64_t{1} << 20;  // kTensor records no larger tensor than this.
  std::string tag;  // A plain name that finds one tensor can have a tag. The default is that name.
  bool fails = false;            // A tensor that is out of range fails the step.
  bool sees_helpers = false;     // A pattern also finds the inner values of translated ONNX ops.
  bool skips_constants = false;  // A pattern finds no weight, nor what is made of weights alone.
};

// Tells what a tap saw of its tensor. In a loop there is one event for each iteration. A tap that
// prints also sends a PrintEvent.
struct TapEvent {
  absl::string_view tag;
  absl::string_view node;  // This node made the tensor.
  Tap::As as = Tap::As::kStatistics;
  bool is_due = true;
  bool is_too_large = false;  // Then `as` has become kStatistics.
  Statistics statistics;
  Tensor value;              // This is set for a kHistogram, kTensor or kProfile that is due.
  absl::string_view breach;  // If the tensor is out of range, this says how.
  Tap::Range range;
  bool fails_step = false;
};

// Describes where a NaN or an infinity came from; see NumericsCheck.
struct NumericsEvent {
  struct Input {
    std::string name;
    DType dtype = DType::kInvalid;
    Shape shape;
    Statistics statistics;
  };

  absl::string_view node;
  absl::string_view op;
  absl::string_view text;
  std::span<const Input> inputs;
  bool fails_step = false;
  absl::string_view text_without_values;  // It has names, shapes, and counts of NaN and infinities.
};

struct TapMatches {
  // These are whole names, in the order in which the step makes the tensors.
  std::vector<std::string> tensors;
  std::vector<std::string> notices;  // Each tells of a match that cannot be tapped.
};

// Returns what a Tap::tensor finds among the tensors that the step computes. If that is nothing,
// the error says why, or suggests near names.
absl::StatusOr<TapMatches> MatchTap(const std::shared_ptr<const Graph>& graph, const StepSpec& step,
                                    const std::string& pattern);

// Returns the same step, on a copy of its graph that has the taps. A tap that finds no tensor is
// left out.
absl::StatusOr<StepSpec> AddTaps(const std::shared_ptr<const Graph>& graph, StepSpec step,
                                 std::span<const Tap> taps);

// Returns the Print and Assert nodes that the step leaves out, and could have as targets with no
// further feed and no further change of state.
absl::StatusOr<std::vector<std::string>> FindPrunedLogging(
    const std::shared_ptr<const Graph>& graph, const StepSpec& step);

}  // namespace graphtap
