#include "base/status.h"
#include "daemon/data/row_file.h"
#include "graphtap/runtime/npy.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

class ArrayFile final : public RowFile {
 public:
  ArrayFile(std::vector<Tensor> arrays, int64_t next) : arrays_(std::move(arrays)), next_(next) {}

  absl::StatusOr<bool> Next(Row& row) override {
    if (next_ >= arrays_[0].dim(0)) return false;
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const Shape& shape = arrays_[i].shape();
      Tensor& cell = row.cells[i];
      ASSIGN_OR_RETURN(cell,
                       Tensor::Allocate(arrays_[i].dtype(), {shape.begin() + 1, shape.end()}));
      CopyElements(arrays_[i], next_ * cell.size(), cell, 0, cell.size());
    }
    row.line = ++next_;
    return true;
  }

  FilePosition position() const override { return {.line = next_}; }

 private:
  const std::vector<Tensor> arrays_;  // One for each field.
  int64_t next_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowFile>> OpenArrays(
    const std::vector<std::pair<std::string, std::string>>& arrays, const RowFileOptions& options) {
  std::vector<std::string> names;
  std::vector<Tensor> loaded;
  for (const auto& [name, path] : arrays) {
    names.push_back(name);
    ASSIGN_OR_RETURN(loaded.emplace_back(), ReadNpy(path));
    if (loaded.back().rank() == 0)
      return InvalidArgument(path, " holds a scalar, which has no rows");
    if (loaded.back().dim(0) != loaded[0].dim(0)) {
      return InvalidArgument(path, " has ", loaded.back().dim(0), " rows, and ", arrays[0].second,
                             " has ", loaded[0].dim(0));
    }
  }
  std::vector<Tensor> by_field;
  for (const DataField& field : options.fields) {
    const auto name = std::ranges::find(names, field.name);
    if (name == names.end()) return UnknownFeature(field.name, "the .npy input", names);
    by_field.push_back(loaded[name - names.begin()]);
  }
  return std::make_unique<ArrayFile>(std::move(by_field), options.start.line);
}

}  // namespace graphtap
