// Holds what all optimizer ops share. A rule says how one element is updated:
//
//   struct Momentum {
//     static constexpr std::string_view kInputs = "&var &accum lr *grad momentum";
//     bool use_nesterov;
//     template <typename T>
//     void operator()(T& var, T& accum, T lr, T grad, T momentum) const;
//   };
//
// Its arguments are the op's inputs: & marks a variable, * the gradient, and the rest are scalars.
#pragma once

#include <string_view>

#include "graphtap/runtime/kernel.h"
#include "runtime/tensor/types.h"

namespace graphtap {

// The elements that one call updates.
struct UpdateRange {
  int64_t variable_offset = 0;
  int64_t gradient_offset = 0;
  int64_t size = 0;
};

// `operands` are the rule's arguments, all of one dtype.
using UpdateLoop = void (*)(std::span<Tensor> operands, const UpdateRange& range, bool option);

struct Optimizer {
  absl::string_view inputs;
  int variable_count = 0;
  // This is the gradient's place among the inputs. The indices of a sparse op follow it.
  int gradient = 0;
  UpdateLoop float_loop = nullptr;
  UpdateLoop double_loop = nullptr;
  UpdateLoop complex_loop = nullptr;  // Null if the rule is only for real numbers.

  absl::string_view option;  // A bool attribute and its default, as in "use_nesterov=false".
  absl::Status (*check)(std::span<const Tensor> operands, bool option, bool is_sparse) = nullptr;
};

struct OptimizerForms {
  bool has_reference_forms = true;
  bool has_sparse_forms = true;
};

// Adds ResourceApplyNAME, and whichever it has of ApplyNAME and the sparse forms of both.
void AddOptimizer(Registry& registry, absl::string_view name, const Optimizer& optimizer,
                  OptimizerForms forms = {});

template <typename Rule>
class RuleLoops {
 public:
  static Optimizer Describe(absl::string_view option = "") {
    Optimizer optimizer{{kInputs.data(), kInputs.size()},
                        kVariables,
                        kGradient,
                        Loop<float>,
                        Loop<double>,
                        nullptr,
                        option};
    if constexpr (!requires { Rule::kOnlyReal; }) {
      optimizer.complex_loop = Loop<std::complex<double>>;
    }
    return optimizer;
  }

 private:
  static constexpr std::string_view kInputs = Rule::kInputs;
  static constexpr int kCount = std::ranges::count(kInputs, ' ') + 1;
  static constexpr int kVariables = std::ranges::count(kInputs, '&');
  static constexpr int kGradient = std::ranges::count(kInputs.substr(0, kInputs.find('*')), ' ');

  template <typename T>
  static void Loop(std::span<Tensor> operands, const UpdateRange& range, bool option) {
    Rule rule;
    if constexpr (!std::is_empty_v<Rule>) rule = {option};
    std::array<T*, kCount> arrays;
    std::array<T, kCount> scalars{};  // Copied, so that what depends only on them leaves the loop.
    for (int k = 0; k < kCount; ++k) {
      arrays[k] = operands[k].mutable_values<T>().data();
      if (k < kVariables) {
        arrays[k] += range.variable_offset;
      } else if (k == kGradient) {
        arrays[k] += range.gradient_offset;
      } else {
        scalars[k] = *arrays[k];
      }
    }
    [&, size = range.size]<int... K>(std::integer_sequence<int, K...>) {
      for (int64_t i = 0; i < size; ++i) {
        rule((K < kVariables || K == kGradient ? arrays[K][i] : scalars[K])...);
      }
    }(std::make_integer_sequence<int, kCount>());
  }
};

}  // namespace graphtap
