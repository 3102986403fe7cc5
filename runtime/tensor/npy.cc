#include "graphtap/runtime/npy.h"

#include <cstring>
#include <numeric>

#include <absl/functional/function_ref.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>
#include <utf8.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "graphtap/base/file_system.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr uint64_t kMaxNpyHeaderBytes = kMiB;

constexpr std::array<std::pair<absl::string_view, DType>, 15> kTypeCodes = {{
    {"f2", DType::kHalf},
    {"f4", DType::kFloat},
    {"f8", DType::kDouble},
    {"V2", DType::kBfloat16},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"u1", DType::kUint8},
    {"u2", DType::kUint16},
    {"u4", DType::kUint32},
    {"u8", DType::kUint64},
    {"c8", DType::kComplex64},
    {"c16", DType::kComplex128},
    {"b1", DType::kBool},
}};

struct Header {
  DType dtype = DType::kInvalid;
  Shape shape;
  size_t item_bytes = 0;
  size_t word_bytes = 1;  // The unit whose byte order matters.
  bool big_endian = false;
  bool fortran_order = false;
};

absl::Status ParseDescr(const std::string& descr, Header& header) {
  header.big_endian = absl::StartsWith(descr, ">");
  const absl::string_view code = absl::ClippedSubstr(descr, descr.find_first_not_of("<>|="));
  uint32_t length = 0;
  if ((absl::StartsWith(code, "S") || absl::StartsWith(code, "U")) &&
      absl::SimpleAtoi(code.substr(1), &length)) {
    header.dtype = DType::kString;
    header.word_bytes = code[0] == 'U' ? 4 : 1;
    header.item_bytes = length * header.word_bytes;
    return absl::OkStatus();
  }
  for (const auto& [known, dtype] : kTypeCodes) {
    if (code != known) continue;
    header.dtype = dtype;
    header.item_bytes = ElementBytes(dtype);
    header.word_bytes = header.item_bytes / (code[0] == 'c' ? 2 : 1);
    return absl::OkStatus();
  }
  if (absl::StartsWith(code, "O")) {
    return InvalidArgument("the array holds pickled Python objects; save strings with ",
                           "array.astype(str) or array.astype(bytes)");
  }
  return InvalidArgument("no tensor type matches the NumPy type '", EscapeControls(descr), "'");
}

// The header is a Python dictionary literal.
absl::StatusOr<Header> ParseHeader(const std::string& text) {
  static const RE2 kDescr(R"(['"]descr['"]\s*:\s*['"]([^'"]*))");
  static const RE2 kOrder(R"(['"]fortran_order['"]\s*:\s*(True|False))");
  static const RE2 kShape(R"(['"]shape['"]\s*:\s*\(([^)]*)\))");
  std::string descr;
  std::string order;
  std::string sizes;
  if (!RE2::PartialMatch(text, kOrder, &order) || !RE2::PartialMatch(text, kShape, &sizes)) {
    return InvalidArgument("the .npy header has no shape or no fortran_order");
  }
  if (!RE2::PartialMatch(text, kDescr, &descr)) {
    return InvalidArgument("the array has named fields; save one field of it");
  }
  Header header{.fortran_order = order == "True"};
  RETURN_IF_ERROR(ParseDescr(descr, header));
  // Python 2 wrote an L after each size.
  for (const auto size : absl::StrSplit(sizes, absl::ByAnyChar(", L"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(size, &header.shape.emplace_back())) {
      return InvalidArgument("the .npy header has the size '", EscapeControls(size), "'");
    }
  }
  return header;
}

absl::Status FillStrings(const Header& header, absl::string_view data, Tensor& tensor) {
  for (std::string& value : tensor.mutable_values<std::string>()) {
    const absl::string_view item = data.substr(0, header.item_bytes);
    data.remove_prefix(header.item_bytes);
    if (header.word_bytes == 1) {
      value.assign(item.data(), item.size());
    } else {
      std::u32string codes(item.size() / 4, 0);
      item.copy(reinterpret_cast<char*>(codes.data()), item.size());
      try {
        utf8::utf32to8(codes.begin(), codes.end(), std::back_inserter(value));
      } catch (const utf8::invalid_code_point& error) {
        return InvalidArgument("a string holds the invalid code point ", error.code_point());
      }
    }
    value.erase(value.find_last_not_of('\0') + 1);  // NumPy pads with zeros.
  }
  return absl::OkStatus();
}

// Fills its argument with a file's next bytes, which the caller knows to be there.
using Source = absl::FunctionRef<absl::Status(std::span<char>)>;

// Reads the header, and takes what it has read off `left`, the file's remaining bytes.
absl::StatusOr<Header> ReadHeader(Source read, uint64_t& left) {
  const auto take = [&](uint64_t count) -> absl::StatusOr<std::string> {
    if (count > left) return InvalidArgument("the .npy header is cut off");
    left -= count;
    std::string bytes(count, '\0');
    RETURN_IF_ERROR(read(bytes));
    return bytes;
  };
  ASSIGN_OR_RETURN(const std::string magic, take(std::min<uint64_t>(left, kMagic.size())));
  if (absl::StartsWith(magic, "PK\3\4")) {
    return InvalidArgument("this is an .npz archive; save the array with numpy.save");
  }
  if (magic != kMagic) return InvalidArgument("not a .npy file; make one with numpy.save");
  ASSIGN_OR_RETURN(const std::string major_and_minor, take(2));
  const int version = static_cast<uint8_t>(major_and_minor[0]);
  if (version < 1 || version > 3) return InvalidArgument("unknown .npy version ", version);
  ASSIGN_OR_RETURN(const std::string length, take(version == 1 ? 2 : 4));
  uint32_t header_bytes = 0;
  std::memcpy(&header_bytes, length.data(), length.size());
  if (header_bytes > kMaxNpyHeaderBytes)
    return InvalidArgument("the .npy header is over ", FormatBytes(kMaxNpyHeaderBytes));
  ASSIGN_OR_RETURN(const std::string text, take(header_bytes));
  return ParseHeader(text);
}

// Numbers go straight into the tensor, so a large file is not held twice.
absl::StatusOr<Tensor> ReadElements(Source read, const Header& header, Shape shape) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(header.dtype, std::move(shape)));
  Tensor padded;
  if (header.dtype == DType::kString) {
    ASSIGN_OR_RETURN(
        padded,
        Tensor::Allocate(DType::kUint8, {tensor.size(), static_cast<int64_t>(header.item_bytes)}));
  }
  const std::span<char> bytes = (padded.has_value() ? padded : tensor).mutable_bytes();
  RETURN_IF_ERROR(read(bytes));
  for (size_t at = 0; header.big_endian && at < bytes.size(); at += header.word_bytes)
    std::ranges::reverse(bytes.subspan(at, header.word_bytes));
  if (header.dtype == DType::kString)
    RETURN_IF_ERROR(FillStrings(header, {bytes.data(), bytes.size()}, tensor));
  if (header.dtype == DType::kBool) {
    for (char& byte : bytes) byte = static_cast<char>(byte != 0);
  }
  return tensor;
}

absl::StatusOr<Tensor> ReadArray(Source read, uint64_t size) {
  ASSIGN_OR_RETURN(const Header header, ReadHeader(read, size));
  const Shape& shape = header.shape;
  ASSIGN_OR_RETURN(const int64_t count, CountElements(shape));
  size_t needed = 0;
  if (__builtin_mul_overflow(count, header.item_bytes, &needed) || needed != size) {
    return InvalidArgument("the file has ", size, " bytes of data, but its shape ",
                           ShapeText(shape), " needs ", count, " elements of ", header.item_bytes,
                           " bytes");
  }
  if (!header.fortran_order) return ReadElements(read, header, shape);
  ASSIGN_OR_RETURN(const Tensor stored, ReadElements(read, header, {shape.rbegin(), shape.rend()}));
  Shape backwards(shape.size());
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  return Transposed(stored, backwards);
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(absl::string_view contents) {
  const auto read = [&](std::span<char> into) {
    contents.remove_prefix(contents.copy(into.data(), into.size()));
    return absl::OkStatus();
  };
  return ReadArray(read, contents.size());
}

absl::StatusOr<std::string> EncodeNpy(const Tensor& tensor) {
  std::string descr;
  size_t width = 1;
  if (tensor.dtype() == DType::kString) {
    for (const std::string& value : tensor.values<std::string>())
      width = std::max(width, value.size());
    if (static_cast<uint64_t>(tensor.size()) > kMaxTensorBytes / width) {
      return absl::ResourceExhaustedError("padded to one width, the strings are over " +
                                          FormatBytes(kMaxTensorBytes));
    }
    descr = absl::StrCat("|S", width);
  }
  for (const auto& [code, dtype] : kTypeCodes) {
    if (dtype != StorageType(tensor.dtype())) continue;
    descr = absl::StrCat(ElementBytes(dtype) == 1 ? "|" : "<", code);
  }
  if (descr.empty()) return InvalidArgument("the tensor holds nothing");

  std::string header =
      absl::StrCat("{'descr': '", descr, "', 'fortran_order': False, 'shape': (",
                   absl::StrJoin(tensor.shape(), ", "), tensor.rank() == 1 ? "," : "", "), }");
  constexpr size_t kPrefixBytes = 10;
  constexpr size_t kAlignment = 64;
  header.append(kAlignment - 1 - (kPrefixBytes + header.size()) % kAlignment, ' ').push_back('\n');
  std::string out(kMagic);
  out += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  out += header;
  if (tensor.dtype() != DType::kString)
    return out.append(tensor.bytes().data(), tensor.bytes().size());
  for (const std::string& value : tensor.values<std::string>()) {
    out.append(value).append(width - value.size(), '\0');
  }
  return out;
}

absl::StatusOr<Tensor> ReadNpy(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, LocalFileSystem().OpenForReading(path));
  ASSIGN_OR_RETURN(const FileInfo info, file->Stat());
  uint64_t offset = 0;
  const auto read = [&](std::span<char> into) -> absl::Status {
    ASSIGN_OR_RETURN(const size_t count, file->Read(offset, into));
    offset += count;
    return count == into.size() ? absl::OkStatus()
                                : absl::DataLossError("the file shrank as it was read");
  };
  return Within(path, ReadArray(read, info.size));
}

absl::Status WriteNpy(const std::string& path, const Tensor& tensor) {
  ASSIGN_OR_RETURN(const std::string contents, Within(path, EncodeNpy(tensor)));
  return WriteFile(LocalFileSystem(), path, contents);
}

}  // namespace graphtap
