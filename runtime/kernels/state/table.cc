#include "runtime/kernels/state/table.h"

#include "base/status.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {
namespace {

absl::string_view BytesOf(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::kString) return tensor.values<std::string>()[index];
  const size_t size = ElementBytes(tensor.dtype());
  return {tensor.data() + index * size, size};
}

std::string ShowElement(const Tensor& tensor, int64_t index) {
  std::string text;
  if (const auto element = Extracted(tensor, {index}, {}); element.ok()) {
    AppendEdgeElements(*element, -1, text);
  }
  return text;
}

// Returns a tensor of `capacity` rows that starts with the first `count` of `rows`.
absl::StatusOr<Tensor> Resized(const Tensor& rows, int64_t count, int64_t capacity, DType dtype,
                               Shape row_shape) {
  row_shape.insert(row_shape.begin(), capacity);
  ASSIGN_OR_RETURN(Tensor resized, Tensor::Allocate(dtype, row_shape));
  if (count > 0) CopyElements(rows, 0, resized, 0, count * Product(row_shape, 1));
  return resized;
}

}  // namespace

absl::StatusOr<Shape> Table::ShapeOfValues(const Tensor& keys, DType value_dtype) const {
  if (keys.dtype() != spec_.key_dtype || value_dtype != spec_.value_dtype) {
    return InvalidArgument("the table maps ", DTypeName(spec_.key_dtype), " to ",
                           DTypeName(spec_.value_dtype), ", not ", DTypeName(keys.dtype()), " to ",
                           DTypeName(value_dtype));
  }
  Shape shape = keys.shape();
  shape.insert(shape.end(), spec_.value_shape.begin(), spec_.value_shape.end());
  return shape;
}

absl::Status Table::CheckEntries(const Tensor& keys, const Tensor& values) const {
  ASSIGN_OR_RETURN(const Shape shape, ShapeOfValues(keys, values.dtype()));
  if (values.shape() == shape) return absl::OkStatus();
  return InvalidArgument("Expected shape ", ShapeText(shape), " for value, got ",
                         ShapeText(values.shape()));
}

absl::Status Table::CheckIsMutable() const {
  if (spec_.is_mutable) return absl::OkStatus();
  return absl::UnimplementedError("a HashTable cannot change once it is initialized");
}

absl::StatusOr<Tensor> Table::Find(const Tensor& keys, const Tensor& fallback) const {
  ASSIGN_OR_RETURN(const Shape shape, ShapeOfValues(keys, fallback.dtype()));
  if (fallback.shape() != spec_.value_shape && fallback.shape() != shape) {
    return InvalidArgument("Expected shape ", ShapeText(spec_.value_shape), " or ",
                           ShapeText(shape), " for default value, got ",
                           ShapeText(fallback.shape()));
  }
  const int64_t width = Product(spec_.value_shape);
  // As in TensorFlow, a table that is not mutable uses only the first of several fallbacks.
  const int64_t fallback_stride = spec_.is_mutable && fallback.shape() == shape ? width : 0;
  ASSIGN_OR_RETURN(Tensor found, Tensor::Allocate(spec_.value_dtype, shape));
  const ReaderLock lock(mutex_);
  if (!is_ready_) return absl::FailedPreconditionError("Table not initialized.");
  for (int64_t i = 0; i < keys.size(); ++i) {
    if (const auto row = rows_.find(BytesOf(keys, i)); row != rows_.end()) {
      CopyElements(values_, row->second * width, found, i * width, width);
    } else {
      CopyElements(fallback, i * fallback_stride, found, i * width, width);
    }
  }
  return found;
}

absl::Status Table::Reserve(int64_t count) {
  if (count <= keys_.size()) return absl::OkStatus();
  if (count > kMaxEntries) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a table may hold at most ", kMaxEntries, " entries"));
  }
  const int64_t used = std::ssize(rows_);
  const int64_t capacity = std::clamp(2 * keys_.size(), count, kMaxEntries);
  ASSIGN_OR_RETURN(values_, Resized(values_, used, capacity, spec_.value_dtype, spec_.value_shape));
  ASSIGN_OR_RETURN(keys_, Resized(keys_, used, capacity, spec_.key_dtype, {}));
  return absl::OkStatus();
}

absl::Status Table::Add(const Tensor& keys, const Tensor& values) {
  RETURN_IF_ERROR(Reserve(std::ssize(rows_) + keys.size()));
  const int64_t width = Product(spec_.value_shape);
  for (int64_t i = 0; i < keys.size(); ++i) {
    const auto [entry, is_new] = rows_.try_emplace(BytesOf(keys, i), std::ssize(rows_));
    const int64_t row = entry->second;
    if (!is_new && !spec_.is_mutable && BytesOf(values_, row) != BytesOf(values, i)) {
      rows_.clear();
      return absl::FailedPreconditionError(absl::StrCat(
          "HashTable has same key for different value. Key ", ShowElement(keys, i), " has ",
          ShowElement(values_, row), " and trying to add value ", ShowElement(values, i)));
    }
    CopyElements(keys, i, keys_, row, 1);
    CopyElements(values, i * width, values_, row * width, width);
  }
  return absl::OkStatus();
}

absl::Status Table::Import(const Tensor& keys, const Tensor& values) {
  RETURN_IF_ERROR(CheckEntries(keys, values));
  if (keys.size() == 0 && !spec_.is_mutable) {
    return InvalidArgument("keys and values cannot be empty tensors.");
  }
  const WriterLock lock(mutex_);
  if (is_ready_ && !spec_.is_mutable) {
    // An initializer may run twice. Like TensorFlow, this compares only the sizes.
    if (keys.size() == std::ssize(rows_)) return absl::OkStatus();
    return absl::FailedPreconditionError("Table was already initialized with different data.");
  }
  rows_.clear();
  RETURN_IF_ERROR(Add(keys, values));
  is_ready_ = true;
  return absl::OkStatus();
}

absl::Status Table::Insert(const Tensor& keys, const Tensor& values) {
  RETURN_IF_ERROR(CheckEntries(keys, values));
  RETURN_IF_ERROR(CheckIsMutable());
  const WriterLock lock(mutex_);
  return Add(keys, values);
}

absl::Status Table::Remove(const Tensor& keys) {
  RETURN_IF_ERROR(ShapeOfValues(keys, spec_.value_dtype).status());
  RETURN_IF_ERROR(CheckIsMutable());
  const int64_t width = Product(spec_.value_shape);
  const WriterLock lock(mutex_);
  for (int64_t i = 0; i < keys.size(); ++i) {
    const auto removed = rows_.extract(BytesOf(keys, i));
    const int64_t last = std::ssize(rows_);
    if (removed.empty() || removed.mapped() == last) continue;
    // The last row fills the hole.
    const int64_t hole = removed.mapped();
    CopyElements(keys_, last, keys_, hole, 1);
    CopyElements(values_, last * width, values_, hole * width, width);
    rows_[BytesOf(keys_, hole)] = hole;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::pair<Tensor, Tensor>> Table::Export() const {
  const ReaderLock lock(mutex_);
  if (!is_ready_) return absl::AbortedError("HashTable is not initialized.");
  const int64_t count = std::ssize(rows_);
  ASSIGN_OR_RETURN(Tensor keys, Resized(keys_, count, count, spec_.key_dtype, {}));
  ASSIGN_OR_RETURN(Tensor values,
                   Resized(values_, count, count, spec_.value_dtype, spec_.value_shape));
  return std::pair(std::move(keys), std::move(values));
}

absl::StatusOr<std::vector<Tensor>> Table::Save() const {
  if (!spec_.is_mutable) return std::vector<Tensor>();
  ASSIGN_OR_RETURN(const auto entries, Export());
  return std::vector{entries.first, entries.second};
}

absl::Status Table::Restore(std::span<const Tensor> state) {
  if (state.size() != 2) return InvalidArgument("a table needs keys and values");
  RETURN_IF_ERROR(CheckIsMutable());
  return Import(state[0], state[1]);
}

int64_t Table::size() const {
  const ReaderLock lock(mutex_);
  return std::ssize(rows_);
}

bool Table::is_ready() const {
  const ReaderLock lock(mutex_);
  return is_ready_;
}

}  // namespace graphtap
