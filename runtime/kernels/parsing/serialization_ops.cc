// Tensors and text as the bytes that records hold: serialized, or compressed.

#include <array>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <zlib.h>

#include "runtime/graph/protobuf_versions.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/text/strings.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

absl::Status SerializeTensor(KernelContext& context) {
  const Tensor& tensor = context.input(0);
  if (StorageType(tensor.dtype()) == DType::kResource) return NoKernelFor(tensor.dtype());
  TextBudget budget;
  RETURN_IF_ERROR(budget.Spend(tensor.bytes().size()));
  if (tensor.dtype() == DType::kString) {
    for (const std::string& text : tensor.values<std::string>()) {
      RETURN_IF_ERROR(budget.Spend(text.size()));
    }
  }
  return context.SetOutput(0, Tensor::Scalar(ToProto(tensor).SerializeAsString()));
}

absl::Status ParseTensor(KernelContext& context) {
  RETURN_IF_ERROR(ReadText(context.input(0), "serialized").status());
  const std::string& bytes = context.input(0).values<std::string>()[0];
  proto::TensorProto message;
  const ProtobufSilencer quiet;  // A caller's bad bytes must not fill the standard error.
  if (!message.ParseFromString(bytes)) {
    constexpr size_t kShownBytes = 40;
    return InvalidArgument("Could not parse `serialized` as TensorProto: '",
                           absl::CHexEscape(bytes.substr(0, kShownBytes)), "'");
  }
  const DType dtype = context.node().outputs[0].dtype;
  if (message.dtype() != ToProto(dtype)) {
    return InvalidArgument("Type mismatch between parsed tensor (",
                           DTypeName(DTypeFromProto(message.dtype())), ") and dtype (",
                           DTypeName(dtype), ")");
  }
  // The last string is repeated to fill the shape, so a short message can stand for much text.
  if (const int listed = message.string_val_size(); listed > 0) {
    ASSIGN_OR_RETURN(const PartialShape shape, FromProto(message.tensor_shape()));
    ASSIGN_OR_RETURN(const int64_t count, CountElements(shape.dims.value_or(Shape())));
    RETURN_IF_ERROR(TextBudget().Spend(message.string_val(listed - 1).size(),
                                       std::max<int64_t>(count - listed, 0)));
  }
  return context.SetOutput(0, FromProto(message));
}

// A GZIP file may have several members, which follow each other.
absl::Status Inflate(const KernelContext& context, const std::string& packed,
                     const std::string& format, TextBudget& budget, std::string& out) {
  constexpr int kGzipHeader = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + (format == "GZIP" ? kGzipHeader : 0)) != Z_OK) {
    return absl::ResourceExhaustedError("cannot start zlib");
  }
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  RETURN_IF_ERROR(TextBudget().Spend(packed.size()));  // zlib counts its input in 32 bits.
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.avail_in = packed.size();
  std::array<char, 1 << 14> block;
  while (true) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) {
      return InvalidArgument("cannot decompress ", packed.size(), " bytes as ", format, ": ",
                             stream.msg != nullptr ? stream.msg : "they end too soon");
    }
    RETURN_IF_ERROR(budget.Append({block.data(), block.size() - stream.avail_out}, out));
    if (result != Z_STREAM_END) continue;
    if (stream.avail_in == 0) return absl::OkStatus();
    inflateReset(&stream);
  }
}

KernelOr CreateDecodeCompressed(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const std::string format,
                   ReadChoice(setup.node, "compression_type", {"", "ZLIB", "GZIP"}));
  return MakeKernel([format](KernelContext& context) {
    const Tensor& input = context.input(0);
    if (format.empty()) return context.SetOutput(0, input);
    TextBudget budget;
    return MakeStrings(context, input.shape(), [&](int64_t i, std::string& out) {
      return Inflate(context, input.values<std::string>()[i], format, budget, out);
    });
  });
}

}  // namespace

void RegisterSerializationOps(Registry& registry) {
  registry.Add(PureOp("SerializeTensor(tensor: T) -> (serialized: string)"),
               Stateless(SerializeTensor));
  registry.Add(PureOp("ParseTensor(serialized: string) -> (output: out_type)").NeedsRealInputs(),
               Stateless(ParseTensor));
  registry.Add(PureOp("DecodeCompressed(bytes: string) -> (output: string); compression_type=''")
                   .NeedsRealInputs(),
               CreateDecodeCompressed);
}

}  // namespace graphtap
