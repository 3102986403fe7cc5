#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "graphtap/reader/filter.h"
#include "present/tensor_json.h"

namespace graphtap {

// The query parameters of a URL. A parameter that is absent, empty or wrong reads as nothing. So a
// caller reads all the parameters that it knows, and then asks Finish() about mistakes.
class Parameters {
 public:
  explicit Parameters(absl::string_view target);

  std::vector<std::string> All(const std::string& name);
  std::optional<std::string> Text(const std::string& name);
  std::string Required(const std::string& name);
  std::optional<double> Real(const std::string& name);
  std::optional<int64_t> Integer(const std::string& name, int64_t min = INT64_MIN,
                                 int64_t max = INT64_MAX);
  std::optional<size_t> Choice(const std::string& name,
                               const std::vector<absl::string_view>& choices);

  // Reads two wall times, in the forms of --since and --until. An end that is left out is infinite.
  std::pair<double, double> Times(const std::string& since, const std::string& until);

  // Reads `kind`, which may be a list with commas.
  std::vector<Kind> Kinds();

  // Reads a parameter for each part of a Filter that a caller can set.
  Filter ReadFilter();

  // Reads `tensors`.
  TensorForm ReadTensorForm();

  void Reject(absl::string_view name, absl::string_view reason);

  // Returns an error for a parameter that was never read, or else for the first that was rejected.
  absl::Status Finish() const;

 private:
  std::multimap<std::string, std::string> values_;
  std::vector<std::string> known_;
  absl::Status status_;
};

}  // namespace graphtap
