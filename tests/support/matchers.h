#pragma once

#include <absl/status/statusor.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace graphtap {

using testing::AllOf, testing::Contains, testing::Each, testing::ElementsAre,
    testing::ElementsAreArray, testing::Field, testing::FieldsAre, testing::HasSubstr,
    testing::IsEmpty, testing::Not, testing::SizeIs;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a Status or a StatusOr whose "CODE: message" holds `text`.
MATCHER_P(FailsWith, text, "") {
  const absl::Status status = StatusOf(arg);
  *result_listener << status;
  return !status.ok() && status.ToString().find(text) != std::string::npos;
}

// The value of a StatusOr, or an exception that fails the test with the error.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

}  // namespace graphtap
