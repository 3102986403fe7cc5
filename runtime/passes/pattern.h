// Finds the ops that compute a formula.
#pragma once

#include "runtime/plan/body.h"

namespace graphtap {

// A tree of ops over wildcards and numbers. Sums and products match in either order.
//
//   const Pattern x = Pattern::Any(0);
//   const Pattern swish = x * Pattern("Sigmoid", {x});
class Pattern {
 public:
  // Holds the tensor that each wildcard matched.
  using Captures = std::array<std::optional<TensorId>, 6>;

  static Pattern Any(int capture);
  Pattern(float number) : number_(number) {}  // NOLINT(google-explicit-constructor)
  Pattern(absl::string_view op, std::vector<Pattern> inputs)
      : op_(op), inputs_(std::move(inputs)) {}

  bool Matches(const Body& body, TensorId id, Captures& captures) const;

  friend Pattern operator+(const Pattern& a, const Pattern& b) { return {"AddV2", {a, b}}; }
  friend Pattern operator-(const Pattern& a, const Pattern& b) { return {"Sub", {a, b}}; }
  friend Pattern operator*(const Pattern& a, const Pattern& b) { return {"Mul", {a, b}}; }
  friend Pattern operator/(const Pattern& a, const Pattern& b) { return {"RealDiv", {a, b}}; }
  friend Pattern operator|(const Pattern& a, const Pattern& b) { return {kEither, {a, b}}; }

 private:
  static constexpr absl::string_view kEither = "|";

  bool MatchesInputs(const Body& body, std::span<const TensorId> ids, Captures& captures) const;

  absl::string_view op_;
  std::vector<Pattern> inputs_;
  int capture_ = -1;
  float number_ = 0;
};

// Returns the value of a float or half constant of rank 0.
std::optional<float> NumberAt(const Body& body, TensorId id);

}  // namespace graphtap
