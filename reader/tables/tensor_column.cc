#include "reader/tables/tensor_column.h"

#include <Eigen/Core>
#include <google/protobuf/io/coded_stream.h>

#include "base/overloaded.h"
#include "base/status.h"
#include "base/units.h"
#include "proto/crc32c.h"
#include "proto/wire.h"
#include "reader/events/tensor_numbers.h"

namespace graphtap {
namespace {

enum TensorField : uint8_t {
  kDtypeField,
  kShapeField,
  kFloat32Field,
  kFloat64Field,
  kUint8Field,
  kInt64Field,
  kUint64Field,
  kBytesField,
  kErrorField
};

// A TensorProto may list fewer values than its shape has, and the last is then repeated. The limit
// keeps a tiny record from claiming gigabytes.
constexpr uint64_t kMaxRepeatedTensorBytes = kMiB;

absl::Status TooFewElements(size_t count) {
  return InvalidArgument("the record does not hold the tensor's ", count, " elements");
}

// `Stored` is the type of an element in `tensor_content`, and `Wide` that of the column's list. A
// complex number is `parts` elements.
template <typename Stored, typename Wide, typename List>
absl::Status AddElements(const proto::TensorProto& tensor, const List& listed, size_t count,
                         ColumnBuilder& list, size_t parts = 1) {
  const std::string& content = tensor.tensor_content();
  const size_t size = listed.size();
  count *= parts;
  const bool fits = content.empty() ? count <= size + kMaxRepeatedTensorBytes / sizeof(Stored) &&
                                          size <= std::max(count, parts) && size % parts == 0 &&
                                          (size > 0 || !HasListedValues(tensor))
                                    : content.size() == count * sizeof(Stored);
  if (!fits) return TooFewElements(count / parts);
  Wide* const out = list.items().Extend<Wide>(count);
  if (!content.empty()) {
    for (size_t i = 0; i < count; ++i) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number.
      out[i] = static_cast<Wide>(Load<Stored>(&content[i * sizeof(Stored)]));
    }
  } else if (size == 0) {
    std::fill_n(out, count, 0);
  } else {
    for (size_t i = 0; i < count; ++i) {
      const auto element = listed[static_cast<int>(i < size ? i : size - parts + i % parts)];
      if constexpr (std::is_class_v<Stored>) {
        out[i] = static_cast<Wide>(Eigen::numext::bit_cast<Stored>(static_cast<uint16_t>(element)));
      } else {
        out[i] = static_cast<Wide>(element);
      }
    }
  }
  list.EndList();
  return absl::OkStatus();
}

// The content has every length as a varint, and then every string.
std::optional<std::vector<absl::string_view>> SplitStrings(absl::string_view content,
                                                           size_t count) {
  if (count > content.size()) return std::nullopt;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(content.data()),
                                                static_cast<int>(content.size()));
  std::vector<int> lengths(count);
  if (!std::ranges::all_of(lengths, [&](int& size) { return stream.ReadVarintSizeAsInt(&size); }))
    return std::nullopt;
  content.remove_prefix(stream.CurrentPosition());
  std::vector<absl::string_view> strings;
  for (const size_t length : lengths) {
    if (length > content.size()) return std::nullopt;
    strings.push_back(content.substr(0, length));
    content.remove_prefix(length);
  }
  return content.empty() ? std::optional(strings) : std::nullopt;
}

absl::Status AddStrings(const proto::TensorProto& tensor, size_t count, ColumnBuilder& list) {
  std::optional<std::vector<absl::string_view>> strings =
      std::vector<absl::string_view>(tensor.string_val().begin(), tensor.string_val().end());
  if (!tensor.tensor_content().empty()) strings = SplitStrings(tensor.tensor_content(), count);
  if (!strings || strings->size() > count) return TooFewElements(count);
  const absl::string_view last = strings->empty() ? "" : strings->back();
  if (count - strings->size() > kMaxRepeatedTensorBytes / (last.size() + 1))
    return TooFewElements(count);
  for (const absl::string_view text : *strings) list.items().AddBytes(text);
  list.items().AddCopies(last, count - strings->size());
  list.EndList();
  return absl::OkStatus();
}

absl::Status AddAllElements(const TensorInfo& info, ColumnBuilder& row) {
  proto::TensorProto t;
  if (!ParseMessage(info.serialized, t)) return InvalidArgument("the tensor is malformed");
  NormalizeValueLists(t);
  uint32_t n = 1;
  for (const int64_t size : info.shape) {
    if (__builtin_mul_overflow(n, size, &n) || size < 0)
      return InvalidArgument("the tensor's shape is too large, or not known");
  }
  switch (t.dtype()) {
      // clang-format off
    case proto::DT_FLOAT: return AddElements<float, float>(t, t.float_val(), n, row.field(kFloat32Field));
    case proto::DT_HALF: return AddElements<Eigen::half, float>(t, t.half_val(), n, row.field(kFloat32Field));
    case proto::DT_BFLOAT16: return AddElements<Eigen::bfloat16, float>(t, t.half_val(), n, row.field(kFloat32Field));
    case proto::DT_COMPLEX64: return AddElements<float, float>(t, t.scomplex_val(), n, row.field(kFloat32Field), 2);
    case proto::DT_DOUBLE: return AddElements<double, double>(t, t.double_val(), n, row.field(kFloat64Field));
    case proto::DT_COMPLEX128: return AddElements<double, double>(t, t.dcomplex_val(), n, row.field(kFloat64Field), 2);
    case proto::DT_BOOL: return AddElements<uint8_t, uint8_t>(t, t.bool_val(), n, row.field(kUint8Field));
    case proto::DT_QUINT8:
    case proto::DT_UINT8: return AddElements<uint8_t, uint8_t>(t, t.int_val(), n, row.field(kUint8Field));
    case proto::DT_QINT8:
    case proto::DT_INT8: return AddElements<int8_t, int64_t>(t, t.int_val(), n, row.field(kInt64Field));
    case proto::DT_QINT16:
    case proto::DT_INT16: return AddElements<int16_t, int64_t>(t, t.int_val(), n, row.field(kInt64Field));
    case proto::DT_QUINT16:
    case proto::DT_UINT16: return AddElements<uint16_t, int64_t>(t, t.int_val(), n, row.field(kInt64Field));
    case proto::DT_QINT32:
    case proto::DT_INT32: return AddElements<int32_t, int64_t>(t, t.int_val(), n, row.field(kInt64Field));
    case proto::DT_UINT32: return AddElements<uint32_t, int64_t>(t, t.uint32_val(), n, row.field(kInt64Field));
    case proto::DT_INT64: return AddElements<int64_t, int64_t>(t, t.int64_val(), n, row.field(kInt64Field));
    case proto::DT_UINT64: return AddElements<uint64_t, uint64_t>(t, t.uint64_val(), n, row.field(kUint64Field));
    case proto::DT_STRING: return AddStrings(t, n, row.field(kBytesField));
    default: return InvalidArgument("a tensor of dtype ", info.dtype, " cannot be read");
      // clang-format on
  }
}

template <typename T>
void AddList(std::span<const T> items, ColumnBuilder& list) {
  std::ranges::copy(items, list.items().Extend<T>(items.size()));
  list.EndList();
}

}  // namespace

ColumnType TensorColumnType(std::string name) {
  using enum ColumnType::Layout;
  const auto list = [](const char* field, ColumnType::Layout item) {
    return ColumnType::ListOf(field, {"", item});
  };
  return {std::move(name),
          kStruct,
          {{"dtype", kText},
           list("shape", kInt64),
           list("float32", kFloat32),
           list("float64", kFloat64),
           list("uint8", kUint8),
           list("int64", kInt64),
           list("uint64", kUint64),
           list("bytes", kBytes),
           {"error", kText}}};
}

void AddTensorRow(const TensorInfo& tensor, ColumnBuilder& column) {
  column.field(kDtypeField).AddText(tensor.dtype);
  AddList<int64_t>(tensor.shape, column.field(kShapeField));
  if (const absl::Status status = AddAllElements(tensor, column); !status.ok())
    column.field(kErrorField).AddText(status.message());
  column.EndStruct();
}

void AddTensorRow(const Feature& feature, ColumnBuilder& column) {
  const auto describe = [&](absl::string_view dtype, int64_t count) {
    column.field(kDtypeField).AddBytes(dtype);
    AddList<int64_t>({&count, 1}, column.field(kShapeField));
  };
  std::visit(Overloaded{[&](const std::vector<float>& items) {
                          describe("float", std::ssize(items));
                          AddList<float>(items, column.field(kFloat32Field));
                        },
                        [&](const std::vector<int64_t>& items) {
                          describe("int64", std::ssize(items));
                          AddList<int64_t>(items, column.field(kInt64Field));
                        },
                        [&](const std::vector<std::string>& items) {
                          describe("string", std::ssize(items));
                          ColumnBuilder& list = column.field(kBytesField);
                          for (const std::string& item : items) list.items().AddBytes(item);
                          list.EndList();
                        }},
             feature.values);
  column.EndStruct();
}

}  // namespace graphtap
