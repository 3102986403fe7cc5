// Between strings and numbers, bytes or files.

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

#include "graphtap/base/file_system.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/file_access.h"
#include "runtime/kernels/text/strings.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// Returns the printf format that a node's attributes ask for, less the conversion.
absl::StatusOr<std::string> ReadFlags(const Node& node) {
  constexpr int64_t kMaxWidth = 1 << 16;
  const auto fill = node.Get<std::string>("fill");
  const auto width = node.Get<int64_t>("width");
  const auto precision = node.Get<int64_t>("precision");
  if (fill.size() > 1 || !absl::StrContains(" +-0#", fill)) {
    return InvalidArgument("Fill argument not supported: \"", fill, "\"");
  }
  if (std::max(width, precision) > kMaxWidth) {
    return InvalidArgument("width and precision may be at most ", kMaxWidth);
  }
  return absl::StrCat("%", fill, width < 0 ? "" : absl::StrCat(width),
                      precision < 0 ? "" : absl::StrCat(".", precision));
}

template <typename T>
std::string Format(const std::string& format, const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_same_v<T, std::string>) {
    return format == "%s" ? value : Format(format, value.c_str());
  } else if constexpr (kIsComplex<T>) {
    return absl::StrCat("(", Format(format, value.real()), ",", Format(format, value.imag()), ")");
  } else {
    std::string text(std::max(std::snprintf(nullptr, 0, format.c_str(), value), 0), '\0');
    std::snprintf(text.data(), text.size() + 1, format.c_str(), value);
    return text;
  }
}

template <typename Wide>
KernelOr MakeFormatter(const std::string& format) {
  return MakeKernel([format](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const Tensor wide, CastTo(context.input(0), kDTypeOf<Wide>));
    return MakeStrings(context, wide.shape(), [&](int64_t i, std::string& out) {
      out = Format(format, wide.values<Wide>()[i]);
      return absl::OkStatus();
    });
  });
}

KernelOr CreateAsString(const KernelSetup& setup) {
  const DType dtype = setup.node.input_dtypes[0];
  const bool is_scientific = setup.node.Get<bool>("scientific");
  const bool is_shortest = setup.node.Get<bool>("shortest");
  if (is_scientific && is_shortest) {
    return InvalidArgument("Cannot select both scientific and shortest notation");
  }
  ASSIGN_OR_RETURN(const std::string flags, ReadFlags(setup.node));
  char conversion = is_scientific ? 'e' : 'f';
  if (is_shortest) conversion = 'g';
  const std::string real = flags + conversion;
  if (IsOneOf(kFloatTypes, dtype)) return MakeFormatter<double>(real);
  if (IsOneOf(kComplexTypes, dtype)) return MakeFormatter<std::complex<double>>(real);
  if (dtype == DType::kString && setup.node.Get<int64_t>("width") <= 0) {
    return MakeFormatter<std::string>("%s");
  }
  if (is_scientific || is_shortest || absl::StrContains(flags, '.')) {
    return InvalidArgument("scientific, shortest and precision are not supported for datatype ",
                           DTypeName(dtype));
  }
  if (IsOneOf(kSignedTypes, dtype)) return MakeFormatter<int64_t>(flags + "ld");
  if (IsOneOf(kUnsignedTypes, dtype)) return MakeFormatter<uint64_t>(flags + "lu");
  if (dtype == DType::kBool) return MakeFormatter<bool>("");
  if (dtype == DType::kString) return MakeFormatter<std::string>(flags + "s");
  return NoKernelFor(dtype);
}

absl::Status StringToNumber(KernelContext& context) {
  return context.SetOutput(0, ParseNumbers(context.input(0), context.node().outputs[0].dtype));
}

// Returns how many bytes of each string are read. DecodePaddedRaw has an input that says so.
absl::StatusOr<int64_t> CountRawBytes(const KernelContext& context) {
  if (context.input_count() > 1) return ReadCount(context.input(1), "fixed_length");
  const auto strings = context.input(0).values<std::string>();
  const size_t size = strings.empty() ? 0 : strings[0].size();
  for (size_t i = 0; i < strings.size(); ++i) {
    if (strings[i].size() == size) continue;
    return InvalidArgument("DecodeRaw requires input strings to all be the same size, but element ",
                           i, " has size ", strings[i].size(), " != ", size);
  }
  return static_cast<int64_t>(size);
}

absl::Status DecodeRaw(KernelContext& context, DType dtype, bool is_little_endian) {
  ASSIGN_OR_RETURN(const size_t size, CountRawBytes(context));
  const size_t element_bytes = ElementBytes(dtype);
  if (size % element_bytes != 0) {
    return InvalidArgument("Input to DecodeRaw has length ", size, " that is not a multiple of ",
                           element_bytes, ", the size of ", DTypeName(dtype));
  }
  Shape shape = context.input(0).shape();
  shape.push_back(static_cast<int64_t>(size / element_bytes));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, shape));
  char* end = output->mutable_data();
  for (const std::string& bytes : context.input(0).values<std::string>()) {
    const size_t given = std::min(size, bytes.size());
    end = std::fill_n(std::copy_n(bytes.data(), given, end), size - given, '\0');
  }
  const size_t word_bytes = IsOneOf(kComplexTypes, dtype) ? element_bytes / 2 : element_bytes;
  for (char* word = output->mutable_data(); !is_little_endian && word < end; word += word_bytes) {
    std::reverse(word, word + word_bytes);
  }
  if (dtype == DType::kBool) {
    for (char& byte : output->mutable_bytes()) byte = static_cast<char>(byte != 0);
  }
  return absl::OkStatus();
}

KernelOr CreateDecodeRaw(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  if (!IsOneOf(kNumberTypes + kBoolType, dtype)) return NoKernelFor(dtype);
  const bool is_little_endian = setup.node.Get<bool>("little_endian");
  return MakeKernel(
      [=](KernelContext& context) { return DecodeRaw(context, dtype, is_little_endian); });
}

KernelOr CreateEncodeBase64(const KernelSetup& setup) {
  return MakeKernel([pads = setup.node.Get<bool>("pad")](KernelContext& context) {
    return MapStrings(context, [&](const std::string& bytes) {
      std::string text = absl::WebSafeBase64Escape(bytes);
      while (pads && text.size() % 4 != 0) text += '=';
      return text;
    });
  });
}

absl::Status DecodeBase64(KernelContext& context) {
  return MapStrings(context, [](const std::string& text) -> absl::StatusOr<std::string> {
    // Abseil would pass over spaces, and take dots for padding.
    const bool is_plain = text.find_first_of(" \t\n\v\f\r.") == std::string::npos;
    if (std::string bytes; is_plain && absl::WebSafeBase64Unescape(text, &bytes)) return bytes;
    return InvalidArgument("Invalid character found in base64.");
  });
}

KernelOr CreateReadFile(const KernelSetup& setup) {
  return MakeKernel([&options = setup.options](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const absl::string_view name, ReadText(context.input(0), "filename"));
    const std::string path(name);
    RETURN_IF_ERROR(CheckMayRead(path, options));
    ASSIGN_OR_RETURN(std::string contents, ReadFile(LocalFileSystem(), path, kMaxTextBytes));
    context.set_output(0, Tensor::Scalar(std::move(contents)));
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterConversionOps(Registry& registry) {
  registry.Add(PureOp("AsString(input: T) -> (output: string); precision=-1, scientific=false, "
                      "shortest=false, width=-1, fill=''"),
               CreateAsString);
  registry.Add(
      PureOp("StringToNumber(string_tensor: string) -> (output: out_type); out_type=float"),
      Stateless(StringToNumber));
  registry.Add(PureOp("DecodeRaw(bytes: string) -> (output: out_type); little_endian=true"),
               CreateDecodeRaw);
  registry.Add(PureOp("DecodePaddedRaw(input_bytes: string, fixed_length: int32) -> "
                      "(output: out_type); little_endian=true"),
               CreateDecodeRaw);
  registry.Add(PureOp("EncodeBase64(input: string) -> (output: string); pad=false"),
               CreateEncodeBase64);
  registry.Add(PureOp("DecodeBase64(input: string) -> (output: string)"), Stateless(DecodeBase64));
  registry.Add(StatefulOp("ReadFile(filename: string) -> (contents: string)").ChangesNothing(),
               CreateReadFile);
}

}  // namespace graphtap
