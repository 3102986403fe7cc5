// DecodeCSV, which turns lines of text into one tensor for each column.

#include "base/text.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/text/strings.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

constexpr Types<float, double, int32_t, int64_t, std::string> kCsvTypes;

std::string QuotedCsv(absl::string_view text) {
  constexpr size_t kShownBytes = 200;
  return absl::StrCat("'", EscapeControls(text.substr(0, kShownBytes)), "'");
}

// The fields of one line, in RFC 4180's form.
class CsvLine {
 public:
  CsvLine(absl::string_view line, char delimiter, bool has_quotes)
      : rest_(line), delimiter_(delimiter), has_quotes_(has_quotes) {}

  // Sets `field` to the next one, or returns false if there is none.
  absl::StatusOr<bool> Next(std::string& field) {
    field.clear();
    if (rest_.empty()) return std::exchange(follows_delimiter_, false);
    // As in TensorFlow, line breaks are passed over before a field, and are an error within one.
    rest_.remove_prefix(std::min(rest_.find_first_not_of("\r\n"), rest_.size()));
    follows_delimiter_ = false;
    if (rest_.empty()) return false;
    RETURN_IF_ERROR(has_quotes_ && rest_[0] == '"' ? TakeQuoted(field) : TakePlain(field));
    follows_delimiter_ = !rest_.empty();
    if (follows_delimiter_) rest_.remove_prefix(1);
    return true;
  }

 private:
  absl::Status TakePlain(std::string& field) {
    field = std::string(rest_.substr(0, rest_.find(delimiter_)));
    rest_.remove_prefix(field.size());
    if (field.find_first_of(has_quotes_ ? "\r\n\"" : "\r\n") == std::string::npos) {
      return absl::OkStatus();
    }
    return InvalidArgument("Unquoted fields cannot have quotes/CRLFs inside: ", QuotedCsv(field));
  }

  absl::Status TakeQuoted(std::string& field) {
    const absl::string_view start = rest_;
    for (size_t end = rest_.find('"', 1); end != absl::string_view::npos;
         end = rest_.find('"', 1)) {
      field.append(rest_.data() + 1, end - 1);
      rest_.remove_prefix(end + 1);
      if (rest_.empty() || rest_[0] == delimiter_) return absl::OkStatus();
      if (rest_[0] != '"') break;
      field += '"';
    }
    return InvalidArgument("Quoted field has to end with quote followed by delim or end: ",
                           QuotedCsv(start));
  }

  absl::string_view rest_;
  const char delimiter_;
  const bool has_quotes_;
  bool follows_delimiter_ = false;
};

bool StoreCsvField(const std::string& field, Tensor& column, int64_t record) {
  bool is_valid = true;
  Dispatch(kCsvTypes, column.dtype(), [&]<typename T>() {
    T& value = column.mutable_values<T>()[record];
    if constexpr (std::is_same_v<T, std::string>) {
      value = field;
    } else {
      is_valid = ParseNumber(field, value);
    }
  });
  return is_valid;
}

struct CsvDecoder {
  // Sets `fields` to those that are wanted. There must be as many as it has room for.
  absl::Status Split(absl::string_view text, int64_t record, std::span<std::string> fields) const {
    CsvLine line(text, delimiter, has_quotes);
    std::string field;
    size_t count = 0;
    for (int64_t column = 0; selected.empty() || count < selected.size(); ++column) {
      ASSIGN_OR_RETURN(const bool has_field, line.Next(field));
      if (!has_field) break;
      if (!selected.empty() && selected[count] != column) continue;
      if (count < fields.size()) fields[count].swap(field);
      ++count;
    }
    if (count == fields.size()) return absl::OkStatus();
    return InvalidArgument("Expect ", fields.size(), " fields but have ", count, " in record ",
                           record, ": ", QuotedCsv(text));
  }

  absl::Status Compute(KernelContext& context) const {
    const Tensor& records = context.input(0);
    const int count = context.input_count() - 1;
    std::vector<Tensor*> columns(count);
    for (int i = 0; i < count; ++i) {
      if (context.input(1 + i).size() > 1) {
        return InvalidArgument("There should only be 1 default per field but field ", i, " has ",
                               context.input(1 + i).size());
      }
      ASSIGN_OR_RETURN(columns[i], context.AllocateOutput(i, records.shape()));
    }
    std::vector<std::string> fields(count);
    TextBudget budget;
    for (int64_t record = 0; record < records.size(); ++record) {
      RETURN_IF_ERROR(Split(records.values<std::string>()[record], record, fields));
      for (int i = 0; i < count; ++i) {
        const Tensor& fallback = context.input(1 + i);
        if (fields[i].empty() || fields[i] == missing) {
          if (fallback.size() == 0) {
            return InvalidArgument("Field ", i, " is required but missing in record ", record, "!");
          }
          CopyElements(fallback, 0, *columns[i], record, 1);
        } else if (!StoreCsvField(fields[i], *columns[i], record)) {
          return InvalidArgument("Field ", i, " in record ", record, " is not a valid ",
                                 DTypeName(fallback.dtype()), ": ", QuotedCsv(fields[i]));
        }
        if (fallback.dtype() != DType::kString) continue;
        RETURN_IF_ERROR(budget.Spend(columns[i]->values<std::string>()[record].size()));
      }
    }
    return absl::OkStatus();
  }

  char delimiter;
  bool has_quotes;
  std::string missing;
  std::vector<int64_t> selected;  // If this is empty, every column is wanted.
};

KernelOr CreateDecodeCsv(const KernelSetup& setup) {
  const Node& node = setup.node;
  for (const OutputType& output : node.outputs) {
    if (!IsOneOf(kCsvTypes, output.dtype)) return NoKernelFor(output.dtype);
  }
  const auto delimiter = node.Get<std::string>("field_delim");
  if (delimiter.size() != 1) {
    return InvalidArgument("field_delim must be one byte, not ", QuotedCsv(delimiter));
  }
  const auto selected = node.Get<std::vector<int64_t>>("select_cols");
  if (!selected.empty() &&
      (selected.size() != node.outputs.size() || selected[0] < 0 ||
       std::ranges::adjacent_find(selected, std::greater_equal()) != selected.end())) {
    return InvalidArgument("select_cols must be ", node.outputs.size(), " rising columns, not ",
                           IndexText(selected));
  }
  const CsvDecoder decoder{delimiter[0], node.Get<bool>("use_quote_delim"),
                           node.Get<std::string>("na_value"), selected};
  return MakeKernel([decoder](KernelContext& context) { return decoder.Compute(context); });
}

}  // namespace

void RegisterCsvOp(Registry& registry) {
  registry.Add(
      PureOp("DecodeCSV(records: string, record_defaults: OUT_TYPE...) -> "
             "(output: OUT_TYPE...); use_quote_delim=true, na_value='', select_cols: ints?")
          .Attr("field_delim", std::string(","))
          .NeedsRealInputs(),
      CreateDecodeCsv);
}

}  // namespace graphtap
