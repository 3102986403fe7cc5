#include "runtime/kernels/state/vocabulary.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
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

// Returns the first `limit` lines of `text`, without their line ends. Empty lines after the last
// entry are ignored. One before an entry is refused, because nothing says whether it takes an id,
// and a wrong guess would shift every id after it.
absl::StatusOr<std::vector<absl::string_view>> SplitEntries(absl::string_view text, int64_t limit) {
  std::vector<absl::string_view> entries;
  bool has_empty_line = false;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (std::ssize(entries) == limit) break;
    line = absl::StripSuffix(line, "\r");
    if (line.empty()) {
      has_empty_line = true;
    } else if (has_empty_line) {
      return InvalidArgument("Invalid content: line ", entries.size() + 1,
                             " is empty; remove it, or put a word there if it should take an id");
    } else {
      entries.push_back(line);
    }
  }
  return entries;
}

absl::StatusOr<Tensor> ReadVocabularyColumn(const VocabularyFormat& format,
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
  const std::string lines = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  std::string trimmed;
  for (const absl::string_view line : absl::StrSplit(lines, '\n'))
    absl::StrAppend(&trimmed, absl::StripAsciiWhitespace(line), "\n");
  ASSIGN_OR_RETURN(const std::vector<absl::string_view> words,
                   Within(path, SplitEntries(trimmed, std::ssize(trimmed))));
  if (words.empty()) return InvalidArgument(path, " has no words");
  return std::vector<std::string>(words.begin(), words.end());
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
  const int64_t limit = entry_count < 0 ? kTooMany : std::min(entry_count, kTooMany);
  ASSIGN_OR_RETURN(const std::vector<absl::string_view> entries, SplitEntries(text, limit));
  if (std::ssize(entries) == kTooMany) {
    return absl::ResourceExhaustedError(absl::StrCat("there are more lines than the ",
                                                     Table::kMaxEntries, " that a table may hold"));
  }
  if (std::ssize(entries) < entry_count) {
    return InvalidArgument("Invalid vocab_size: expected ", entry_count, " but got ",
                           entries.size());
  }
  if (entries.empty()) return absl::OutOfRangeError("the vocabulary is empty");
  ASSIGN_OR_RETURN(Tensor keys, ReadVocabularyColumn(*this, entries, key_column, key_dtype));
  ASSIGN_OR_RETURN(Tensor values, ReadVocabularyColumn(*this, entries, value_column, value_dtype));
  return std::pair(std::move(keys), std::move(values));
}

}  // namespace graphtap
