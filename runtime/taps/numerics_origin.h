// Works out whether an op made the NaNs and infinities in its result, or which input gave them.
#pragma once

#include "runtime/taps/numerics_trail.h"

namespace graphtap {

bool IsInexact(DType dtype);

// Returns whether the op gives only numbers that it was given, or zeros.
bool OnlyMoves(const Operation& op);

// Returns the tensor, or a copy of it if it is on a device.
absl::StatusOr<Tensor> OnHost(const Tensor& tensor, const Node& reader, const Step& step);

// Blames the feed, constant or variable behind tensor `id`, whose NaN no op of this step made.
// `occasion` ends the sentence "'x' already held NaN when". `name`, if there is one, is what the
// model calls the tensor.
Finding FindHeldNan(const Body& body, TensorId id, absl::string_view name,
                    absl::string_view occasion, const Statistics& given,
                    const NumericsTrail& trail);

// Finds the origins of one op's numbers.
class OriginFinder {
 public:
  using Found = std::shared_ptr<const Finding>;

  // `kernel` is the op's own. `updates` says that the op writes its results into variables.
  OriginFinder(const Body& body, const Operation& op, const Kernel& kernel, bool updates)
      : body_(body), op_(op), kernel_(kernel), updates_(updates) {}

  // `result` describes output `output`, which is not finite. Returns null if it has only infinities
  // that are there on purpose.
  absl::StatusOr<Found> Find(std::span<const Tensor> inputs, int output, const Statistics& result,
                             Step& step) const;

  // Blames the source of a NaN in an input that has no mark.
  Found BlameInput(size_t input, const Statistics& given, NumericsTrail& trail) const;

 private:
  using Inputs = std::vector<NumericsEvent::Input>;

  absl::string_view ModelsNameFor(size_t input) const;
  Found BlameOp(const Inputs& inputs, const Statistics& result, NumericsTrail& trail) const;
  std::optional<Statistics> RunWithOnly(std::optional<size_t> kept, std::span<const Tensor> inputs,
                                        int output, Step& step) const;

  const Body& body_;
  const Operation& op_;
  const Kernel& kernel_;
  const bool updates_;
};

}  // namespace graphtap
