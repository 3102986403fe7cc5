#include "reader/tables/value_columns.h"

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "base/text.h"

namespace graphtap {
namespace {

// A column of doubles then fills one huge page.
constexpr size_t kRowGroupRows = size_t{1} << 18;

// A tensor can be far larger than its record, so such rows are added only a few at a time.
constexpr size_t kDetailedRowsAtOnce = 64;

// In the order of ValueColumns::Common.
std::vector<ColumnType> CommonColumnTypes() {
  using enum ColumnType::Layout;
  return {{"run", kText},          {"tag", kText},      {"step", kInt64},
          {"wall_time", kFloat64}, {"value", kFloat64}, {"remainder", kInt16},
          {"kind", kText},         {"file", kText},     {"offset", kInt64}};
}

std::vector<std::string> DefaultColumnNames(std::span<const Kind> kinds) {
  KindSet wanted = kinds.empty() ? kEveryKind : 0;
  for (const Kind kind : kinds) wanted |= SetOf(kind);
  std::vector<std::string> names = {"run", "tag", "step", "wall_time", "value"};
  if ((wanted & SetOf(Kind::kScalar)) != 0) names.emplace_back("remainder");
  if (!std::has_single_bit(wanted)) names.emplace_back("kind");
  for (const DetailColumn& column : AllDetailColumns()) {
    if ((column.kinds & wanted) != 0) names.push_back(column.type.name);
  }
  return names;
}

template <typename T>
void FillEach(std::span<const Value> values, T Value::* member, ColumnBuilder& column) {
  T* out = column.Extend<T>(values.size());
  for (const Value& value : values) *out++ = value.*member;
}

// Other kinds leave the column null, and untouched for as long as no scalar comes.
template <typename T>
void FillScalars(std::span<const Value> values, T Value::* member, size_t first_row,
                 ColumnBuilder& column) {
  const auto is_scalar = [](const Value& value) { return value.kind == Kind::kScalar; };
  for (auto end = values.begin(); end != values.end();) {
    const auto start = std::find_if(end, values.end(), is_scalar);
    end = std::find_if_not(start, values.end(), is_scalar);
    if (start != end)
      FillEach({start, end}, member, column.SkipTo(first_row + (start - values.begin())));
  }
}

}  // namespace

absl::StatusOr<ValueColumns> ValueColumns::Create(std::span<const Kind> kinds,
                                                  std::span<const std::string> names) {
  if (names.empty()) return Create(kinds, DefaultColumnNames(kinds));
  std::vector<ColumnType> known = CommonColumnTypes();
  const size_t common_count = known.size();
  for (const DetailColumn& column : AllDetailColumns()) known.push_back(column.type);

  ColumnType type;
  std::vector<size_t> chosen;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(known, name, &ColumnType::name);
    if (found == known.end()) {
      const auto add_name = [](std::string* out, const ColumnType& column) { *out += column.name; };
      return InvalidArgument("'", name, "' is not one of the columns ",
                             absl::StrJoin(known, ", ", add_name));
    }
    if (std::ranges::count(names, name) > 1)
      return InvalidArgument("the column '", name, "' is named twice");
    type.children.push_back(*found);
    chosen.push_back(found - known.begin());
  }

  ValueColumns columns(std::move(type));
  columns.details_.resize(KindNames().size());
  for (size_t field = 0; field < chosen.size(); ++field) {
    if (chosen[field] < common_count) {
      columns.common_.emplace_back(static_cast<Common>(chosen[field]), field);
      continue;
    }
    const DetailColumn& detail = AllDetailColumns()[chosen[field] - common_count];
    for (size_t kind = 0; kind < columns.details_.size(); ++kind) {
      if (detail.is_for_summaries_too || (detail.kinds & SetOf(kind)) != 0)
        columns.details_[kind].emplace_back(&detail, field);
    }
  }
  return columns;
}

absl::Status ValueColumns::Add(const Batch& batch, std::span<const Value> values, RowsSink sink) {
  const bool has_details = common_.size() < type_.children.size();
  while (!values.empty()) {
    size_t count = std::min(values.size(), kRowGroupRows - table_.rows());
    if (has_details) {
      size_t detailed = 0;
      const auto is_past_limit = [&](const Value& value) {
        return value.kind != Kind::kScalar && ++detailed > kDetailedRowsAtOnce;
      };
      count = std::ranges::find_if(values.first(count), is_past_limit) - values.begin();
      FillDetails(values.first(count));
    }
    for (const auto& [which, field] : common_) FillCommon(which, batch, values.first(count), field);
    table_.EndStruct(count);
    values = values.subspan(count);
    if (table_.rows() == kRowGroupRows || table_.bytes() >= kRowGroupBytes)
      RETURN_IF_ERROR(Flush(sink));
  }
  return absl::OkStatus();
}

absl::Status ValueColumns::Flush(RowsSink sink) {
  if (table_.rows() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::shared_ptr<const ColumnData> rows, table_.Finish());
  return sink(std::move(rows));
}

void ValueColumns::FillCommon(Common which, const Batch& batch, std::span<const Value> values,
                              size_t field) {
  ColumnBuilder& column = table_.child(field);
  switch (which) {
    case Common::kRun:
      return column.AddCopies(ToValidUtf8(batch.run), values.size());
    case Common::kFile:
      return column.AddCopies(ToValidUtf8(batch.file), values.size());
    case Common::kTag:
      return column.AddTexts(values, &Value::tag);
    case Common::kKind:
      return column.AddTexts(values, [](const Value& value) { return KindName(value.kind); });
    case Common::kStep:
      return FillEach(values, &Value::step, column);
    case Common::kWallTime:
      return FillEach(values, &Value::wall_time, column);
    case Common::kOffset:
      return FillEach(values, &Value::offset, column);
    case Common::kValue:
      return FillScalars(values, &Value::scalar, table_.rows(), column);
    case Common::kRemainder:
      return FillScalars(values, &Value::remainder, table_.rows(), column);
  }
}

void ValueColumns::FillDetails(std::span<const Value> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].kind == Kind::kScalar && values[i].request_id.empty()) continue;
    DetailRow row(values[i]);
    for (const auto& [column, field] : details_[static_cast<size_t>(values[i].kind)])
      column->fill(row, DetailCell(&table_.child(field), table_.rows() + i));
  }
}

}  // namespace graphtap
