#include "runtime/kernels/state/vocabulary.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "runtime/kernels/scalar_math.h"
#include "runtime/kernels/state/table.h"
#include "runtime/kernels/text/strings.h"

namespace graphtap {
namespace {

// Returns the first `limit` lines of `text` that are not empty, without their line ends.
std::vector<absl::string_view> SplitEntries(absl::string_view text, int64_t limit) {
  std::vector<absl::string_view> entries;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (std::ssize(entries) == limit) break;
    line = absl::StripSuffix(line, "\r");
    if (!line.empty()) entries.push_back(line);
  }
  return entries;
}

// Returns one column of `entries`, which are views of `text`.
absl::StatusOr<Tensor> ReadVocabularyColumn(const VocabularyFormat& format, absl::string_view text,
                                            std::span<const absl::string_view> entries,
                                            int64_t column, DType dtype) {
  if (column == VocabularyFormat::kLineNumber) {
    ASSIGN_OR_RETURN(Tensor ids, Tensor::Allocate(DType::kInt64, {std::ssize(entries)}));
    for (int64_t i = 0; i < ids.size(); ++i) {
      ids.mutable_values<int64_t>()[i] = Add()(format.offset, i);
    }
    return ids;
  }
  ASSIGN_OR_RETURN(Tensor fields, Tensor::Allocate(DType::kString, {std::ssize(entries)}));
  for (size_t i = 0; i < entries.size(); ++i) {
    absl::string_view field = entries[i];
    if (column != VocabularyFormat::kWholeLine) {
      const std::vector<absl::string_view> all = absl::StrSplit(field, format.delimiter);
      if (column >= std::ssize(all)) {
        const int64_t line = 1 + std::count(text.data(), field.data(), '\n');
        return InvalidArgument("Invalid number of columns: line ", line, " has ", all.size());
      }
      field = all[column];
    }
    fields.mutable_values<std::string>()[i] = std::string(field);
  }
  if (dtype == DType::kString) return fields;
  ASSIGN_OR_RETURN(Tensor numbers, ParseNumbers(fields, dtype));
  if (dtype == DType::kInt32) {
    for (int32_t& number : numbers.mutable_values<int32_t>()) {
      number = Add()(number, static_cast<int32_t>(format.offset));
    }
  }
  return numbers;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ReadFeatureVocabulary(const std::string& path) {
  constexpr uint64_t kMaxBytes = 256 * kMiB;
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxBytes));
  if (!IsValidUtf8(text)) return InvalidArgument(path, " is not UTF-8");
  std::vector<std::string> words;
  for (const absl::string_view entry : SplitEntries(text, std::ssize(text))) {
    for (const absl::string_view word : absl::StrSplit(entry, '\r', absl::SkipWhitespace())) {
      words.emplace_back(absl::StripAsciiWhitespace(word));
    }
  }
  if (words.empty()) return InvalidArgument(path, " has no words");
  return words;
}

absl::StatusOr<VocabularyFormat> VocabularyFormat::Of(const Node& node) {
  const auto delimiter = node.Get<std::string>("delimiter");
  if (delimiter.size() != 1) return InvalidArgument("delimiter should be only 1 char");
  const VocabularyFormat format{node.Get<int64_t>("key_index"), node.Get<int64_t>("value_index"),
                                node.Get<int64_t>("vocab_size"), node.Get<int64_t>("offset"),
                                delimiter[0]};
  if (std::min(format.key_column, format.value_column) < kWholeLine || format.entry_count < -1) {
    return InvalidArgument("key_index and value_index must be at least -2, and vocab_size -1");
  }
  return format;
}

absl::StatusOr<std::pair<Tensor, Tensor>> VocabularyFormat::Parse(absl::string_view contents,
                                                                  DType key_dtype,
                                                                  DType value_dtype) const {
  ASSIGN_OR_RETURN(const absl::string_view text, TextOfFile(contents));
  constexpr int64_t kTooMany = Table::kMaxEntries + 1;
  const std::vector<absl::string_view> entries =
      SplitEntries(text, entry_count < 0 ? kTooMany : std::min(entry_count, kTooMany));
  if (std::ssize(entries) == kTooMany) {
    return absl::ResourceExhaustedError(absl::StrCat("there are more lines than the ",
                                                     Table::kMaxEntries, " that a table may hold"));
  }
  if (std::ssize(entries) < entry_count) {
    return InvalidArgument("Invalid vocab_size: expected ", entry_count, " but got ",
                           entries.size());
  }
  if (entries.empty()) return absl::OutOfRangeError("the vocabulary is empty");
  ASSIGN_OR_RETURN(Tensor keys, ReadVocabularyColumn(*this, text, entries, key_column, key_dtype));
  ASSIGN_OR_RETURN(Tensor values,
                   ReadVocabularyColumn(*this, text, entries, value_column, value_dtype));
  return std::pair(std::move(keys), std::move(values));
}

}  // namespace graphtap
