#include "graphtap/runtime/resources.h"

#include "base/status.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

absl::Status CheckIsSet(const Variable& variable, DType wanted)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(variable.mutex) {
  RETURN_IF_ERROR(variable.CheckDType(wanted));
  if (variable.value.has_value()) return absl::OkStatus();
  return absl::FailedPreconditionError("Attempting to use uninitialized value " + variable.name);
}

}  // namespace

absl::Status Variable::CheckDType(DType wanted) const {
  if (dtype == wanted) return absl::OkStatus();
  return InvalidArgument("the variable '", name, "' is ", DTypeName(dtype), ", not ",
                         DTypeName(wanted));
}

absl::StatusOr<Tensor> Variable::Read(DType wanted) {
  const MutexLock lock(mutex);
  RETURN_IF_ERROR(CheckIsSet(*this, wanted));
  return value;
}

absl::StatusOr<Tensor*> Variable::ValueForUpdate(DType wanted) {
  RETURN_IF_ERROR(CheckIsSet(*this, wanted));
  if (value.is_shared()) {
    ASSIGN_OR_RETURN(value, Cloned(value));
  }
  return &value;
}

std::vector<std::shared_ptr<Variable>> Resources::ListVariables() const {
  const MutexLock lock(mutex_);
  std::vector<std::shared_ptr<Variable>> variables;
  for (const auto& [key, object] : objects_) {
    if (auto variable = std::dynamic_pointer_cast<Variable>(object)) {
      variables.push_back(std::move(variable));
    }
  }
  return variables;
}

std::map<std::string, std::shared_ptr<Saveable>> Resources::ListSaveables() const {
  const MutexLock lock(mutex_);
  std::map<std::string, std::shared_ptr<Saveable>> all;
  for (const auto& [key, object] : objects_) {
    if (auto saveable = std::dynamic_pointer_cast<Saveable>(object))
      all[absl::StrCat(key.first, "/", key.second)] = std::move(saveable);
  }
  return all;
}

std::string SharedName(const Node& node) {
  // TensorFlow gives this name to an object that is not shared.
  constexpr absl::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  const auto container = node.Get<std::string>("container");
  const auto name = node.Get<std::string>("shared_name");
  return absl::StrCat(container, container.empty() ? "" : "/",
                      name.empty() || name == kAnonymous ? node.name : name);
}

}  // namespace graphtap
