#pragma once

namespace graphtap {

// One callable made of several lambdas, for std::visit.
template <typename... Function>
struct Overloaded : Function... {
  using Function::operator()...;
};

template <typename... Function>
Overloaded(Function...) -> Overloaded<Function...>;

}  // namespace graphtap
