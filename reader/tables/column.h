// One column in Arrow's layout: its type, the builder of its rows, and the export of both.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "graphtap/reader/arrow.h"
#include "reader/tables/column_buffer.h"

namespace graphtap {

// A table is a column of kStruct.
struct ColumnType {
  enum Layout : uint8_t {
    kBool,
    kUint8,
    kInt16,
    kInt32,
    kInt64,
    kUint64,
    kFloat32,
    kFloat64,
    kText,
    kBytes,
    kList,
    kMap,
    kStruct
  };

  static ColumnType ListOf(std::string name, ColumnType item);
  static ColumnType MapOf(std::string name, ColumnType value);  // Its keys are text.

  void Export(ArrowSchema& out) const;

  std::string name;
  Layout layout = kStruct;
  std::vector<ColumnType> children;
  bool is_nullable = true;
};

// Finished rows. Each export shares them, and keeps them alive.
struct ColumnData {
  static void Export(const std::shared_ptr<const ColumnData>& data, ArrowArray& out);

  size_t rows = 0;
  size_t nulls = 0;
  size_t bytes = 0;  // With those of the children.
  std::vector<const void*> buffers;
  std::vector<std::shared_ptr<const ColumnData>> children;

  // What `buffers` point into.
  std::vector<ColumnBuffer> owned;
  std::shared_ptr<const void> zeros;
};

class ColumnBuilder {
 public:
  explicit ColumnBuilder(const ColumnType& type);

  // Makes the rows from here up to `row` null, so that the next one added is `row`.
  ColumnBuilder& SkipTo(size_t row) {
    if (row > rows_) AddNulls(row - rows_);
    return *this;
  }

  // T must be the type of the layout, with uint8_t for kBool. Extend() adds rows to be filled in.
  template <typename T>
  T* Extend(size_t count) {
    rows_ += count;
    return values_.Extend<T>(count);
  }
  template <typename T>
  void Add(T value) {
    *Extend<T>(1) = value;
  }

  // For a column of text, the bytes must be valid UTF-8. AddText() makes them so.
  void AddBytes(absl::string_view bytes) {
    std::copy(bytes.begin(), bytes.end(), values_.Extend(bytes.size()));
    EndRowAt(values_.size());
  }
  void AddText(absl::string_view text);
  void AddCopies(absl::string_view bytes, size_t count);

  // Like AddText() for the text of each item, but checks them all at once if they are ASCII.
  void AddTexts(const auto& items, const auto& text_of) {
    size_t total = 0;
    for (const auto& item : items) total += std::invoke(text_of, item).size();
    const size_t start = values_.size();
    char* const first = values_.Extend(total);
    auto* ends = offsets_.Extend<int32_t>(items.size());
    size_t size = 0;
    for (const auto& item : items) {
      const absl::string_view text = std::invoke(text_of, item);
      size += text.copy(first + size, text.size());
      *ends++ = static_cast<int32_t>(start + size);
    }
    if (IsAscii({first, total})) {
      rows_ += items.size();
      return;
    }
    values_.Retract(total);
    offsets_.Retract(items.size() * sizeof(int32_t));
    for (const auto& item : items) AddText(std::invoke(text_of, item));
  }

  // A list's or a map's row is what was added to its items since the last row.
  ColumnBuilder& items() { return children_[0]; }
  void EndList() { EndRowAt(items().rows_); }

  // Adds an entry to a map, and returns the column to add its value to.
  ColumnBuilder& AddKey(absl::string_view key);

  // A struct's field, ready for the struct's next row. A field that is given nothing is null.
  ColumnBuilder& field(size_t index) { return children_[index].SkipTo(rows_); }
  void EndStruct(size_t count = 1) { rows_ += count; }

  // The same field, as far as it has got.
  ColumnBuilder& child(size_t index) { return children_[index]; }

  size_t rows() const { return rows_; }
  size_t bytes() const;

  // Takes the rows, and leaves the builder empty.
  absl::StatusOr<std::shared_ptr<const ColumnData>> Finish();

 private:
  void EndRowAt(size_t end) {
    *offsets_.Extend<int32_t>(1) = static_cast<int32_t>(end);
    ++rows_;
  }
  static bool IsAscii(absl::string_view text);
  void Reset();
  void AddNulls(size_t count);
  size_t CountLongest() const;
  ColumnBuffer MakeValidity() const;
  absl::StatusOr<std::shared_ptr<const ColumnData>> FinishAt(
      size_t rows, const std::shared_ptr<const void>& zeros);

  ColumnType::Layout layout_;
  size_t rows_ = 0;
  ColumnBuffer offsets_;
  ColumnBuffer values_;
  std::vector<std::pair<size_t, size_t>> null_ranges_;  // The first row and the count.
  std::vector<ColumnBuilder> children_;
};

}  // namespace graphtap
