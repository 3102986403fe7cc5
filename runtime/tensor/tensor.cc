#include "graphtap/runtime/tensor.h"

#include <new>

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "base/units.h"

namespace graphtap {
namespace {

// Small tensors share one allocation with their reference count.
struct alignas(std::max_align_t) SmallBuffer {
  std::array<char, 64> bytes;
};

std::shared_ptr<void> AllocateElements(DType dtype, size_t count) {
  if (dtype == DType::kString) return std::make_shared<std::string[]>(count);
  const size_t bytes = count * ElementBytes(dtype);
  if (bytes <= sizeof(SmallBuffer)) return std::make_shared_for_overwrite<SmallBuffer>();
  constexpr std::align_val_t kCacheLine{64};
  return {operator new(bytes, kCacheLine),
          [](void* memory) { operator delete(memory, kCacheLine); }};
}

}  // namespace

std::string ShapeText(const Shape& shape) {
  const auto append_size = [](std::string* out, int64_t size) {
    absl::StrAppend(out, size == -1 ? "?" : absl::StrCat(size));
  };
  return absl::StrCat("[", absl::StrJoin(shape, ",", append_size), "]");
}

absl::StatusOr<int64_t> CountElements(const Shape& shape) {
  if (shape.size() > kMaxRank) {
    return InvalidArgument("a shape has ", shape.size(), " dimensions; the limit is ", kMaxRank);
  }
  // Zeros are left out of the product, so that the strides of an empty tensor fit too.
  int64_t product = 1;
  for (const int64_t size : shape) {
    if (size < 0) return InvalidArgument("shape ", ShapeText(shape), " is not fully defined");
    if (__builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product)) {
      return InvalidArgument("shape ", ShapeText(shape), " has more than 2^63 elements");
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : product;
}

bool PartialShape::Admits(const Shape& shape) const {
  return !dims || std::ranges::equal(*dims, shape, [](int64_t declared, int64_t size) {
    return declared == -1 || declared == size;
  });
}

std::string PartialShape::ToString() const { return dims ? ShapeText(*dims) : "<unknown>"; }

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, Shape shape) {
  const size_t element_bytes = ElementBytes(dtype);
  if (element_bytes == 0) {
    return absl::UnimplementedError("tensors of dtype " + DTypeName(dtype) + " are not supported");
  }
  ASSIGN_OR_RETURN(const int64_t size, CountElements(shape));
  const auto refuse = [&](absl::string_view reason) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot allocate a ", DTypeName(dtype),
                                                     " tensor of shape ", ShapeText(shape), ": ",
                                                     reason));
  };
  if (static_cast<uint64_t>(size) > kMaxTensorBytes / element_bytes) {
    return refuse("the limit is " + FormatBytes(kMaxTensorBytes));
  }
  try {
    std::shared_ptr<void> elements = AllocateElements(dtype, size);
    return Tensor(dtype, std::move(shape), size, std::move(elements));
  } catch (const std::bad_alloc&) {
    return refuse("out of memory");
  }
}

std::span<const char> Tensor::bytes() const {
  return {static_cast<const char*>(elements_.get()), size_ * ElementBytes(dtype_)};
}

std::span<char> Tensor::mutable_bytes() {
  return {static_cast<char*>(elements_.get()), size_ * ElementBytes(dtype_)};
}

}  // namespace graphtap
