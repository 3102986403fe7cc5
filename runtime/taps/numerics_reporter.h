// Decides who made the numbers that are not finite, and says so.
#pragma once

#include "graphtap/runtime/taps.h"
#include "runtime/plan/body.h"
#include "runtime/plan/step.h"

namespace graphtap {

bool IsInexact(DType dtype);

// Whether the op gives only numbers that it was given, or zeros.
bool OnlyMoves(const Operation& op);

class NumericsReporter {
 public:
  // `kernel` is the op's. If it `updates`, what it makes goes into variables.
  NumericsReporter(const Body& body, const Operation& op, const Kernel& kernel, bool updates,
                   NumericsCheck check)
      : body_(body),
        op_(op),
        kernel_(kernel),
        updates_(updates),
        fails_(check == NumericsCheck::kFail) {}

  // All tensors are on the host.
  absl::Status ReportIfAtFault(std::span<const Tensor> inputs, std::span<const Tensor> made,
                               Step& step) const;

  bool fails() const { return fails_; }
  bool updates() const { return updates_; }

 private:
  using Inputs = std::vector<NumericsEvent::Input>;

  Inputs Describe(std::span<const Tensor> inputs) const;
  absl::Status BlameSource(size_t input, const Statistics& given, Step& step) const;
  bool OverflowsUnmasked(std::span<const Tensor> inputs, Step& step) const;
  struct Text;
  absl::Status NotifyListeners(const Operation& culprit, const Inputs& inputs, const Text& text,
                               Step& step) const;

  const Body& body_;
  const Operation& op_;
  const Kernel& kernel_;
  const bool updates_;
  const bool fails_;
};

}  // namespace graphtap
