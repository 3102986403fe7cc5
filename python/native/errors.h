// Statuses and notices as Python's exceptions and warnings.
#pragma once

#include <pybind11/pybind11.h>

#include <span>
#include <string>

#include <absl/status/statusor.h>

#include "graphtap/reader/batch.h"

namespace graphtap::python {

namespace py = pybind11;

// Adds the classes of the warnings to the module.
void BindWarnings(py::module_& module);

// All of these need the GIL. A warning throws if the program has made it an error.
void ThrowIfError(const absl::Status& status);
void Warn(absl::string_view message);

// Calls `work` without the GIL, and returns what its StatusOr holds.
auto CallUnlocked(const auto& work) {
  auto result = [&] {
    const py::gil_scoped_release unlocked;
    return work();
  }();
  ThrowIfError(result.status());
  return *std::move(result);
}

// Warns of what a reader met, but only so many times in a row for one file.
class NoticeWarner {
 public:
  // `root` is the path that is being read.
  explicit NoticeWarner(std::string root) : root_(std::move(root)) {}

  void WarnOf(std::span<const Notice> notices);

 private:
  std::string root_;
  std::string last_file_;
  size_t count_ = 0;
};

}  // namespace graphtap::python
