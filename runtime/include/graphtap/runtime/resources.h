// Declares the state that outlives a step.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "graphtap/base/mutex.h"
#include "graphtap/runtime/graph.h"

namespace graphtap {

// A reference variable or a resource variable. A step that has read the value keeps it, because an
// update copies a tensor that is shared.
struct Variable final : Object {
  static constexpr absl::string_view kKind = "variable";

  Variable(std::string variable_name, DType of) : name(std::move(variable_name)), dtype(of) {}

  // Returns the value. Fails unless the variable has one of that dtype.
  absl::StatusOr<Tensor> Read(DType wanted) ABSL_LOCKS_EXCLUDED(mutex);

  // Returns the value, to change in place before `mutex` is released. Fails as Read() does.
  absl::StatusOr<Tensor*> ValueForUpdate(DType wanted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  absl::Status CheckDType(DType wanted) const;

  const std::string name;
  const DType dtype;
  Mutex mutex;
  Tensor value ABSL_GUARDED_BY(mutex);  // Holds nothing until it is first assigned.

  // This is the value in a GPU's memory. Where only one of the two holds a tensor, the other is out
  // of date. Steps take turns to use it, under their session's lock on all variables.
  Tensor device_value;
};

// An object other than a variable whose state belongs in a checkpoint. Thread-safe.
class Saveable : public Object {
 public:
  // Returns the object's state, which is empty if there is nothing to save.
  virtual absl::StatusOr<std::vector<Tensor>> Save() const = 0;

  // Sets the state to what Save() returned. It comes from a file, so it must be checked.
  virtual absl::Status Restore(std::span<const Tensor> state) = 0;
};

// A session's objects, by kind and name. Thread-safe.
class Resources {
 public:
  // Returns the object of that name, and makes it from `args` if there is none. T is an Object with
  // a kKind.
  template <typename T, typename... Args>
  std::shared_ptr<T> FindOrCreate(absl::string_view name, Args&&... args)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    Handle& object = objects_[{T::kKind, std::string(name)}];
    if (object == nullptr) object = std::make_shared<T>(std::forward<Args>(args)...);
    return std::static_pointer_cast<T>(object);
  }

  std::vector<std::shared_ptr<Variable>> ListVariables() const ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns the objects that can be saved, by "KIND/NAME".
  std::map<std::string, std::shared_ptr<Saveable>> ListSaveables() const
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  mutable Mutex mutex_;
  std::map<std::pair<absl::string_view, std::string>, Handle> objects_ ABSL_GUARDED_BY(mutex_);
};

// Returns the name that a node with `container` and `shared_name` attributes gives its object.
std::string SharedName(const Node& node);

}  // namespace graphtap
