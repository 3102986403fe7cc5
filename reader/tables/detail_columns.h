// The columns that only some kinds of value have, and that are filled one value at a time.
#pragma once

#include <optional>
#include <vector>

#include "graphtap/reader/contents.h"
#include "reader/tables/column.h"

namespace graphtap {

using KindSet = uint32_t;

template <typename... Kinds>
constexpr KindSet SetOf(Kinds... kinds) {
  return ((KindSet{1} << static_cast<int>(kinds)) | ...);
}

inline constexpr KindSet kEveryKind = ~KindSet{0};

// A value on its way into a table. It decodes once what several columns need.
class DetailRow {
 public:
  explicit DetailRow(const Value& value) : value(value) {}

  // These return an empty one if the value has none.
  const RequestInfo& request();
  const Histogram& histogram();
  const RequestContext& context();  // Also empty if several requests share the value.

  const Value& value;

 private:
  std::optional<RequestInfo> request_;
  std::optional<Histogram> histogram_;
  std::optional<RequestContext> context_;
};

// One field of a table's next row. A field that is never asked for its column stays null.
class DetailCell {
 public:
  DetailCell(ColumnBuilder* column, size_t row) : column_(*column), row_(row) {}
  ColumnBuilder& operator*() const { return column_.SkipTo(row_); }
  ColumnBuilder* operator->() const { return &**this; }

 private:
  ColumnBuilder& column_;
  size_t row_;
};

struct DetailColumn {
  ColumnType type;
  KindSet kinds = 0;  // A table that may hold one of these has the column by default.
  void (*fill)(DetailRow&, DetailCell) = nullptr;
  bool is_for_summaries_too = false;  // Values of the other kinds may have it as well.
};

const std::vector<DetailColumn>& AllDetailColumns();

}  // namespace graphtap
