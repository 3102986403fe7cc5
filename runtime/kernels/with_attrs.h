// Reads a kernel's attributes once, when it is made.
#pragma once

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "graphtap/runtime/kernel.h"

namespace graphtap {

// Returns the factory for a kernel that takes the named attributes after its context:
//
//   absl::Status Pack(KernelContext& context, int64_t axis);
//   WithAttrs(Pack, "axis")
template <typename... Attrs, typename... Names>
KernelFactory WithAttrs(absl::Status (*compute)(KernelContext&, Attrs...), Names... names) {
  return [=](const KernelSetup& setup) {
    const auto bind = [compute](const auto&... values) -> KernelOr {
      for (const absl::Status& status : {values.status()...}) RETURN_IF_ERROR(status);
      return MakeKernel([compute, ... attrs = *values](KernelContext& context) {
        return compute(context, attrs...);
      });
    };
    return bind(setup.node.Attr<std::decay_t<Attrs>>(names)...);
  };
}

// Reads a string attribute that must be one of `choices`.
inline absl::StatusOr<std::string> ReadChoice(const Node& node, const std::string& attr,
                                              std::initializer_list<absl::string_view> choices) {
  auto value = node.Get<std::string>(attr);
  if (std::ranges::count(choices, value) > 0) return value;
  return InvalidArgument(attr, " must be one of '", absl::StrJoin(choices, "', '"), "', not '",
                         value, "'");
}

}  // namespace graphtap
