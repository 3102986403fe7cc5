#include "runtime/tensor/summarize.h"

#include <charconv>
#include <cmath>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include "runtime/tensor/strided_walk.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// Uses few digits if they read back as the same value, and otherwise as many as can be needed.
template <typename T>
void AppendFloat(T value, bool is_exact, std::string& out) {
  // TensorFlow's kernels run with denormals flushed, which its float printing inherits.
  if (!is_exact && std::is_same_v<T, float> && std::fpclassify(value) == FP_SUBNORMAL) {
    value = std::copysign(T{0}, value);
  }
  std::array<char, 32> text{};
  const auto print = [&](int digits) {
    return std::to_chars(text.begin(), text.end(), value, std::chars_format::general, digits).ptr;
  };
  char* end = print(std::numeric_limits<T>::digits10);
  T parsed = 0;
  std::from_chars(text.begin(), end, parsed);
  if (parsed != value) end = print(std::numeric_limits<T>::max_digits10);
  out.append(text.begin(), end);
}

class Summarizer {
 public:
  Summarizer(const Tensor& tensor, int64_t limit, bool quoted, std::string& out)
      : tensor_(tensor),
        limit_(limit < 0 ? tensor.size() : std::min(limit, tensor.size())),
        quoted_(quoted),
        out_(out) {}

  void Leading() {
    if (!AppendFlat()) {
      AppendLeading(0);
      if (limit_ < tensor_.size()) out_ += "...";
    }
  }

  void Edges() {
    if (!AppendFlat()) AppendEdges(0, 0, BroadcastStrides(tensor_.shape(), tensor_.rank()));
  }

  void ExactEdges() {
    is_exact_ = true;
    AppendEdges(0, 0, BroadcastStrides(tensor_.shape(), tensor_.rank()));
  }

 private:
  // Scalars have no brackets. TensorFlow shows complex numbers only as placeholders, and prints
  // nothing at all for an empty tensor of bools.
  bool AppendFlat() {
    if (tensor_.dtype() == DType::kBool && limit_ == 0) return true;
    const bool is_opaque = IsOneOf(kComplexTypes, tensor_.dtype());
    if (tensor_.rank() > 0 && !is_opaque) return false;
    const bool has_brackets = quoted_ && tensor_.rank() > 0;
    if (has_brackets) out_ += '[';
    for (int64_t i = 0; i < limit_; ++i) {
      if (i > 0) out_ += ' ';
      AppendElement(i);
    }
    if (limit_ < tensor_.size()) out_ += "...";
    if (has_brackets) out_ += ']';
    return true;
  }

  void AppendLeading(int dim) {
    const bool is_innermost = dim == tensor_.rank() - 1;
    int64_t i = 0;
    for (; i < tensor_.shape()[dim] && shown_ < limit_; ++i) {
      if (is_innermost) {
        if (i > 0) out_ += ' ';
        AppendElement(shown_++);
      } else {
        out_ += '[';
        AppendLeading(dim + 1);
        out_ += ']';
      }
    }
    if (is_innermost && dim > 0 && i < tensor_.shape()[dim]) out_ += "...";
  }

  void AppendEdges(int dim, int64_t offset, const Shape& strides) {
    if (dim == tensor_.rank()) {
      AppendElement(offset);
      return;
    }
    const auto separate = [&] {
      const int newlines = tensor_.rank() - dim - 1;
      out_.append(newlines, '\n').append(newlines == 0 ? 1 : dim + 1, ' ');
    };
    const int64_t size = tensor_.shape()[dim];
    out_ += '[';
    for (int64_t i = 0; i < size; ++i) {
      if (i == limit_ && size > 2 * limit_) {
        separate();
        out_ += "...";
        i = size - limit_ - 1;
        continue;
      }
      if (i > 0) separate();
      AppendEdges(dim + 1, offset + i * strides[dim], strides);
    }
    out_ += ']';
  }

  void AppendElement(int64_t index) {
    Dispatch(kAllTypes, StorageType(tensor_.dtype()), [&]<typename T>() {
      const T& value = tensor_.values<T>()[index];
      if constexpr (std::is_same_v<T, std::string>) {
        const absl::string_view quote = quoted_ ? "\"" : "";
        absl::StrAppend(&out_, quote, absl::Utf8SafeCEscape(value), quote);
      } else if constexpr (kIsComplex<T>) {
        if (!is_exact_) return out_.push_back('?');
        AppendFloat(value.real(), is_exact_, out_);
        if (!std::signbit(value.imag())) out_ += '+';
        AppendFloat(value.imag(), is_exact_, out_);
        out_ += 'j';
      } else if constexpr (std::is_integral_v<T>) {
        absl::StrAppend(&out_, +value);
      } else {
        AppendFloat(Widen(value), is_exact_, out_);
      }
    });
  }

  const Tensor& tensor_;
  const int64_t limit_;
  const bool quoted_;
  std::string& out_;
  int64_t shown_ = 0;
  bool is_exact_ = false;
};

}  // namespace

void AppendLeadingElements(const Tensor& tensor, int64_t limit, std::string& out) {
  Summarizer(tensor, limit, /*quoted=*/false, out).Leading();
}

void AppendEdgeElements(const Tensor& tensor, int64_t limit, std::string& out) {
  Summarizer(tensor, limit, /*quoted=*/true, out).Edges();
}

void AppendExactElements(const Tensor& tensor, int64_t limit, std::string& out) {
  Summarizer(tensor, limit, /*quoted=*/true, out).ExactEdges();
}

size_t SizeInBytes(const Tensor& tensor) {
  size_t bytes = tensor.size() * ElementBytes(tensor.dtype());
  if (tensor.dtype() == DType::kString) {
    for (const std::string& value : tensor.values<std::string>()) bytes += value.size();
  }
  return bytes;
}

}  // namespace graphtap
