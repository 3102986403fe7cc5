// Works out which op or feed is the source of a NaN or an infinity, and tells the listeners.
#pragma once

#include "graphtap/runtime/taps.h"
#include "runtime/plan/body.h"
#include "runtime/plan/step.h"

namespace graphtap {

bool IsInexact(DType dtype);

// Returns whether the op gives only numbers that it was given, or zeros.
bool OnlyMoves(const Operation& op);

class NumericsReporter {
 public:
  // `kernel` is the op's own. `updates` says that the op writes its results into variables.
  NumericsReporter(const Body& body, const Operation& op, const Kernel& kernel, bool updates,
                   NumericsCheck check)
      : body_(body),
        op_(op),
        kernel_(kernel),
        updates_(updates),
        fails_(check == NumericsCheck::kFail) {}

  // Reports the op if it made a NaN or an infinity, or the source of a NaN that it was given.
  // Returns an error if that is to fail the step. All the tensors must be on the host.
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
