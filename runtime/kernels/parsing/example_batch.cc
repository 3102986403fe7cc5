#include "runtime/kernels/parsing/example_batch.h"

#include <absl/container/flat_hash_map.h>

#include "base/status.h"
#include "base/text.h"
#include "graphtap/proto/example.pb.h"
#include "runtime/graph/protobuf_versions.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

using Feature = proto::Example::Feature;

// One feature of one record.
struct Cell {
  DType dtype() const {
    if (feature->has_bytes_list()) return DType::kString;
    return feature->has_float_list() ? DType::kFloat : DType::kInt64;
  }

  int64_t size() const {
    return feature->bytes_list().value_size() + feature->float_list().value_size() +
           feature->int64_list().value_size();
  }

  void CopyTo(Tensor& tensor, int64_t offset) const {
    const auto copy = [&]<typename List>(const List& list) {
      std::copy(list.begin(), list.end(),
                tensor.mutable_values<typename List::value_type>().begin() + offset);
    };
    if (feature->has_bytes_list()) copy(feature->bytes_list().value());
    if (feature->has_float_list()) copy(feature->float_list().value());
    if (feature->has_int64_list()) copy(feature->int64_list().value());
  }

  int64_t record;
  const Feature* feature;
};

// One feature list of one record.
struct ListCell {
  int64_t record;
  const proto::SequenceExample::FeatureList* list;
};

absl::Status NotAnExample(const std::string& record) {
  constexpr size_t kShownBytes = 200;
  return InvalidArgument("Could not parse example input, value: '",
                         EscapeControls(record.substr(0, kShownBytes)), "'");
}

}  // namespace

struct ExampleBatch::Contents {
  static absl::StatusOr<std::unique_ptr<Contents>> Create(const Tensor& records,
                                                          std::span<const std::string> names) {
    if (records.rank() > 1) {
      return InvalidArgument("Expected serialized to be a scalar or vector, got shape: ",
                             ShapeText(records.shape()));
    }
    if (!names.empty() && std::ssize(names) != records.size()) {
      return InvalidArgument("Expected names have the same shape as serialized");
    }
    auto contents = std::make_unique<Contents>();
    contents->record_count = records.size();
    contents->names = names;
    return contents;
  }

  void Add(int64_t record, const proto::Example::Features& features) {
    for (const auto& entry : features.feature()) {
      if (entry.value().kind_case() == Feature::KIND_NOT_SET) continue;
      std::vector<Cell>& column = cells[entry.key()];
      // As in any map, the last entry for a key counts.
      if (!column.empty() && column.back().record == record) column.pop_back();
      column.push_back({record, &entry.value()});
    }
  }

  absl::string_view NameOf(int64_t record) const {
    return names.empty() ? absl::string_view("<unknown>") : names[record];
  }

  absl::Status Reject(const std::string& key, const Cell& cell, absl::string_view why) const {
    return InvalidArgument("Name: ", NameOf(cell.record), ", Key: ", key, ", Index: ", cell.record,
                           ".  ", why);
  }

  absl::Status CheckDType(const std::string& key, const Cell& cell, DType dtype) const {
    if (cell.dtype() == dtype) return absl::OkStatus();
    return Reject(key, cell,
                  absl::StrCat("Data types don't match. Data type: ", DTypeName(cell.dtype()),
                               " but expected type: ", DTypeName(dtype)));
  }

  // Returns a feature's cells, in the order of the records.
  absl::StatusOr<std::span<const Cell>> Find(const std::string& key, DType dtype) const {
    const auto found = cells.find(key);
    if (found == cells.end()) return std::span<const Cell>();
    for (const Cell& cell : found->second) RETURN_IF_ERROR(CheckDType(key, cell, dtype));
    return found->second;
  }

  int64_t record_count;
  std::span<const std::string> names;
  google::protobuf::Arena arena;
  absl::flat_hash_map<absl::string_view, std::vector<Cell>> cells;
  absl::flat_hash_map<absl::string_view, std::vector<ListCell>> lists;
};

ExampleBatch::ExampleBatch(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
ExampleBatch::ExampleBatch(ExampleBatch&&) noexcept = default;
ExampleBatch::~ExampleBatch() = default;

absl::StatusOr<ExampleBatch> ExampleBatch::Parse(const Tensor& records,
                                                 std::span<const std::string> names) {
  ASSIGN_OR_RETURN(std::unique_ptr<Contents> contents, Contents::Create(records, names));
  for (int64_t i = 0; i < records.size(); ++i) {
    const std::string& record = records.values<std::string>()[i];
    auto& example = NewOnArena<proto::Example>(contents->arena);
    if (!example.ParseFromString(record)) return NotAnExample(record);
    contents->Add(i, example.features());
  }
  return ExampleBatch(std::move(contents));
}

absl::StatusOr<ExampleBatch> ExampleBatch::ParseSequences(const Tensor& records,
                                                          std::span<const std::string> names) {
  ASSIGN_OR_RETURN(std::unique_ptr<Contents> contents, Contents::Create(records, names));
  for (int64_t i = 0; i < records.size(); ++i) {
    const std::string& record = records.values<std::string>()[i];
    auto& example = NewOnArena<proto::SequenceExample>(contents->arena);
    if (!example.ParseFromString(record)) return NotAnExample(record);
    contents->Add(i, example.context());
    for (const auto& entry : example.feature_lists().feature_list()) {
      std::vector<ListCell>& column = contents->lists[entry.key()];
      if (!column.empty() && column.back().record == i) column.pop_back();
      column.push_back({i, &entry.value()});
    }
  }
  return ExampleBatch(std::move(contents));
}

absl::StatusOr<ExampleBatch::Ragged> ExampleBatch::ReadRagged(const std::string& key,
                                                              DType dtype) const {
  ASSIGN_OR_RETURN(const auto cells, contents_->Find(key, dtype));
  Ragged ragged{.ends = std::vector<int64_t>(contents_->record_count)};
  for (const Cell& cell : cells) ragged.ends[cell.record] = cell.size();
  int64_t total = 0;
  for (int64_t& end : ragged.ends) end = total += end;
  ASSIGN_OR_RETURN(ragged.values, Tensor::Allocate(dtype, {total}));
  for (const Cell& cell : cells) cell.CopyTo(ragged.values, ragged.ends[cell.record] - cell.size());
  return ragged;
}

absl::StatusOr<Tensor> ExampleBatch::ReadFixed(const std::string& key, const Shape& shape,
                                               const Tensor& fallback) const {
  const DType dtype = fallback.dtype();
  if (fallback.size() > 0 && fallback.shape() != shape) {
    return InvalidArgument("the default for '", key, "' has shape ", ShapeText(fallback.shape()),
                           ", which is not compatible with ", ShapeText(shape));
  }
  ASSIGN_OR_RETURN(auto cells, contents_->Find(key, dtype));
  Shape batch_shape = shape;
  batch_shape.insert(batch_shape.begin(), contents_->record_count);
  ASSIGN_OR_RETURN(Tensor batch, Tensor::Allocate(dtype, batch_shape));
  const int64_t width = Product(shape);
  for (int64_t record = 0; record < contents_->record_count; ++record) {
    if (cells.empty() || cells[0].record != record) {
      if (fallback.size() == 0) {
        return InvalidArgument("Name: ", contents_->NameOf(record), ", Feature: ", key,
                               " (data type: ", DTypeName(dtype),
                               ") is required but could not be found.");
      }
      CopyElements(fallback, 0, batch, record * width, width);
      continue;
    }
    if (cells[0].size() != width) {
      return contents_->Reject(key, cells[0],
                               absl::StrCat("Number of ", DTypeName(dtype),
                                            " values != expected.  Values size: ", cells[0].size(),
                                            " but output shape: ", ShapeText(shape)));
    }
    cells[0].CopyTo(batch, record * width);
    cells = cells.subspan(1);
  }
  return batch;
}

absl::StatusOr<Tensor> ExampleBatch::ReadPadded(const std::string& key, const Shape& shape,
                                                const Tensor& padding) const {
  if (padding.size() != 1) {
    return InvalidArgument("the default for '", key, "' must be one element to pad with, not ",
                           ShapeText(padding.shape()));
  }
  ASSIGN_OR_RETURN(const auto cells, contents_->Find(key, padding.dtype()));
  ASSIGN_OR_RETURN(const int64_t stride, CountElements(Shape(shape.begin() + 1, shape.end())));
  int64_t width = 0;
  for (const Cell& cell : cells) {
    width = std::max(width, cell.size());
    if (cell.size() == 0 || (stride > 0 && cell.size() % stride == 0)) continue;
    return contents_->Reject(
        key, cell,
        absl::StrCat("Number of values is not a multiple of stride length. Saw ", cell.size(),
                     " values but output shape is: ", ShapeText(shape)));
  }
  Shape batch_shape = shape;
  batch_shape[0] = width == 0 ? 0 : width / stride;
  batch_shape.insert(batch_shape.begin(), contents_->record_count);
  ASSIGN_OR_RETURN(Tensor batch, Tensor::Allocate(padding.dtype(), batch_shape));
  CopyBlock({batch.size()}, padding, {0, {0}}, batch, {0, {1}});
  for (const Cell& cell : cells) cell.CopyTo(batch, cell.record * width);
  return batch;
}

absl::StatusOr<ExampleBatch::Steps> ExampleBatch::ReadSteps(const std::string& key, DType dtype,
                                                            bool is_required) const {
  std::span<const ListCell> lists;
  if (const auto found = contents_->lists.find(key); found != contents_->lists.end()) {
    lists = found->second;
  }
  Steps steps;
  std::vector<Cell> cells;
  for (int64_t record = 0; record < contents_->record_count; ++record) {
    if (!lists.empty() && lists[0].record == record) {
      for (const Feature& feature : lists[0].list->feature()) {
        const Cell& cell = cells.emplace_back(Cell{record, &feature});
        steps.by_step.push_back(steps.by_step.back() + cell.size());
        if (feature.kind_case() == Feature::KIND_NOT_SET) continue;
        RETURN_IF_ERROR(contents_->CheckDType(key, cell, dtype));
      }
      lists = lists.subspan(1);
    } else if (is_required) {
      return InvalidArgument("Name: ", contents_->NameOf(record), ", Feature list '", key,
                             "' is required but could not be found in record ", record);
    }
    steps.by_record.push_back(std::ssize(cells));
  }
  ASSIGN_OR_RETURN(steps.values, Tensor::Allocate(dtype, {steps.by_step.back()}));
  for (size_t i = 0; i < cells.size(); ++i) cells[i].CopyTo(steps.values, steps.by_step[i]);
  return steps;
}

}  // namespace graphtap
