// One data file, whatever its format, as rows of named fields.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/config/stream_config.h"

namespace graphtap {

// A field of the data, as some column wants it read.
struct DataField {
  std::string name;
  DType dtype = DType::kDouble;    // Or kInt64, or kString.
  std::optional<Tensor> fallback;  // A scalar, for a row that lacks the field.
  std::optional<Shape> shape;
};

// Where the next row starts.
struct FilePosition {
  uint64_t offset = 0;
  int64_t line = 0;  // How many lines, records or array rows come before it.
};

struct Row {
  std::vector<Tensor> cells;  // One for each field. It has no value if the row lacks the field.
  int64_t line = 0;           // From 1.
  std::string problem;        // Why it is a bad row, if it is.
};

class RowFile {
 public:
  virtual ~RowFile() = default;

  // Returns false if there is no further whole row. An error is about the file and not one row.
  virtual absl::StatusOr<bool> Next(Row& row) = 0;

  virtual FilePosition position() const = 0;
};

struct RowFileOptions {
  std::span<const DataField> fields;  // Must outlive the file.
  FilePosition start;
  bool may_grow = false;  // If so, a row that is cut off may yet be completed.
};

absl::StatusOr<std::unique_ptr<RowFile>> OpenCsv(const std::string& path, const CsvOptions& csv,
                                                 const RowFileOptions& options);
absl::StatusOr<std::unique_ptr<RowFile>> OpenExamples(const std::string& path,
                                                      const RowFileOptions& options);

// Each pair is a field's name and its .npy file, whose first dimension counts the rows.
absl::StatusOr<std::unique_ptr<RowFile>> OpenArrays(
    const std::vector<std::pair<std::string, std::string>>& arrays, const RowFileOptions& options);

// An error that shows what was asked for, and what there is.
absl::Status UnknownFeature(absl::string_view wanted, absl::string_view where,
                            const std::vector<std::string>& present);

// Gives `cell` the field's dtype and shape, or its fallback. An error makes the row a bad one.
absl::Status Conform(const DataField& field, Tensor& cell);

}  // namespace graphtap
