#include "runtime/tensor/copy.h"

#include <cstring>
#include <numeric>

#include "base/status.h"
#include "runtime/tensor/buffer_pool.h"
#include "runtime/tensor/device_storage.h"
#include "runtime/tensor/strided_walk.h"

namespace graphtap {
namespace {

template <size_t kBytes>
struct Bits {
  std::array<char, kBytes> bytes;
};

template <typename T>
void CopyRow(const T* from, T* to, CopyAxis axis) {
  if (axis.from_stride == 1 && axis.to_stride == 1) {
    std::copy_n(from, axis.size, to);
  } else if (axis.from_stride == 0 && axis.to_stride == 1) {
    std::fill_n(to, axis.size, T(*from));
  } else {
    for (int64_t i = 0; i < axis.size; ++i) to[i * axis.to_stride] = from[i * axis.from_stride];
  }
}

// A row of a few elements costs more to start than to copy, so then the loops change places.
template <typename T>
void CopyRows(const T* from, T* to, CopyAxis rows, CopyAxis columns) {
  constexpr int64_t kShortRow = 4;
  constexpr int64_t kRowsAtOnce = 512;
  if (columns.size > kShortRow || rows.size <= columns.size) {
    for (int64_t i = 0; i < rows.size; ++i)
      CopyRow(from + i * rows.from_stride, to + i * rows.to_stride, columns);
    return;
  }
  for (int64_t first = 0; first < rows.size; first += kRowsAtOnce) {
    for (int64_t i = 0; i < columns.size; ++i) {
      CopyRow(from + first * rows.from_stride + i * columns.from_stride,
              to + first * rows.to_stride + i * columns.to_stride,
              {std::min(rows.size - first, kRowsAtOnce), rows.from_stride, rows.to_stride});
    }
  }
}

// Every CPU has vectors of four words, and wider ones would only wait longer for memory.
void TransposeFourByFour(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  using Four [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = float;
  const auto read = [&](int i) { return *reinterpret_cast<const Four*>(from + i * from_stride); };
  const auto write = [&](int i, Four row) { *reinterpret_cast<Four*>(to + i * to_stride) = row; };
  const Four low01 = __builtin_shufflevector(read(0), read(1), 0, 4, 1, 5);
  const Four high01 = __builtin_shufflevector(read(0), read(1), 2, 6, 3, 7);
  const Four low23 = __builtin_shufflevector(read(2), read(3), 0, 4, 1, 5);
  const Four high23 = __builtin_shufflevector(read(2), read(3), 2, 6, 3, 7);
  write(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
  write(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
  write(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
  write(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
}

template <typename T>
void CopyPlane(const char* from, char* to, CopyAxis rows, CopyAxis columns) {
  const auto* const source = reinterpret_cast<const T*>(from);
  if constexpr (std::is_same_v<T, float>) {
    CopyFloats(source, reinterpret_cast<T*>(to), rows, columns);
  } else {
    CopyRows(source, reinterpret_cast<T*>(to), rows, columns);
  }
}

auto ChooseCopy(DType dtype) {
  if (dtype == DType::kString) return &CopyPlane<std::string>;
  if (dtype == DType::kResource || dtype == DType::kVariant) return &CopyPlane<Handle>;
  switch (ElementBytes(dtype)) {
    case 1:
      return &CopyPlane<uint8_t>;
    case 2:
      return &CopyPlane<uint16_t>;
    case 4:
      return &CopyPlane<float>;
    case 8:
      return &CopyPlane<uint64_t>;
    default:
      return &CopyPlane<Bits<16>>;
  }
}

// Returns the fewest axes that cover a block, from the one whose writes are nearest together.
absl::InlinedVector<CopyAxis, 6> JoinAxes(const Shape& shape, const Shape& from, const Shape& to) {
  absl::InlinedVector<CopyAxis, 6> axes;
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    if (!axes.empty() && from[i] == axes.back().from_stride * axes.back().size &&
        to[i] == axes.back().to_stride * axes.back().size) {
      axes.back().size *= shape[i];
    } else {
      axes.push_back({shape[i], from[i], to[i]});
    }
  }
  std::ranges::sort(axes, {}, [](const CopyAxis& axis) { return std::abs(axis.to_stride); });
  return axes;
}

}  // namespace

bool IsPlainData(DType dtype) {
  return dtype != DType::kString && StorageType(dtype) != DType::kResource;
}

int64_t Product(const Shape& shape, size_t begin, size_t end) {
  return std::accumulate(shape.begin() + std::min(begin, shape.size()),
                         shape.begin() + std::min(end, shape.size()), int64_t{1},
                         std::multiplies<>());
}

View RowMajor(const Shape& shape) {
  View view{0, Shape(shape.size())};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) view.strides[axis] = stride;
  return view;
}

void CopyFloats(const float* from, float* to, CopyAxis rows, CopyAxis columns) {
  if (rows.from_stride != 1 || columns.to_stride != 1 || std::min(rows.size, columns.size) < 4)
    return CopyRows(from, to, rows, columns);
  // A tile is a cache line each way, so each line is fetched once.
  constexpr int64_t kTile = 16;
  const int64_t height = rows.size & ~3;
  const int64_t width = columns.size & ~3;
  for (int64_t top = 0; top < height; top += kTile) {
    for (int64_t column = 0; column < width; column += 4) {
      for (int64_t row = top; row < std::min(top + kTile, height); row += 4) {
        TransposeFourByFour(from + column * columns.from_stride + row, columns.from_stride,
                            to + row * rows.to_stride + column, rows.to_stride);
      }
    }
  }
  if (width < columns.size) {
    CopyRows(from + width * columns.from_stride, to + width, {height, 1, rows.to_stride},
             {columns.size - width, columns.from_stride, 1});
  }
  if (height < rows.size) {
    CopyRows(from + height, to + height * rows.to_stride, {rows.size - height, 1, rows.to_stride},
             columns);
  }
}

void CopyElements(const Tensor& from, int64_t from_offset, Tensor& to, int64_t to_offset,
                  int64_t count) {
  const auto bytes = static_cast<int64_t>(ElementBytes(from.dtype()));
  ChooseCopy(from.dtype())(from.data() + from_offset * bytes, to.mutable_data() + to_offset * bytes,
                           {1, 0, 0}, {count, 1, 1});
}

void CopyBlock(const Shape& shape, const Tensor& from, const View& from_view, Tensor& to,
               const View& to_view) {
  if (to.on_device()) {
    return BufferPool::current()->device()->Move(shape, &from, from_view, to, to_view);
  }
  if (std::ranges::count(shape, 0) > 0) return;
  auto axes = JoinAxes(shape, from_view.strides, to_view.strides);
  if (axes.size() < 2) axes.resize(2, {1, 0, 0});
  // A plane is of the axis along which writes are in a row, and the one along which reads are.
  const auto read_in_a_row = std::ranges::find(axes, 1, &CopyAxis::from_stride);
  if (read_in_a_row != axes.end() && read_in_a_row > axes.begin() + 1)
    std::rotate(axes.begin() + 1, read_in_a_row, read_in_a_row + 1);
  const auto copy = [&, plane = ChooseCopy(from.dtype()),
                     bytes = static_cast<int64_t>(ElementBytes(from.dtype()))](int64_t a,
                                                                               int64_t b) {
    plane(from.data() + (from_view.offset + a) * bytes,
          to.mutable_data() + (to_view.offset + b) * bytes, axes[1], axes[0]);
  };
  if (axes.size() == 2) return copy(0, 0);
  std::array<Shape, 3> outer;
  for (size_t i = axes.size(); i-- > 2;) {
    outer[0].push_back(axes[i].size);
    outer[1].push_back(axes[i].from_stride);
    outer[2].push_back(axes[i].to_stride);
  }
  WalkStrided(outer[0], outer[1], outer[2], [&](const Stretch& planes) {
    for (int64_t i = 0; i < planes.length; ++i)
      copy(planes.offsets[0] + i * planes.strides[0], planes.offsets[1] + i * planes.strides[1]);
  });
}

absl::StatusOr<Tensor> Extracted(const Tensor& from, const View& view, Shape shape,
                                 BlockCopier copy) {
  ASSIGN_OR_RETURN(Tensor block, Tensor::Allocate(from.dtype(), std::move(shape)));
  copy(block.shape(), from, view, block, RowMajor(block.shape()));
  return block;
}

absl::StatusOr<Tensor> Cloned(const Tensor& tensor) {
  return Extracted(tensor, RowMajor(tensor.shape()), tensor.shape());
}

absl::StatusOr<Tensor> Zeros(DType dtype, Shape shape) {
  ASSIGN_OR_RETURN(Tensor zeros, Tensor::Allocate(dtype, std::move(shape)));
  if (zeros.on_device()) {
    BufferPool::current()->device()->Move({zeros.size()}, nullptr, {0, {0}}, zeros, {0, {1}});
  } else if (IsPlainData(dtype)) {
    std::ranges::fill(zeros.mutable_bytes(), 0);
  }
  return zeros;
}

absl::StatusOr<Tensor> Transposed(const Tensor& tensor, const Shape& permutation,
                                  BlockCopier copy) {
  const View whole = RowMajor(tensor.shape());
  View view;
  Shape shape;
  Shape moved;  // Axes of size 1 can go anywhere without moving an element.
  for (const int64_t axis : permutation) {
    shape.push_back(tensor.shape()[axis]);
    view.strides.push_back(whole.strides[axis]);
    if (shape.back() != 1) moved.push_back(axis);
  }
  if (std::ranges::is_sorted(moved)) return tensor.Reshaped(std::move(shape));
  return Extracted(tensor, view, std::move(shape), copy);
}

absl::StatusOr<Tensor> Broadcasted(const Tensor& tensor, Shape shape) {
  if (tensor.shape() == shape) return tensor;
  const View view{0, BroadcastStrides(tensor.shape(), shape.size())};
  return Extracted(tensor, view, std::move(shape));
}

}  // namespace graphtap
