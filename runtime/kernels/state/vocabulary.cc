#include "runtime/kernels/state/vocabulary.h"

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "base/text.h"
#include "runtime/kernels/scalar_math.h"
#include "runtime/kernels/state/table.h"
#include "runtime/kernels/text/strings.h"

namespace graphtap {

absl::StatusOr<VocabularyFormat> VocabularyFormat::Of(const Node& node) {
  const auto delimiter = node.Get<std::string>("delimiter");
  if (delimiter.size() != 1) return InvalidArgument("delimiter should be only 1 char");
  const VocabularyFormat format{node.Get<int64_t>("key_index"), node.Get<int64_t>("value_index"),
                                node.Get<int64_t>("vocab_size"), node.Get<int64_t>("offset"),
                                delimiter[0]};
  if (std::min(format.key_column, format.value_column) < kWholeLine || format.line_count < -1) {
    return InvalidArgument("key_index and value_index must be at least -2, and vocab_size -1");
  }
  return format;
}

absl::StatusOr<std::vector<absl::string_view>> VocabularyFormat::SplitLines(
    absl::string_view contents) const {
  ASSIGN_OR_RETURN(contents, TextOfFile(contents));
  std::vector<absl::string_view> lines;
  for (absl::string_view line : absl::StrSplit(contents, '\n')) {
    const bool is_last = line.end() == contents.end();
    line = absl::StripSuffix(line, "\r");
    if ((is_last && line.empty()) || std::ssize(lines) == line_count) break;
    if (line.empty())
      return InvalidArgument("Invalid content: line ", lines.size() + 1, " is empty");
    if (std::ssize(lines) == Table::kMaxEntries) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "there are more lines than the ", Table::kMaxEntries, " that a table may hold"));
    }
    lines.push_back(line);
  }
  if (std::ssize(lines) < line_count) {
    return InvalidArgument("Invalid vocab_size: expected ", line_count, " but got ", lines.size());
  }
  if (lines.empty()) return absl::OutOfRangeError("the vocabulary is empty");
  return lines;
}

absl::StatusOr<Tensor> VocabularyFormat::ReadColumn(std::span<const absl::string_view> lines,
                                                    int64_t column, DType dtype) const {
  if (column == kLineNumber) {
    ASSIGN_OR_RETURN(Tensor numbers, Tensor::Allocate(DType::kInt64, {std::ssize(lines)}));
    for (int64_t i = 0; i < numbers.size(); ++i) {
      numbers.mutable_values<int64_t>()[i] = Add()(offset, i);
    }
    return numbers;
  }
  ASSIGN_OR_RETURN(Tensor fields, Tensor::Allocate(DType::kString, {std::ssize(lines)}));
  for (size_t i = 0; i < lines.size(); ++i) {
    absl::string_view field = lines[i];
    if (column != kWholeLine) {
      const std::vector<absl::string_view> all = absl::StrSplit(field, delimiter);
      if (column >= std::ssize(all)) {
        return InvalidArgument("Invalid number of columns: line ", i + 1, " has ", all.size());
      }
      field = all[column];
    }
    fields.mutable_values<std::string>()[i] = std::string(field);
  }
  if (dtype == DType::kString) return fields;
  ASSIGN_OR_RETURN(Tensor numbers, ParseNumbers(fields, dtype));
  if (dtype == DType::kInt32) {
    for (int32_t& number : numbers.mutable_values<int32_t>()) {
      number = Add()(number, static_cast<int32_t>(offset));
    }
  }
  return numbers;
}

}  // namespace graphtap
